package preflight

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

func lockedBy(uid string) change {
	return func(s *scene) {
		s.pv().Annotations["mover.storage/lock"] = `{"version":1,"owner":"first","ownerUID":"` + uid + `"}`
	}
}

func TestClaimsThatCannotLeave(t *testing.T) {
	ofPod := []metav1.OwnerReference{{Kind: "Pod", UID: "pod", Controller: new(true)}}
	usedOnBoth := func(s *scene) { s.other().Spec.Volumes = s.app().Spec.Volumes }
	block := new(corev1.PersistentVolumeBlock)
	expectVerdicts(t, []verdict{
		{"", "as it is", asIs},
		{"", "with our own lock", lockedBy("ours")},
		{"", "told where it is", all(noAffinity, noPods, fromNode("a"))},
		{problem.ClaimNotFound, `no claim "data" in namespace shop`, func(s *scene) { s.Claims = nil }},
		{problem.ClaimNotBound, "not bound", func(s *scene) { s.pv().Spec.ClaimRef.UID = "earlier" }},
		{problem.ClaimNotBound, "no data to move", func(s *scene) { s.Volumes = nil }},
		{problem.ClaimTerminating, "being deleted", func(s *scene) { s.claim().DeletionTimestamp = &metav1.Time{} }},
		{problem.VolumeTerminating, "describe pv pv", func(s *scene) { s.pv().DeletionTimestamp = &metav1.Time{} }},
		{problem.AlreadyMoving, "claim data is being moved by first; see", lockedBy("theirs")},
		{problem.ClaimResizing, "resized", func(s *scene) { s.claim().Spec.Resources.Requests = storage("1Gi") }},
		{problem.ClaimEphemeral, "ephemeral", func(s *scene) { s.claim().OwnerReferences = ofPod }},
		{problem.VolumeUnsupported, "neither local nor CSI", func(s *scene) { s.pv().Spec.VolumeMode = block }},
		{problem.VolumeUnsupported, "neither a directory", stored(`{}`)},
		{problem.NothingToMove, "nothing to move", all(asCSI, noAffinity)},
		{problem.SourceNodeUnknown, "where its data is; give --from-node", all(noAffinity, noPods)},
		{problem.SourceNodeAmbiguous, "selects 2 nodes", func(s *scene) { s.target().Labels["host"] = "a" }},
		{problem.SourceNodeAmbiguous, "pods on a and b", all(noAffinity, usedOnBoth)},
		{problem.SourceNodeMismatch, "is on a, and not on b", fromNode("b")},
		{problem.SourceNodeMismatch, "is in use on a, and not on b", all(noAffinity, fromNode("b"))},
		{problem.SeveralSourceNodes, "is on b and the others on a", all(
			boundClaim("shop", "logs", "b", "/volumes/logs"), alsoNamed("logs"), to(api.Storage{Size: "1Gi"}))},
	})
}

func TestNodesThatCannotBeUsed(t *testing.T) {
	expectVerdicts(t, []verdict{
		{problem.NodeNotFound, `no node "c"`, toNode("c")},
		{problem.NodeNotReady, "b is not Ready", func(s *scene) { s.target().Status.Conditions = nil }},
		{problem.AgentNotReady, "ready on a", func(s *scene) { s.AgentPods[0].Status.Conditions = nil }},
		{problem.MountsNotEnabled, "--csi", all(asCSI, func(s *scene) { s.Agents[0].Status.KubeletPods = "" })},
		{problem.OutsideRoots, "agent on a", sourceAt("/volumes-2/data")},
		{problem.OutsideRoots, `--root "/mnt"`, toPath("/mnt/data")},
	})
}

