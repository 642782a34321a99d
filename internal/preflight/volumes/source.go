package volumes

import (
	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// open describes a claim as it is now, or as much of it as there is, and says why it cannot leave its volume.
func open(cluster *facts.Cluster, move *api.VolumeMove, name string) (Volume, *problem.Problem) {
	v := Volume{PVC: facts.Find(cluster.Claims, name), pods: facts.Users(cluster.Pods, []string{name})}
	v.Claim = name
	if v.PVC == nil {
		return v, problem.New(problem.ClaimNotFound, problem.Claim(move.Spec.Namespace, name),
			"there is no claim %q in namespace %s", name, move.Spec.Namespace).
			WithRemedy("see `kubectl get pvc -A`, and choose the namespace with -n")
	}
	v.PV = facts.Find(cluster.Volumes, v.PVC.Spec.VolumeName)
	if v.PV != nil && v.PV.Annotations[api.LeftForAnnotation] != "" && v.PVC.Status.Phase == corev1.ClaimLost {
		return v, lostClaim(cluster, v.PVC)
	}
	if trouble := v.checkBinding(move); trouble != nil {
		return v, trouble
	}
	v.nodes = facts.NodesOf(cluster.Nodes, v.PV)
	v.Volume = v.PV.Name
	v.Block = facts.Block(v.PV)
	v.SourcePath = facts.Directory(v.PV)
	v.SourceMount = facts.Mount(v.PV)
	v.SourceShared = len(v.nodes) > 1 && facts.SameOnEveryNode(v.PV)
	return v, nil
}

func (v *Volume) checkBinding(move *api.VolumeMove) *problem.Problem {
	other := otherMove(v.PV, move)
	switch {
	case other != "":
		return v.Refusal(problem.AlreadyMoving, "is being moved by %s", other).
			WithRemedy("see `mover-ctl transfer status %s`", other)
	case v.PVC.DeletionTimestamp != nil:
		return v.Refusal(problem.ClaimTerminating, "is being deleted").WithRemedy("there is nothing to move")
	case !v.bound():
		return v.Refusal(problem.ClaimNotBound, "is not bound to a volume, so it has no data to move").
			WithRemedy("see `kubectl describe pvc`")
	case v.PV.DeletionTimestamp != nil:
		return v.Refusal(problem.VolumeTerminating, "has a volume that is being deleted").
			WithRemedy("see `kubectl describe pv %s`", v.PV.Name)
	case v.requested().Cmp(*v.PVC.Status.Capacity.Storage()) > 0:
		return v.Refusal(problem.ClaimResizing, "is being resized").WithRemedy("wait until that has ended")
	case facts.Ephemeral(v.PVC):
		return v.Refusal(problem.ClaimEphemeral, "is an ephemeral volume, which is deleted with its pod").
			WithRemedy("just reschedule the pod")
	}
	return nil
}

func (v *Volume) bound() bool {
	return v.PV != nil && v.PVC.Status.Phase == corev1.ClaimBound &&
		v.PV.Spec.ClaimRef != nil && v.PV.Spec.ClaimRef.UID == v.PVC.UID
}

// otherMove names the owner of a volume's lock, unless that is this move.
func otherMove(pv *corev1.PersistentVolume, move *api.VolumeMove) string {
	if pv == nil {
		return ""
	}
	owner, uid := rebind.LockedBy(pv)
	if uid != "" && uid == move.UID {
		return ""
	}
	return owner
}

// NodeOf finds the node that has the data of the first claim that a move names.
func NodeOf(cluster *facts.Cluster, move *api.VolumeMove, intent Intent) (string, *problem.Problem) {
	v, trouble := open(cluster, move, move.Spec.Claims[0])
	if trouble != nil {
		return "", trouble
	}
	return intent.Locate(&v, "")
}
