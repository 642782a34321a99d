package destination

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// provisioned is made by the class's provisioner, for a temporary claim.
type provisioned struct{ common }

func (p provisioned) Acquire(ctx context.Context) error {
	claim, err := p.Move.API.Claim(ctx, api.Namespace, p.TempName)
	if err != nil {
		return err
	}
	if claim == nil {
		if err := p.createClaim(ctx); err != nil {
			return err
		}
	}
	if claim != nil && turnedDown(claim) {
		return problem.New(problem.ProvisionRefused, problem.Claim(api.Namespace, claim.Name),
			"the provisioner cannot make a volume on %s%s",
			p.Move.Spec.TargetNode, p.Move.Evidence(ctx, api.Namespace, claim.Name)).
			WithRemedy("make room there, or choose another node")
	}
	if claim == nil || claim.Status.Phase != corev1.ClaimBound {
		return p.awaitClaim(ctx, p.awaitProvisioner())
	}
	p.NewVolume = claim.Spec.VolumeName
	pv := &corev1.PersistentVolume{}
	if err := p.Move.API.Get(ctx, client.ObjectKey{Name: p.NewVolume}, pv); err != nil {
		return err
	}
	p.ProvisionedAt = &pv.CreationTimestamp
	if p.MakesClaim() && p.NewVolumeBefore == nil { // its own policy is journalled before it is changed
		if p.NewVolumeBefore, err = scope.Snapshot(pv); err != nil {
			return err
		}
		return scope.ErrJournalFirst
	}
	if err := p.Move.Retain(ctx, pv); err != nil {
		return err
	}
	return p.accept(ctx, pv)
}

// turnedDown reports whether a provisioner has handed a claim back for another node to be chosen, which none will be.
func turnedDown(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.Annotations[volumehelpers.AnnSelectedNode] == ""
}

func (p provisioned) awaitProvisioner() error {
	return problem.New(problem.AwaitingProvisioner, problem.Claim(api.Namespace, p.TempName),
		"waiting for a volume to be provisioned on %s", p.Move.Spec.TargetNode).Wait()
}

func (p provisioned) createClaim(ctx context.Context) error {
	own, source, err := p.model(ctx)
	if err != nil {
		return err
	}
	claim := p.Move.ClaimLike(p.TempName, source)
	if p.MakesClaim() {
		p.Reshape(&claim.Spec, source.Spec.StorageClassName)
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *p.SizeFor(source)
	}
	own = rebind.Successor(own)
	claim.Labels = labels.Merge(facts.Unowned(own.Labels), claim.Labels) // a provisioner may take settings from them
	claim.Annotations = facts.Unowned(own.Annotations)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnSelectedNode, p.Move.Spec.TargetNode)
	return p.Move.API.Create(ctx, claim)
}

// model is the claim and the volume after which the temporary claim is made.
func (p provisioned) model(ctx context.Context) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, error) {
	if !p.Held() {
		claim, err := scope.Recall[corev1.PersistentVolumeClaim](p.NewClaim)
		if err != nil {
			return nil, nil, err
		}
		pv, err := p.Before()
		return claim, pv, err
	}
	pv := &corev1.PersistentVolume{}
	if err := p.Move.API.Get(ctx, client.ObjectKey{Name: p.Binding().Volume}, pv); err != nil {
		return nil, nil, err
	}
	claim := &corev1.PersistentVolumeClaim{}
	return claim, pv, p.Move.API.Get(ctx, client.ObjectKey{Namespace: p.Move.Spec.Namespace, Name: p.Claim}, claim)
}

// accept journals what the provisioner has made, and refuses what will not do.
func (p provisioned) accept(ctx context.Context, pv *corev1.PersistentVolume) error {
	sites, err := facts.Sites(ctx, p.Move.API)
	if err != nil {
		return err
	}
	p.TargetPath = facts.Directory(pv)
	p.TargetMount = facts.Mount(pv)
	p.TargetShared = facts.Shared(sites.Nodes, pv)
	return judgeProvisioned(sites, p.Move.VolumeMove, p.MovedVolume, pv).Err()
}

