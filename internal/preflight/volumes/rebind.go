package volumes

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/problem"
)

// chooseRebind decides how the claim is pointed at its new volume.
func (s *selector) chooseRebind(v *Volume) {
	// A static provisioner would take a volume with its old name for one of its own disks.
	mounted := v.SourceMount != "" || v.TargetMount != ""
	if mounted || s.ofStaticProvisioner(v) || v.Origin == api.OriginReadyMade || v.ChangesClaim() {
		v.Rebind = api.RebindRecreate
		return
	}
	v.Rebind = api.RebindSwap
	v.KeptIn = facts.KeptIn(v.PV)
	if v.KeptIn != "" && !facts.OfFlux(v.PV) {
		s.Warn("volume %s is kept in %s, which must not apply it during the move, "+
			"and needs the new manifest afterwards", v.Volume, v.KeptIn)
	}
	s.Refuse(s.checkVolumeFinalizers(v))
}

// chooseDeleter decides who deletes the old copy.
func (s *selector) chooseDeleter(v *Volume) {
	switch {
	case s.provisioned(v):
		v.Deleter = api.DeleterProvisioner
	case v.SourcePath != "":
		v.Deleter = api.DeleterAgent
	default:
		v.Deleter = api.DeleterNobody
	}
}

// checkAffinity makes sure that a directory with no affinity can be tied to the source while it is copied.
func (s *selector) checkAffinity(v *Volume) {
	if v.SourcePath == "" || facts.HasAffinity(v.PV) {
		return
	}
	s.Warn("volume %s has no node affinity; it gets one, to %s while it is copied", v.Volume, s.SourceNode)
	if source := facts.Find(s.Nodes, s.SourceNode); source != nil {
		s.Refuse(s.checkHostname(v, source))
	}
}

// checkVolumeFinalizers allows those that Kubernetes removes, and that of the provisioner if there is one.
func (s *selector) checkVolumeFinalizers(v *Volume) *problem.Problem {
	passing := []string{"kubernetes.io/pv-protection", volumehelpers.PVDeletionInTreeProtectionFinalizer}
	if madeBy(facts.Find(s.Classes, v.PV.Spec.StorageClassName), v.PV) {
		passing = append(passing, volumehelpers.PVDeletionProtectionFinalizer)
	}
	for _, finalizer := range v.PV.Finalizers {
		if !slices.Contains(passing, finalizer) {
			return problem.New(problem.VolumeFinalizer, problem.Volume(v.Volume),
				"claim %s has a volume with the finalizer %s, which could stop it from being replaced",
				v.Claim, finalizer).
				WithRemedy("have its owner remove it, or if it has none use `kubectl edit pv %s`", v.Volume)
		}
	}
	return nil
}

// passingClaimFinalizers go by themselves once no pod has the claim.
var passingClaimFinalizers = []string{"kubernetes.io/pvc-protection", "topolvm.io/pvc", "topolvm.cybozu.com/pvc"}

// CheckRecreate makes sure that a claim will go when it is deleted, and can be created again.
func (v *Volume) CheckRecreate(f *findings.Findings) {
	if v.PVC.Annotations[volumehelpers.AnnBoundByController] == "" {
		f.Refuse(v.Refusal(problem.ClaimNamesVolume, "has to be recreated, but its manifest pins volumeName").
			WithRemedy("take that out, and run `kubectl annotate pvc %s %s=yes`",
				v.Claim, volumehelpers.AnnBoundByController))
	}
	for _, finalizer := range v.PVC.Finalizers {
		if !slices.Contains(passingClaimFinalizers, finalizer) {
			f.Refuse(v.Refusal(problem.ClaimFinalizer, "has to be recreated, but has the finalizer %s", finalizer).
				WithRemedy("have its owner remove it"))
		}
	}
	if owner := metav1.GetControllerOf(v.PVC); owner != nil && owner.Kind == "DataVolume" {
		f.Refuse(v.Refusal(problem.ClaimRepopulated,
			"has to be recreated, but DataVolume %s could be first to, and would then fill it anew", owner.Name).
			WithRemedy("have the virtual machine name the claim, and run "+
				"`kubectl delete datavolume %s --cascade=orphan`", owner.Name))
	}
	if v.ChangesClaim() {
		f.Warn("claim %s gets another class, size or access mode; change its manifest or template to match", v.Claim)
	}
}
