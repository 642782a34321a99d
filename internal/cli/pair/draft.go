package pair

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
)

// Request is what `transfer start` or `transfer clone` asks for.
type Request struct {
	// Move has the name, the claims, the method, and where the data is to go.
	Move *api.VolumeMove
	// ToName is for one claim, and may be empty. ToNamespace is always set.
	ToName, ToNamespace  string
	Replace, Clone, Live bool
	// Overwrite lets the receiver name the devices that it would go to in its spec.
	Overwrite bool
	Path      Path
}

// Renames reports whether the claims get another name or namespace.
func (r Request) Renames() bool {
	return r.ToNamespace != r.Move.Spec.Namespace || r.ToName != "" && r.ToName != r.Move.Spec.Claims[0]
}

// Draft is a pair that has yet to be created.
type Draft struct {
	Sender, Receiver Half
	// Plan is set by Check.
	Plan cluster.Plan

	from, to *facts.Cluster
	// stem is what a name is made from, if none was given.
	stem      string
	path      Path
	warnings  []string
	overwrite bool
	// pathGiven says that the path is the user's choice, and not that of the move to revert.
	pathGiven bool
	// known is how the agent of the other cluster was reached before, for a revert.
	known api.Remote
	// senderIsAbroad says which cluster is the other one, to the user.
	senderIsAbroad bool
}

// SameCluster reports whether two clients lead to one cluster. Names and addresses do not tell, but UIDs do.
func SameCluster(ctx context.Context, here, there *cluster.Client) (bool, error) {
	ours, err := here.Agents(ctx)
	if err != nil {
		return false, err
	}
	theirs, err := there.Agents(ctx)
	if err != nil {
		return false, abroad(&api.Partner{OtherCluster: true, Context: contextOf(there, here)}, err)
	}
	return slices.ContainsFunc(ours, func(agent api.MoverAgent) bool {
		namesake := facts.Find(theirs, agent.Name)
		return namesake != nil && namesake.UID == agent.UID
	}), nil
}

// contextOf is "" if the other cluster has the same name, which then says nothing.
func contextOf(c, other *cluster.Client) string {
	if c.Context == other.Context {
		return ""
	}
	return c.Context
}

// newDraft has the two halves name each other's namespace and cluster.
func newDraft(sender, receiver Half, otherCluster bool) *Draft {
	id := strings.ToLower(rand.Text())
	sender.Move.Spec.Partner = &api.Partner{
		Side: api.Destination, ID: id, Namespace: receiver.Move.Spec.Namespace, OtherCluster: otherCluster,
	}
	receiver.Move.Spec.Partner = &api.Partner{
		Side: api.Source, ID: id, Namespace: sender.Move.Spec.Namespace, OtherCluster: otherCluster,
	}
	if otherCluster {
		sender.Move.Spec.Partner.Context = contextOf(receiver.Client, sender.Client)
		receiver.Move.Spec.Partner.Context = contextOf(sender.Client, receiver.Client)
	}
	return &Draft{Sender: sender, Receiver: receiver}
}

// Forward drafts a move or a clone. With there nil, it stays in its cluster.
func Forward(here, there *cluster.Client, r Request) *Draft {
	asked := r.Move.Spec
	sender := &api.VolumeMove{ObjectMeta: r.Move.ObjectMeta, Spec: api.VolumeMoveSpec{
		Namespace: asked.Namespace, SourceNode: asked.SourceNode, Method: asked.Method,
	}}
	receiver := &api.VolumeMove{Spec: api.VolumeMoveSpec{
		Namespace: r.ToNamespace, TargetNode: asked.TargetNode, To: asked.To, Method: receiving(asked.Method),
	}}
	d := newDraft(Half{here, sender}, Half{cmp.Or(there, here.Unscoped()), receiver}, there != nil)
	d.path = r.Path
	d.overwrite = r.Overwrite
	d.pathGiven = r.Path != Path{}
	for _, half := range d.halves() {
		half.Move.Spec.Partner.Clone = r.Clone
		half.Move.Spec.Partner.Live = r.Live
	}
	for _, claim := range asked.Claims {
		d.addClaim(claim, cmp.Or(r.ToName, claim), "")
	}
	d.stem = asked.Claims[0] + "-to-" + cmp.Or(r.ToName, r.ToNamespace)
	switch {
	case r.Clone:
		d.stem = asked.Claims[0] + "-clone"
	case there != nil:
		d.stem = asked.Claims[0] + "-to-other-cluster"
	}
	return d
}

// receiving is the method of a receiver, which does as the sender says.
func receiving(method api.Method) api.Method {
	method.Cutover = api.CutoverAuto
	method.BandwidthLimit = nil
	return method
}

func (d *Draft) halves() []Half { return []Half{d.Receiver, d.Sender} }

func (d *Draft) addClaim(from, to, reason string) {
	add := func(spec *api.VolumeMoveSpec, claim api.PairedClaim) {
		spec.Claims = append(spec.Claims, claim.Here)
		spec.Partner.Claims = append(spec.Partner.Claims, claim)
	}
	add(&d.Sender.Move.Spec, api.PairedClaim{Here: from, There: to, Reason: reason})
	add(&d.Receiver.Move.Spec, api.PairedClaim{Here: to, There: from, Reason: reason})
}

// Describe reads both clusters, and fills in what the receiver has to know of the claims.
func (d *Draft) Describe(ctx context.Context, r Request) error {
	if err := d.gather(ctx); err != nil {
		return err
	}
	if err := d.locate(); err != nil {
		return err
	}
	to := r.Move.Spec.To
	d.addCompanions(r.ToName == "" && to.Volume == "" && to.Path == "")
	d.describeClaims()
	for i, paired := range d.Receiver.Move.Spec.Partner.Claims {
		if existing := facts.Find(d.to.Claims, paired.Here); existing != nil && r.Replace {
			d.Receiver.Move.Spec.Partner.Claims[i].Replaces = existing.UID
		}
	}
	return nil
}

func (d *Draft) gather(ctx context.Context) (err error) {
	d.from, err = d.Sender.FactsOf(ctx, d.Sender.Move.Spec.Namespace)
	if err != nil {
		return d.blame(d.Sender, err)
	}
	namespace := d.Receiver.Move.Spec.Namespace
	d.to, err = d.Receiver.FactsOf(ctx, namespace)
	if err == nil {
		err = d.Receiver.CheckNamespace(ctx, namespace)
	}
	return d.blame(d.Receiver, err)
}

// locate finds the node that has the data.
func (d *Draft) locate() error {
	node, trouble := preflight.NodeOf(d.from, d.Sender.Move)
	if trouble != nil {
		return d.blame(d.Sender, problem.List{*trouble})
	}
	d.Sender.Move.Spec.TargetNode = node
	d.Receiver.Move.Spec.Partner.Node = node
	return nil
}

// sides are the half in the cluster that the user calls this one, and the other.
func (d *Draft) sides() (near, far Half) {
	if d.senderIsAbroad {
		return d.Receiver, d.Sender
	}
	return d.Sender, d.Receiver
}

// blame says if an error is of the other cluster.
func (d *Draft) blame(half Half, err error) error {
	if near, _ := d.sides(); half.Move != near.Move {
		return abroad(near.Move.Spec.Partner, err)
	}
	return err
}
