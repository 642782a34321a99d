package facts

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"volume-mover/test/harness"
)

func TestAListOfDirectoriesIsReadAsPeopleWriteIt(t *testing.T) {
	read := func(list string) ([]string, bool) {
		node := &corev1.Node{}
		node.Annotations = map[string]string{"dirs": list}
		dirs, invalid := DirsListed(node, "dirs")
		return dirs, invalid == nil
	}
	for _, list := range []string{
		"/a,/b c", " /a/ , /b c/\n", "/a /b c", "/a\r\n/b c\r\n", "/a;/b c,", "/a:/b c", `["/a", "/b c"]`,
		"/b c,/a,/a/d", "- /a\n- /b c\n", "\ufeff/a,\u00a0/b c",
	} {
		if dirs, valid := read(list); !valid || !slices.Equal(dirs, []string{"/a", "/b c"}) {
			t.Errorf("%q is read as %q, and is valid: %t", list, dirs, valid)
		}
	}
	for _, list := range []string{"a", "/a,b", "~/a"} {
		if _, valid := read(list); valid {
			t.Errorf("%q is valid", list)
		}
	}
}

func TestACronJobThatNamesTheNodeIsAWriter(t *testing.T) {
	const spec = "{nodeName: a, volumes: [{name: v, hostPath: {path: /srv/a}}]," +
		" containers: [{volumeMounts: [{name: v}]}]}"
	jobs := harness.Parsef[[]batchv1.CronJob](t, "[{spec: {jobTemplate: {spec: {template: {spec: %s}}}}}]", spec)
	if Writer(nil, jobs, "a", "/srv") == nil || Writer(nil, jobs, "b", "/srv") != nil {
		t.Error("it is not one of its node alone")
	}
	jobs[0].Spec.Suspend = new(true)
	if writer := Writer(nil, jobs, "a", "/srv"); writer != nil {
		t.Errorf("suspended, it gives %v", writer)
	}
}
