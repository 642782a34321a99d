package volumes

import (
	"cmp"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// defaultClassAnnotation marks the class that a claim gets if it names none.
const defaultClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// arrive selects a receiver's claim: one that is to be created, or one whose data is to be replaced.
func (s *selector) arrive(paired api.PairedClaim) *problem.Problem {
	existing := facts.Find(s.Claims, paired.Here)
	switch {
	case paired.Like == nil:
		return problem.New(problem.PairInvalid, problem.Move(s.move.Name), "nothing describes claim %s", paired.Here).
			WithRemedy("start the move with mover-ctl")
	case existing != nil && existing.Status.Phase == corev1.ClaimLost && s.move.Spec.Reverts == "":
		return lostClaim(s.Cluster, existing)
	case existing != nil && existing.UID != paired.Replaces:
		return problem.New(problem.ClaimExists, problem.Claim(existing.Namespace, existing.Name),
			"there is a claim %s in namespace %s already", existing.Name, existing.Namespace).
			WithRemedy("add --replace to put its data aside, or give another --to-name")
	case existing != nil && facts.BlockClaim(existing) != (paired.Like.DeviceCapacity != nil):
		return problem.New(problem.ClaimExists, problem.Claim(existing.Namespace, existing.Name),
			"claim %s in namespace %s has another volumeMode than the source", existing.Name, existing.Namespace).
			WithRemedy("give another --to-name")
	case s.target == nil:
		return nil
	case existing != nil && existing.Spec.VolumeName != "" && existing.Status.Phase != corev1.ClaimLost:
		return s.planReplaced(paired)
	}
	return s.planCreated(paired, existing)
}

// lostClaim is the problem of one that has no volume to leave or to replace.
func lostClaim(cluster *facts.Cluster, claim *corev1.PersistentVolumeClaim) *problem.Problem {
	object := problem.Claim(claim.Namespace, claim.Name)
	pv := facts.Find(cluster.Volumes, claim.Spec.VolumeName)
	if pv == nil || pv.Annotations[api.LeftForAnnotation] == "" {
		return problem.New(problem.ClaimNotBound, object, "claim %s has lost its volume", claim.Name).
			WithRemedy("see `mover-ctl transfer list`; if its data is elsewhere, delete it together with its workload")
	}
	return problem.New(problem.ClaimLeft, object,
		"the data of claim %s has moved to %s", claim.Name, pv.Annotations[api.LeftForAnnotation]).
		WithRemedy("bring it back with `mover-ctl transfer revert %s`", pv.Labels[api.MoveLabel])
}

// planReplaced is as a move to another node, but for where the data comes from.
func (s *selector) planReplaced(paired api.PairedClaim) *problem.Problem {
	v, trouble := open(s.Cluster, s.move, paired.Here)
	if trouble != nil {
		return trouble
	}
	v.Reason = paired.Reason
	node, trouble := s.intent.Locate(&v, s.SourceNode)
	if trouble == nil {
		trouble = s.checkMovable(&v, node)
	}
	if trouble != nil {
		return trouble
	}
	to, trouble := s.intent.Storage(&v, node)
	if trouble != nil {
		return trouble
	}
	s.resolve(&v, to)
	s.selectWith(&v, node, to)
	s.checkCompanions(&v)
	return nil
}

// checkCompanions refuses to take a claim to a node on which its pods would lack another.
func (s *selector) checkCompanions(v *Volume) {
	for i := range v.pods {
		for _, name := range facts.ClaimsOf(&v.pods[i]) {
			if s.move.Spec.Partner.Index(name) < 0 && s.LacksOn(s.target, name) {
				s.Refuse(v.Refusal(problem.AnotherClaim, "is used together with claim %s, which is not on %s",
					name, s.target.Name).WithRemedy("leave out --to-node"))
			}
		}
	}
}

// planCreated takes a claim that has no volume, or nil.
func (s *selector) planCreated(paired api.PairedClaim, existing *corev1.PersistentVolumeClaim) *problem.Problem {
	v := s.standIn(paired, existing)
	to, trouble := s.intent.Storage(&v, "")
	if trouble != nil {
		return trouble
	}
	s.resolve(&v, to)
	if existing != nil && v.ChangesClaim() {
		return v.Refusal(problem.ClaimExists, "is there already, with another class, size or access mode").
			WithRemedy("delete it first, since it has no volume")
	}
	v.PVC.Spec.StorageClassName = new(v.StorageClass)
	v.PVC.Spec.AccessModes = v.AccessModes
	v.PVC.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *v.Size}
	trouble = s.chooseFirstVolume(&v, to, paired.Like.Path)
	if trouble == nil {
		trouble = s.checkDevice(&v, to)
	}
	v.nowhereToGo = trouble != nil
	s.Selection.Volumes = append(s.Selection.Volumes, v)
	return trouble
}

