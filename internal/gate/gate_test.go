package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// sights are what the agent of each node sees, at whatever path it is asked about.
type sights map[string]api.DirectoryAnswer

func on(filesystem string) api.DirectoryAnswer {
	place := &api.Place{Filesystem: filesystem, Path: "/data", Networked: filesystem == "nas"}
	return api.DirectoryAnswer{Pin: "pin of " + filesystem, Place: place}
}

// judge has the agents answer just what Questions asks.
func judge(c *facts.Cluster, r Request, seen sights) problem.List {
	answers := Answers{}
	for _, spec := range Questions(c, r) {
		answer, answering := seen[spec.Node]
		if !answering {
			continue
		}
		var status api.SurveyStatus
		for _, question := range spec.Directories {
			answer.Name = question.Name
			status.Directories = append(status.Directories, answer)
		}
		answers[spec.Node] = status
	}
	return Judge(c, r, answers)
}

func expectOnly(t *testing.T, name string, problems problem.List, want problem.Reason) {
	t.Helper()
	if problems.Reason() != want || len(problems) > 1 {
		t.Errorf("%s: wanted only the reason %q, got %q: %v", name, want, problems.Reason(), problems)
	}
}

func TestWhichUsersEachActMinds(t *testing.T) {
	users := []struct {
		name   string
		change change
	}{
		{"offer", volume("a", hostPath(data))},
		{"volume", all(volume("a", hostPath(data)), claimed, func(c *facts.Cluster) {
			c.Volumes[0].Status.Phase = corev1.VolumeReleased
		})},
		{"erasure", all(transferOf(""), func(c *facts.Cluster) {
			c.Transfers[0].Spec.Closed = true
			c.Transfers[0].Spec.Erase = api.Destination
		})},
		{"workload", statefulSet("", hostPath(data))},
		{"claim", all(volume("a", hostPath(data)), claimed)},
		{"pod", pod("a", hostPath(data))},
		{"transfer", transferOf("")},
	}
	own := []problem.Object{problem.Volume("pv"), problem.Transfer("t")}
	const everyone = "offer volume workload claim pod transfer erasure"
	for _, c := range []struct {
		request Request
		empty   bool
		minds   string
	}{
		{Request{Act: Erase}, false, everyone},
		{Request{Act: Erase}, true, everyone},
		{Request{Act: Erase, Fresh: true}, false, everyone},
		{Request{Act: Reclaim}, false, everyone},
		{Request{Act: Adopt}, true, everyone},
		{Request{Act: Overwrite}, false, "volume claim pod transfer erasure"},
		{Request{Act: Overwrite}, true, "pod transfer erasure"},
		{Request{Act: Overwrite, Begun: true}, false, "pod"},
		{Request{Act: Leave}, false, "workload claim pod"},
		{Request{Act: RestorePolicy}, false, "offer volume workload claim pod"},
		{Request{Act: Erase, Own: own}, false, "workload pod"},
	} {
		c.request.Place = here
		seen := on("disk")
		seen.Empty = c.empty
		name := fmt.Sprintf("act %d, empty %t", c.request.Act, c.empty)
		expectOnly(t, name, judge(clusterWith(), c.request, sights{"a": seen}), "")
		for _, user := range users {
			var want problem.Reason
			if slices.Contains(strings.Fields(c.minds), user.name) {
				want = problem.DataInUse
			}
			expectOnly(t, name+", "+user.name, judge(clusterWith(user.change), c.request, sights{"a": seen}), want)
		}
	}
}