func judgeProvisioned(
	c *facts.Cluster, move *api.VolumeMove, v *api.MovedVolume, pv *corev1.PersistentVolume,
) *problem.Problem {
	class := pv.Spec.StorageClassName
	target := move.Spec.TargetNode
	nodes := facts.NodesOf(c.Nodes, pv)
	switch {
	case predates(pv, move):
		return problem.New(problem.WrongVolumeProvisioned, problem.Volume(pv.Name),
			"the temporary claim was bound to %s, which was there before and may hold data", pv.Name).
			WithRemedy("delete or reserve the spare volumes of StorageClass %s", class)
	case !slices.Contains(nodes, target) || !v.TargetShared && len(nodes) > 1:
		return problem.New(problem.WrongVolumeProvisioned, problem.Class(class),
			"StorageClass %s did not provision its volume on %s", class, target).
			WithRemedy("check its provisioner's settings for that node, or give --to-path")
	case v.TargetPath == "" && (v.TargetMount == "" || !v.MakesClaim()):
		return problem.New(problem.WrongVolumeProvisioned, problem.Class(class),
			"StorageClass %s provisioned a kind of volume that this move cannot use", class).
			WithRemedy("give another --storage-class")
	}
	if agent := facts.Find(c.Agents, target); agent != nil {
		return facts.Unreached(agent, v.Form(), v.TargetPath)
	}
	return nil
}

// predates reports whether a volume cannot have been provisioned for a move.
func predates(pv *corev1.PersistentVolume, move *api.VolumeMove) bool {
	return pv.CreationTimestamp.Before(&move.CreationTimestamp)
}

func (provisioned) Open(context.Context) (api.Endpoint, error) { return api.Endpoint{}, nil }

func (p provisioned) Policy() (corev1.PersistentVolumeReclaimPolicy, error) { return p.ownPolicy() }

// release takes the temporary claim away without letting the provisioner delete anything.
func (p provisioned) release(ctx context.Context) error {
	m := p.Move
	claim, err := m.API.Claim(ctx, api.Namespace, p.TempName)
	if claim == nil || err != nil {
		return err
	}
	if claim.Spec.VolumeName != p.NewVolume { // the claim is all that leads to it
		p.NewVolume = claim.Spec.VolumeName
		return scope.ErrJournalFirst
	}
	target, err := m.API.Node(ctx, m.Spec.TargetNode)
	if err != nil {
		return err
	}
	limit := m.Spec.ProvisionTimeout.Duration
	if p.NewVolume == "" && target != nil && !turnedDown(claim) && !scope.Overdue(claim, target, limit, time.Now()) {
		return p.awaitProvisioner() // or a late volume would be left behind
	}
	pv, err := m.API.Volume(ctx, p.NewVolume)
	if err != nil {
		return err
	}
	if scope.ReservedFor(pv, p.TempName) {
		if err := m.Retain(ctx, pv); err != nil {
			return err
		}
	}
	return DropTemporary(ctx, p.Volume)
}

func (p provisioned) Keep(ctx context.Context) (bool, error) { return true, p.release(ctx) }

// Discard has the provisioner delete the copy. The agent then makes
// sure, since some provisioners report success without deleting anything.
func (p provisioned) Discard(ctx context.Context, given Copy) error {
	pv := given.Volume
	if p.TargetOccupied && (pv == nil || !predates(pv, p.Move.VolumeMove)) {
		if err := Forget(ctx, p.Volume); err != nil {
			return err
		}
		return p.release(ctx)
	}
	if err := p.release(ctx); err != nil {
		return err
	}
	switch {
	case pv == nil && p.TargetPath == "":
		return nil
	case pv == nil:
		return p.erase(ctx, given, false)
	case predates(pv, p.Move.VolumeMove): // it is somebody else's, and stays on Retain
		return nil
	case given.Target == nil && !p.TargetShared:
		return p.Move.Forget(ctx, pv.Name)
	}
	request, err := p.withoutAgent(ctx, given)
	if err != nil {
		return err
	}
	err = destroy.Volume(ctx, p.Volume, request, pv)
	if len(problem.In(err)) > 0 && !p.Written() { // whatever is there, none of it is ours
		p.TargetOccupied = true
		return scope.ErrJournalFirst
	}
	return err
}

// withoutAgent lets a directory that no agent can look at be deleted, if its name shows that it is new.
func (p provisioned) withoutAgent(ctx context.Context, given Copy) (gate.Request, error) {
	request := given.Request
	dir := request.Place.Dir
	if p.Written() || !strings.Contains(dir, given.Volume.Name) {
		return request, nil
	}
	agent, err := p.Move.API.Agent(ctx, request.Place.Node)
	request.Fresh = agent == nil || facts.Unreached(agent, p.Form(), dir) != nil
	return request, err
}
