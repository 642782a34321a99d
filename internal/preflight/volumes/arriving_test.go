package volumes

import (
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/test/harness"
)

func TestAClassThatTheOtherClusterLacksIsKeptOnlyForStaticVolumes(t *testing.T) {
	const (
		classes     = `Classes: [{metadata: {name: usual, annotations: {` + defaultClassAnnotation + `: "true"}}}]`
		ofClass     = "spec: {storageClassName: disks}"
		provisioned = ofClass + ", metadata: {annotations: {pv.kubernetes.io/provisioned-by: someone}}"
	)
	for volume, want := range map[string]string{
		"":          "usual",
		ofClass:     "disks",
		provisioned: "usual",
		provisioned + ", status: {phase: Available}": "disks",
	} {
		s := selector{
			Cluster:  harness.Parse[*facts.Cluster](t, "{"+classes+", Volumes: [{"+volume+"}]}"),
			Findings: &findings.Findings{},
			move:     harness.Parse[*api.VolumeMove](t, "spec: {partner: {otherCluster: true}}"),
		}
		if got := s.classLike(harness.Parse[api.PairedClaim](t, "like: {storageClass: disks}")); got != want {
			t.Errorf("beside the volume {%s}, the class is %s", volume, got)
		}
	}
}
