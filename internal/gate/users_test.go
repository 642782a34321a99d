package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	engine "volume-mover/transfer"
)

type usersCase struct {
	name   string
	change change
	// want is each user's Use and its name in a message.
	want string
}

func expectUsers(t *testing.T, place Place, aliases []string, cases []usersCase) {
	t.Helper()
	uses := map[Use]string{
		Offered: "Offered", Named: "Named", Planned: "Planned", Claimed: "Claimed", Active: "Active",
	}
	for _, c := range cases {
		var got []string
		for _, user := range Users(clusterWith(c.change), place, aliases) {
			got = append(got, fmt.Sprint(uses[user.Use], " ", user))
		}
		if strings.Join(got, " and ") != c.want {
			t.Errorf("%s: wanted %q, got %q", c.name, c.want, got)
		}
	}
}

const (
	offeredVolume = "Offered volume pv"
	claimedVolume = "Claimed claim shop/data, through volume pv,"
	activeVolume  = "Active pod shop/app, through claim shop/data,"
	activePod     = "Active pod shop/app"
)

func TestVolumesThatUseADirectory(t *testing.T) {
	onA := volume("a", hostPath(data))
	anywhere := volume("", hostPath(data))
	finished := func(c *facts.Cluster) { lastPod(c).Status.Phase = corev1.PodSucceeded }
	expectUsers(t, here, nil, []usersCase{
		{"none", nothing, ""},
		{"at", onA, offeredVolume},
		{"at, spelt otherwise", volume("a", "local: {path: "+root+"//team/./data/}"), offeredVolume},
		{"above", volume("a", hostPath(root+"/team")), offeredVolume},
		{"a whole root", volume("a", hostPath(root)), offeredVolume},
		{"below", volume("a", hostPath(data+"/inner")), offeredVolume},
		{"beside", volume("a", hostPath(data+"-2")), ""},
		{"the whole machine", volume("a", hostPath("/")), ""},
		{"on another node", volume("b", hostPath(data)), ""},
		{"claimed", all(onA, claimed), claimedVolume},
		{"released", all(onA, claimed, released), "Named volume pv"},
		{"behind a fence", all(onA, fenced), claimedVolume},
		{"behind a fence, with its pod", all(onA, fenced, podOfClaim("a")), activeVolume},
		{"an old copy", all(onA, oldCopy, podOfClaim("b")), "Named volume pv"},
		{"with a pod", all(onA, claimed, podOfClaim("a")), activeVolume},
		{"with a finished pod", all(onA, claimed, podOfClaim("a"), finished), claimedVolume},
		{"no affinity, no pod", all(anywhere, claimed), claimedVolume},
		{"no affinity, a pod here", all(anywhere, claimed, podOfClaim("b"), podOfClaim("a")), activeVolume},
		{"no affinity, a pod elsewhere", all(anywhere, claimed, podOfClaim("b")),
			"Named claim shop/data, through volume pv,"},
	})
}

func TestPodsThatUseADirectory(t *testing.T) {
	onA := func(dir string) change { return pod("a", hostPath(dir)) }
	ours := func(c *facts.Cluster) { lastPod(c).Namespace = api.Namespace }
	failed := func(c *facts.Cluster) { lastPod(c).Status.Phase = corev1.PodFailed }
	provisioning := func(c *facts.Cluster) { lastPod(c).Spec.Containers[0].Env = []corev1.EnvVar{{Name: "VOL_DIR"}} }
	initOnly := func(c *facts.Cluster) {
		lastPod(c).Spec.InitContainers = lastPod(c).Spec.Containers
		lastPod(c).Spec.Containers = nil
	}
	expectUsers(t, here, nil, []usersCase{
		{"at", onA(data), activePod},
		{"above", onA(root + "/team"), activePod},
		{"below", onA(data + "/inner"), activePod},
		{"beside", onA(data + "-2"), ""},
		{"read-only", all(onA(data), mount("readOnly: true")), activePod},
		{"an init container", all(onA(data), initOnly), activePod},
		{"on another node", pod("b", hostPath(data)), ""},
		{"failed", all(onA(data), failed), ""},
		{"the whole machine", onA("/"), ""},
		{"above a root", onA("/srv"), ""},
		{"a whole root", onA(root), ""},
		{"a subPath into it", all(onA(root), mount("subPath: team/data")), activePod},
		{"a subPath beside it", all(onA(root+"/team"), mount("subPath: other")), ""},
		{"an agent", all(onA(data), ours), ""},
		{"a provisioner at work beside it", all(onA(root+"/team"), provisioning), ""},
		{"a socket", pod("a", "hostPath: {type: Socket, path: "+data+"/socket}"), ""},
	})
	daemon := func(c *facts.Cluster) {
		lastPod(c).OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	}
	expectUsers(t, Place{Node: "a", Dir: data, Loose: true}, nil, []usersCase{
		{"keeps its data in the root", onA(root), activePod},
		{"reads the root", all(onA(root), mount("readOnly: true")), ""},
		{"a daemon with the root", all(onA(root), daemon), ""},
		{"above the root", onA("/srv"), ""},
	})
	expectUsers(t, Place{Node: "a", Dir: root}, nil, []usersCase{{"the root is the place", onA(root), activePod}})
}

