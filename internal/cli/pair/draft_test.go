package pair

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

func TestWhatANewClaimTakesOverOfTheOld(t *testing.T) {
	claim := harness.Parse[*corev1.PersistentVolumeClaim](t, `
metadata:
  name: data
  labels: {team: a, argocd.argoproj.io/instance: shop, cnpg.io/cluster: pg}
  annotations: {meta.helm.sh/release-namespace: old, pv.kubernetes.io/bind-completed: "yes", note: kept}`)
	byHand := harness.Parse[*corev1.PersistentVolume](t, "spec: {local: {path: /srv/data}}")
	same := likeness(claim, byHand, "new", "data")
	if !maps.Equal(same.Labels, map[string]string{"team": "a", "cnpg.io/cluster": "pg"}) || same.Path != "/srv/data" ||
		!maps.Equal(same.Annotations, map[string]string{helmNamespace: "new", "note": "kept"}) {
		t.Errorf("under its own name it is %+v", same)
	}
	provisioned := byHand.DeepCopy()
	provisioned.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": "someone"}
	renamed := likeness(claim, provisioned, "new", "copy")
	if len(renamed.Labels) != 1 || len(renamed.Annotations) != 1 || renamed.Path != "" {
		t.Errorf("under another name it is %+v", renamed)
	}
	if bare := likeness(&corev1.PersistentVolumeClaim{}, byHand, "new", "data"); len(bare.Annotations) > 0 {
		t.Errorf("one with no metadata becomes %+v", bare)
	}
}

func TestNodesAreTriedByTheirRoom(t *testing.T) {
	const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"
	manifest := map[string]string{}
	for name, c := range map[string]struct{ spec, free string }{
		"small": {"", "1"}, "large": {"", "9"}, "middling": {"", "5"},
		"cordoned": {"unschedulable: true", "99"}, "tainted": {"taints: [{key: k, effect: NoSchedule}]", "99"},
	} {
		manifest["Nodes"] += "{metadata: {name: " + name + "}, spec: {" + c.spec + "}, " + ready + "},"
		manifest["Agents"] += "{metadata: {name: " + name + "}, status: {roots: [{freeBytes: " + c.free + "}]}},"
		manifest["AgentPods"] += "{spec: {nodeName: " + name + "}, " + ready + "},"
	}
	manifest["Nodes"] += "{metadata: {name: agentless}, " + ready + "}"
	lists := ""
	for field, items := range manifest {
		lists += field + ": [" + items + "]\n"
	}
	cluster := harness.Parse[*facts.Cluster](t, lists)
	for preferred, want := range map[string][]string{
		"":         {"large", "middling", "small"},
		"small":    {"small", "large", "middling"},
		"cordoned": {"large", "middling", "small"},
	} {
		if got := rank(cluster, preferred); !slices.Equal(got, want) {
			t.Errorf("preferring %q, the order is %v", preferred, got)
		}
	}
}