func TestDestinationsThatWillNotDo(t *testing.T) {
	block := func(s *scene) { s.disk().Spec.VolumeMode = new(corev1.PersistentVolumeBlock) }
	untied := func(s *scene) { s.disk().Spec.NodeAffinity = nil }
	unlabelled := func(s *scene) { delete(s.target().Labels, corev1.LabelHostname) }
	sameLabel := func(s *scene) { s.target().Labels[corev1.LabelHostname] = "a" }
	expectVerdicts(t, []verdict{
		{problem.ClassNotFound, `StorageClass "fast"`, to(api.Storage{StorageClass: "fast"})},
		{problem.NoDestination, "no StorageClass that could", all(asCSI, noClass)},
		{problem.DestinationNotFound, "since there is none", toVolume("missing")},
		{problem.DestinationUnavailable, "is not Available", toVolume("pv")},
		{problem.DestinationUnsuitable, "another volumeMode", all(toVolume("disk"), block)},
		{problem.DestinationUnsuitable, "cannot be used on a", all(toVolume("disk"), toNode("a"))},
		{problem.DestinationUnsuitable, "not tied to one node", all(toVolume("disk"), untied)},
		{problem.DestinationUnsuitable, "give a smaller --size", to(api.Storage{Volume: "disk", Size: "2Gi"})},
		{problem.DestinationUnsuitable, "--access-mode", to(api.Storage{Volume: "disk", AccessMode: "ReadWriteMany"})},
		{problem.DestinationIsSource, "copied onto itself", all(toNode("a"), toPath("/volumes/data/inner"))},
		{problem.DestinationIsSource, "has the same data", all(
			freeVolume("again", "a", "/volumes/data"), toNode("a"), toVolume("again"))},
		{problem.HostnameNotUnique, "tied to b", all(noClass, unlabelled)},
		{problem.HostnameNotUnique, "label of its own", all(noClass, sameLabel)},
		{problem.HostnameNotUnique, "tied to a", all(noAffinity, toVolume("disk"), sameLabel)},
	})
}

func TestClaimsThatCannotBeRebound(t *testing.T) {
	quota := func(name, hard, used string) change {
		return func(s *scene) {
			s.Quotas = parse[[]corev1.ResourceQuota](
				`[{metadata: {namespace: shop, name: q}, status: {hard: {%s: %s}, used: {%[1]s: %[3]s}}}]`,
				name, hard, used)
		}
	}
	larger := to(api.Storage{Size: "2Gi"})
	expectVerdicts(t, []verdict{
		{problem.VolumeFinalizer, "finalizer x/y", func(s *scene) {
			s.pv().Finalizers = []string{"kubernetes.io/pv-protection", "x/y"}
		}},
		{problem.ClaimNamesVolume, "pins volumeName", all(asCSI, func(s *scene) { s.claim().Annotations = nil })},
		{problem.ClaimFinalizer, "a/b", all(asCSI, func(s *scene) { s.claim().Finalizers = []string{"a/b"} })},
		{problem.NodeNameSet, "would prevent", all(asCSI, template(`{nodeName: b}`))},
		{problem.QuotaExceeded, "bring it to 3Gi", all(larger, quota("requests.storage", "2Gi", "1Gi"))},
		{problem.QuotaExceeded, "allows 0 of disks.", all(
			toVolume("disk"), quota("disks.storageclass.storage.k8s.io/persistentvolumeclaims", "0", "0"))},
		{"", "up to the quota", all(larger, quota("requests.storage", "3Gi", "1Gi"))},
		{"", "no more claims than before", all(larger, quota("persistentvolumeclaims", "1", "1"))},
	})
}

func TestEachKindOfVolumeHasItsWay(t *testing.T) {
	discovered := func(s *scene) { s.Classes[0].Provisioner = "kubernetes.io/no-provisioner" }
	static := all(discovered, func(s *scene) { s.pv().Annotations = nil })
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"provisioned":    {asIs, "Provisioner SwapVolume Provisioner"},
		"resized":        {to(api.Storage{Size: "1Gi"}), "Provisioner RecreateClaim Provisioner"},
		"to a path":      {toPath("/volumes/new"), "Agent SwapVolume Provisioner"},
		"static":         {static, "Agent SwapVolume Agent"},
		"to a volume":    {all(static, toVolume("disk")), "ReadyMade RecreateClaim Agent"},
		"class gone":     {noClass, "Agent SwapVolume Agent"},
		"no affinity":    {noAffinity, "Agent SwapVolume Agent"},
		"discovered":     {discovered, "Agent RecreateClaim Agent"},
		"CSI":            {asCSI, "Provisioner RecreateClaim Provisioner"},
		"CSI, hand-made": {all(asCSI, static, toPath("/volumes/new")), "Agent RecreateClaim Nobody"},
	} {
		plan, problems := check(t, c.change)
		v := plan.Volumes[0]
		if len(problems) > 0 || fmt.Sprint(v.Origin, " ", v.Rebind, " ", v.Deleter) != c.want {
			t.Errorf("%s: the plan is %+v (%v)", name, v.VolumePlan, problems)
		}
	}
}