// standIn describes a claim, and a volume that has no data, for the decisions that go by what a claim has now.
func (s *selector) standIn(paired api.PairedClaim, existing *corev1.PersistentVolumeClaim) Volume {
	like := paired.Like
	v := Volume{PVC: existing.DeepCopy(), pods: facts.Users(s.Pods, []string{paired.Here})}
	v.Claim = paired.Here
	v.Reason = paired.Reason
	v.Rebind = api.RebindCreate
	v.Deleter = api.DeleterNobody
	v.Block = like.DeviceCapacity != nil
	if existing == nil {
		v.PVC = &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: s.move.Spec.Namespace, Name: paired.Here, Labels: like.Labels, Annotations: like.Annotations,
			},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new(s.classLike(paired)),
				AccessModes:      like.AccessModes,
				VolumeMode:       modeOf(v.Block),
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: like.Size},
				},
			},
		}
	}
	v.PV = &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
		StorageClassName:              volumehelpers.GetPersistentVolumeClaimClass(v.PVC),
		AccessModes:                   v.PVC.Spec.AccessModes,
		Capacity:                      v.PVC.Spec.Resources.Requests,
		PersistentVolumeReclaimPolicy: like.Policy,
	}}
	if v.Block {
		v.PV.Spec.VolumeMode = modeOf(v.Block)
		v.PV.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: *like.DeviceCapacity}
	}
	if like.HostPath {
		v.PV.Spec.HostPath = &corev1.HostPathVolumeSource{}
	}
	return v
}

// classLike is the source's class, or this cluster's default if nothing here could give a volume of that name.
func (s *selector) classLike(paired api.PairedClaim) string {
	name := paired.Like.StorageClass
	ofClass := func(pv corev1.PersistentVolume) bool {
		offered := provisionerOf(&pv) == "" || pv.Status.Phase == corev1.VolumeAvailable
		return pv.Spec.StorageClassName == name && offered
	}
	known := facts.Find(s.Classes, name) != nil || slices.ContainsFunc(s.Cluster.Volumes, ofClass)
	if name == "" || known || !s.move.CrossesClusters() {
		return name
	}
	for i := range s.Classes {
		if class := &s.Classes[i]; class.Annotations[defaultClassAnnotation] == "true" {
			if s.move.Spec.To.StorageClass == "" && s.move.Spec.Reverts == "" {
				s.Warn("there is no StorageClass %s there, so claim %s gets the default, %s",
					name, paired.Here, class.Name)
			}
			return class.Name
		}
	}
	return name
}

// chooseFirstVolume is chooseDestination, for a claim that has none.
func (s *selector) chooseFirstVolume(v *Volume, to api.Storage, sourcePath string) *problem.Problem {
	class := facts.Find(s.Classes, v.StorageClass)
	switch {
	case to.Volume != "":
		return s.toVolume(v, to.Volume)
	case class == nil && to.StorageClass != "":
		return v.noSuchClass()
	case to.Path != "":
		return s.toDirectory(v, path.Clean(to.Path))
	case provisions(class):
		trouble := s.toClass(v, class, to)
		v.TargetShared = facts.ForManyNodes(v.AccessModes)
		return trouble
	case s.freeVolumeFor(v) != "":
		return s.toVolume(v, s.freeVolumeFor(v))
	case v.Block:
		return s.noFreeDevice(v)
	case sourcePath != "":
		return s.toDirectory(v, sourcePath)
	}
	return v.noDestination()
}

// resumeCreated selects a claim of the journal that is to be created, and looks for another of its name.
func (s *selector) resumeCreated(journal *api.MovedVolume) {
	existing := facts.Find(s.Claims, journal.Claim)
	v := s.standIn(s.move.Spec.Partner.Claim(journal.Claim), existing)
	v.VolumePlan = journal.VolumePlan
	s.Refuse(NameTaken(existing, journal))
	s.Selection.Volumes = append(s.Selection.Volumes, v)
}

// NameTaken is the problem if the claim that now has a name, which may be nil, is not free to get the copy.
func NameTaken(claim *corev1.PersistentVolumeClaim, v *api.MovedVolume) *problem.Problem {
	if claim == nil {
		return nil
	}
	volumeless := cmp.Or(claim.Spec.VolumeName, v.NewVolume) == v.NewVolume && claim.DeletionTimestamp == nil
	provided := claim.Spec.VolumeName == "" && claim.Annotations[volumehelpers.AnnSelectedNode] != ""
	if claim.UID == v.ClaimUID && volumeless && !provided {
		return nil
	}
	return problem.New(problem.ClaimExists, problem.Claim(claim.Namespace, claim.Name),
		"a claim %s has appeared in namespace %s, or got a volume, since the move began", claim.Name, claim.Namespace).
		WithRemedy("delete it, or cancel the move and start it again with --replace")
}