func TestWorkloadsAndTransfersThatUseADirectory(t *testing.T) {
	selectsB := func(c *facts.Cluster) {
		c.StatefulSets[0].Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "b"}
	}
	ended := func(c *facts.Cluster) {
		done := api.SideStatus{State: string(engine.Failed)}
		c.Transfers[0].Status = api.TransferStatus{Source: done, Destination: done}
	}
	expectUsers(t, here, nil, []usersCase{
		{"scaled to 0", statefulSet("", hostPath(data)), "Planned StatefulSet shop/db"},
		{"named to this node", statefulSet("a", hostPath(data)), "Planned StatefulSet shop/db"},
		{"named to another", statefulSet("b", hostPath(data)), ""},
		{"selects another", all(statefulSet("", hostPath(data)), selectsB), ""},
		{"a monitor", statefulSet("", hostPath("/")), ""},
		{"between runs", cronJob(hostPath(data)), "Planned CronJob shop/backup"},
		{"the newest revision", all(revision(9, "emptyDir: {}"), revision(10, hostPath(data))),
			"Planned Deployment shop/web"},
		{"an older revision", all(revision(9, hostPath(data)), revision(10, "emptyDir: {}")), ""},
		{"a move's transfer", transferOf(""), "Active transfer t"},
		{"a paused move's", transferOf("paused: true"), "Active transfer t"},
		{"a closed one", transferOf("closed: true"), ""},
		{"a copy", transferOf("mode: Copy"), "Active transfer t"},
		{"a cancelled copy", transferOf("mode: Copy, paused: true"), ""},
		{"a copy that has ended", all(transferOf("mode: Copy"), ended), ""},
	})
	expectUsers(t, Place{Node: "b", Dir: "/elsewhere"}, nil,
		[]usersCase{{"reads", transferOf(""), "Active transfer t"}})
}

func TestUsersByAnotherWay(t *testing.T) {
	expectUsers(t, here, []string{"/link", "/"}, []usersCase{
		{"a pod's alias", pod("a", hostPath("/link")), activePod},
		{"a volume's alias", volume("a", hostPath("/link")), offeredVolume},
		{"no alias", pod("a", hostPath("/other")), ""},
		{"a far ancestor stays one", pod("a", hostPath("/")), ""},
	})
	expectUsers(t, Place{Node: "a", Dir: data, Shared: true}, nil, []usersCase{
		{"a volume of another node", volume("b", hostPath(data)), offeredVolume},
		{"a pod of another node", pod("b", hostPath(data)), activePod},
		{"a workload of another node", statefulSet("b", hostPath(data)), "Planned StatefulSet shop/db"},
	})
	csi := all(volume("", "csi: {driver: d, volumeHandle: h}"), claimed)
	expectUsers(t, Place{Node: "a", Dir: "/pods/app/volumes/kubernetes.io~csi/pv/mount/x"}, nil, []usersCase{
		{"the kubelet's mount", all(csi, podOfClaim("a")), activeVolume},
		{"mounted on another node", all(csi, podOfClaim("b")), ""},
	})
	expectUsers(t, Place{Node: "deleted", Dir: data}, nil, []usersCase{
		{"on a node that is gone", volume("", hostPath(data)), offeredVolume},
	})
}

func TestUsersOfRemoteStorage(t *testing.T) {
	const export = "nfs: {server: nas, path: /export/data}"
	place := Place{Remote: parse[corev1.PersistentVolumeSource]("{%s}", export)}
	expectUsers(t, place, nil, []usersCase{
		{"a volume", volume("", export), offeredVolume},
		{"a claim", all(volume("b", export), claimed), claimedVolume},
		{"a pod", pod("b", export), activePod},
		{"a workload", statefulSet("", export), "Planned StatefulSet shop/db"},
		{"a host path of that name", all(volume("a", hostPath("/export/data")), pod("a", hostPath("/"))), ""},
	})
}

func TestSameRemote(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"nfs: {server: s, path: /a}", "nfs: {server: s, path: /a/}", true},
		{"nfs: {server: s, path: /a}", "nfs: {server: s, path: /a/b}", true},
		{"nfs: {server: s, path: /a}", "nfs: {server: s, path: /}", true},
		{"nfs: {server: s, path: /a}", "nfs: {server: s, path: /ab}", false},
		{"nfs: {server: s, path: /a}", "nfs: {server: t, path: /a}", false},
		{"csi: {driver: d, volumeHandle: h}", "csi: {driver: d, volumeHandle: h, readOnly: true}", true},
		{"csi: {driver: d, volumeHandle: h}", "csi: {driver: d, volumeHandle: i}", false},
		{"csi: {driver: d, volumeHandle: h}", "csi: {driver: e, volumeHandle: h}", false},
		{"iscsi: {iqn: q, lun: 1, targetPortal: p}", "iscsi: {iqn: q, lun: 1, targetPortal: r}", true},
		{"iscsi: {iqn: q, lun: 1}", "iscsi: {iqn: q, lun: 2}", false},
		{"fc: {wwids: [w]}", "fc: {wwids: [w]}", true},
		{"fc: {targetWWNs: [w], lun: 1}", "fc: {targetWWNs: [w], lun: 2}", false},
		{"nfs: {server: s, path: /a}", "csi: {driver: d, volumeHandle: h}", false},
		{"hostPath: {path: /a}", "hostPath: {path: /a}", false},
	} {
		a := parse[corev1.PersistentVolumeSource]("{%s}", c.a)
		b := parse[corev1.PersistentVolumeSource]("{%s}", c.b)
		if SameRemote(a, b) != c.want || SameRemote(b, a) != c.want {
			t.Errorf("%s and %s: wanted %t", c.a, c.b, c.want)
		}
	}
}

func TestOthersAreTheNodesPathsOnceEach(t *testing.T) {
	c := clusterWith(
		volume("a", hostPath("/z")), pod("a", hostPath("/z")), statefulSet("", hostPath("/y")),
		pod("a", hostPath("/")), pod("b", hostPath("/x")))
	if got := Others(c, "a"); !slices.Equal(got, []string{"/y", "/z"}) {
		t.Errorf("got %q", got)
	}
}