func TestARefusalNamesThePodAndItsClaim(t *testing.T) {
	c := clusterWith(volume("a", hostPath(data)), claimed, podOfClaim("a"))
	got := judge(c, Request{Act: Overwrite, Place: here}, sights{"a": on("disk")}).Error()
	want := `volume pv uses "/srv/root/team/data" on a, for claim shop/data and pod shop/app; ` +
		"remove that first, or choose another place"
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestWhatTheAgentSeesOfThePlace(t *testing.T) {
	located := on("disk").Place
	link := []string{"/link"}
	every := []Act{Erase, Reclaim, Adopt, Overwrite}
	for name, c := range map[string]struct {
		acts []Act
		seen api.DirectoryAnswer
		want problem.Reason
	}{
		"as it was":         {every, api.DirectoryAnswer{Pin: "1", Place: located}, ""},
		"gone":              {every, api.DirectoryAnswer{Empty: true, Place: located}, ""},
		"replaced":          {every, api.DirectoryAnswer{Pin: "2", Place: located}, problem.DirectoryReplaced},
		"unreadable":        {every, api.DirectoryAnswer{Error: "no"}, problem.DirectoryUnreadable},
		"a mount inside":    {every, api.DirectoryAnswer{Place: located, Mounts: link}, problem.MountInside},
		"mounted elsewhere": {every, api.DirectoryAnswer{Place: located, MountedAt: link}, problem.MountedElsewhere},
		"an alias":          {every, api.DirectoryAnswer{Place: located, Aliases: link}, problem.DataInUse},

		"an old agent, and a provisioner": {[]Act{Reclaim}, api.DirectoryAnswer{Pin: "1"}, problem.AgentTooOld},
		"an old agent, and nothing in it": {[]Act{Reclaim}, api.DirectoryAnswer{Pin: "1", Empty: true}, ""},
		"an old agent that acts itself":   {[]Act{Erase, Adopt, Overwrite}, api.DirectoryAnswer{Pin: "1"}, ""},
	} {
		for _, act := range c.acts {
			r := Request{Act: act, Place: here, Pin: "1"}
			expectOnly(t, name, judge(clusterWith(pod("a", hostPath("/link"))), r, sights{"a": c.seen}), c.want)
		}
	}
	for _, act := range every {
		problems := judge(clusterWith(), Request{Act: act, Place: here}, nil)
		expectOnly(t, "no answer", problems, problem.DirectoryUnreadable)
	}
}

func TestTheCopyThatIsToRemain(t *testing.T) {
	emptied := on("disk")
	emptied.Empty = true
	absent := api.DirectoryAnswer{Empty: true, Place: on("other").Place}
	for name, c := range map[string]struct {
		act  Act
		seen sights
		want problem.Reason
	}{
		"other data":            {Erase, sights{"a": on("disk"), "b": on("other")}, ""},
		"the same data":         {Erase, sights{"a": on("nas"), "b": on("nas")}, problem.DataInUse},
		"the same, to adopt":    {Adopt, sights{"a": on("nas"), "b": on("nas")}, problem.DataInUse},
		"the same, by its pin":  {Erase, sights{"a": {Pin: "1"}, "b": {Pin: "1"}}, problem.DataInUse},
		"gone":                  {Erase, sights{"a": on("disk"), "b": absent}, problem.LastCopy},
		"replaced":              {Reclaim, sights{"a": on("disk"), "b": on("third")}, problem.LastCopy},
		"unreadable":            {Erase, sights{"a": on("disk"), "b": {Error: "EIO"}}, problem.LastCopy},
		"gone, nothing to lose": {Erase, sights{"a": emptied, "b": absent}, ""},
	} {
		r := Request{Act: c.act, Place: here, Survivor: Place{Node: "b", Dir: "/srv/root/new"},
			SurvivorPin: on("other").Pin}
		expectOnly(t, name, judge(clusterWith(), r, c.seen), c.want)
	}
}

func TestAVolumeOfTheSameNameOnAnotherNode(t *testing.T) {
	for name, c := range map[string]struct {
		seen sights
		want problem.Reason
	}{
		"on disks of their own":   {sights{"a": on("disk"), "b": on("other")}, ""},
		"on one server":           {sights{"a": on("nas"), "b": on("nas")}, problem.DataInUse},
		"only ours on a server":   {sights{"a": on("nas"), "b": on("other")}, ""},
		"on a server, unanswered": {sights{"a": on("nas")}, problem.DataInUse},
		"on a server, unreadable": {sights{"a": on("nas"), "b": {Error: "no"}}, problem.DataInUse},
		"on a disk, unanswered":   {sights{"a": on("disk")}, ""},
	} {
		cluster := clusterWith(volume("b", hostPath(data)), claimed)
		expectOnly(t, name, judge(cluster, Request{Act: Erase, Place: here}, c.seen), c.want)
	}
}

func TestRemoteStorageThatIsSharedIsNotReclaimed(t *testing.T) {
	for _, source := range []string{"nfs: {server: nas, path: /data}", "csi: {driver: d, volumeHandle: h}"} {
		r := Request{Act: Reclaim, Place: Place{Remote: parse[corev1.PersistentVolumeSource]("{%s}", source)}}
		cluster := clusterWith(volume("", source), claimed)
		expectOnly(t, source, judge(cluster, r, nil), problem.DataInUse)
		r.Own = []problem.Object{problem.Volume("pv")}
		expectOnly(t, source, judge(cluster, r, nil), "")
	}
}

func TestWhoIsAskedWhat(t *testing.T) {
	const copied = "/srv/root/new"
	namesake := volume("b", hostPath(data+"/x"))
	agentDown := func(c *facts.Cluster) { c.AgentPods = nil }
	surviving := func(node, dir string) Request { return Request{Place: here, Survivor: Place{Node: node, Dir: dir}} }
	for name, c := range map[string]struct {
		change  change
		request Request
		want    []string
	}{
		"the place":              {nothing, Request{Place: here}, []string{"a:" + data}},
		"with the other paths":   {pod("a", hostPath("/link")), Request{Place: here}, []string{"a:" + data, "/link"}},
		"a survivor":             {nothing, surviving("b", copied), []string{"a:" + data, "b:" + copied}},
		"a survivor on the node": {nothing, surviving("a", copied), []string{"a:" + data, "a:" + copied}},
		"none out of reach":      {nothing, surviving("b", "/new"), []string{"a:" + data}},
		"a namesake":             {namesake, Request{Place: here}, []string{"a:" + data, "b:" + data + "/x"}},
		"each once":              {namesake, surviving("b", data+"/x"), []string{"a:" + data, "b:" + data + "/x"}},
		"no other that is down":  {all(namesake, agentDown), Request{Place: here}, []string{"a:" + data}},
		"a policy":               {nothing, Request{Act: RestorePolicy, Place: here}, nil},
		"a fresh directory":      {nothing, Request{Place: here, Fresh: true}, nil},
		"remote storage":         {nothing, Request{Place: Place{Node: "a"}}, nil},
	} {
		var got []string
		for _, spec := range Questions(clusterWith(c.change), c.request) {
			for _, question := range spec.Directories {
				got = append(got, spec.Node+":"+question.Path)
			}
			got = append(got, spec.Others...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