func TestAClaimOnItsTargetNeedsNoMove(t *testing.T) {
	plan, problems := check(t, all(toNode("a"), noClass))
	if len(problems) > 0 || len(plan.Volumes) > 0 {
		t.Errorf("the plan is %+v (%v)", plan, problems)
	}
}

func TestThePodsOtherLocalClaimsMoveToo(t *testing.T) {
	plan, problems := check(t, all(
		boundClaim("shop", "cache", "a", "/volumes/cache"), appAlsoUses("cache"), to(api.Storage{Size: "1Gi"})))
	if len(problems) > 0 || len(plan.Volumes) != 2 {
		t.Fatalf("the plan is %+v (%v)", plan, problems)
	}
	cache := plan.Volumes[0]
	if cache.Claim != "cache" || cache.Reason != "pod app uses it together with data" || !cache.Size.IsZero() {
		t.Errorf("the first volume is %+v", cache.VolumePlan)
	}
}

func TestTheDefaultTarget(t *testing.T) {
	for want, c := range map[string]change{"a": toPath("/volumes/new"), "b": toVolume("disk")} {
		s := newScene(c, toNode(""))
		node, err := defaultTarget(&s.Cluster, &s.move)
		if node != want || err != nil {
			t.Errorf("wanted %s, got %q (%v)", want, node, err)
		}
	}
	s := newScene(noAffinity, noPods, toNode(""))
	_, err := defaultTarget(&s.Cluster, &s.move)
	expectOnly(t, problem.In(err), problem.SourceNodeUnknown, "give --from-node")
}

func TestAMoveThatHasBegunKeepsItsVolumesWhateverItsProblems(t *testing.T) {
	for reason, c := range map[problem.Reason]change{
		"":                         asIs,
		problem.ClaimNotFound:      func(s *scene) { s.Claims = nil },
		problem.ClaimNotBound:      func(s *scene) { s.claim().Status.Phase = corev1.ClaimLost },
		problem.AgentNotReady:      func(s *scene) { s.AgentPods = s.AgentPods[:1] },
		problem.NodeNotFound:       func(s *scene) { s.Nodes = s.Nodes[:1] },
		problem.SourceNodeMismatch: func(s *scene) { s.pv().Spec.NodeAffinity = tiedTo("b") },
		problem.BarePod:            bare,
	} {
		plan, problems := check(t, all(begun, c))
		expectOnly(t, problems, reason, "")
		if len(plan.Volumes) != 1 || plan.Volumes[0].NewVolume != "new" || plan.Source.Node+plan.Target.Node != "ab" {
			t.Fatalf("%s: the plan is %+v", reason, plan)
		}
		plan.Volumes[0].From = "/volumes/data"
		plan.Volumes[0].To = "/volumes/new"
		source, target := plan.WithoutPings().Questions()
		if len(target.Directories) != 2 || len(target.Peers)+len(source.Peers) > 0 {
			t.Errorf("%s: the target is asked %+v", reason, target)
		}
		if reason != problem.SourceNodeMismatch && !slices.Contains(source.Others, "/volumes/data") {
			t.Errorf("%s: the source is asked %+v", reason, source)
		}
	}
}

// BenchmarkCheck is one offer of a drain, in a cluster of 500 nodes and 10,000 claims with a pod each.
func BenchmarkCheck(b *testing.B) {
	for _, namespace := range []string{"lab", "shop"} {
		s := newScene(spread)
		for i := range 498 {
			node := s.target().DeepCopy()
			node.Name = fmt.Sprint("node-", i)
			node.Labels = map[string]string{"host": node.Name, corev1.LabelHostname: node.Name}
			s.Nodes = append(s.Nodes, *node)
		}
		for i := range 10_000 {
			name := fmt.Sprint("claim-", i)
			node := s.Nodes[2+i%498].Name
			boundClaim(namespace, name, node, "/volumes/"+name)(s)
			s.lastVolume().Spec.StorageClassName = "local"
			s.lastVolume().Annotations = s.pv().Annotations
			s.Pods = append(s.Pods, corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
				Spec:       mounting(node, "persistentVolumeClaim: {claimName: "+name+"}"),
			})
		}
		b.Run("the others in "+namespace, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				plan, _ := Check(For(&s.Cluster, s.move.Spec), &s.move)
				if len(plan.Volumes) != 1 {
					b.Fatal("nothing is planned")
				}
			}
		})
	}
}
