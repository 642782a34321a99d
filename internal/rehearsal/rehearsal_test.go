package rehearsal

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
	"volume-mover/internal/preflight/workloads"
	"volume-mover/test/harness"
)

func TestWhichErrorsAreVerdicts(t *testing.T) {
	cause := errors.New("cause")
	for err, want := range map[error]bool{
		apierrors.NewForbidden(schema.GroupResource{}, "", cause):            true,
		apierrors.NewBadRequest("a webhook says no"):                         true,
		apierrors.NewInternalError(errors.New("failed calling webhook")):     true,
		apierrors.NewInternalError(errors.New("etcdserver: leader changed")): false,
		apierrors.NewTooManyRequests("later", 1):                             false,
		apierrors.NewServiceUnavailable("later"):                             false,
		apierrors.NewTimeoutError("later", 1):                                false,
		apierrors.NewConflict(schema.GroupResource{}, "", cause):             false,
		cause: false,
	} {
		if Denied(err) != want {
			t.Errorf("%v should give %t", err, want)
		}
	}
}

func TestAQuotaIsJudgedWithoutTheOldPod(t *testing.T) {
	asking := func(cpu string) *corev1.Pod {
		return harness.Parse[*corev1.Pod](t, "spec: {containers: [{resources: {requests: {cpu: "+cpu+"}}}]}")
	}
	const scoped = "spec: {scopes: [Terminating]}, "
	for _, c := range []struct {
		quota, cpu, named string
		fits              bool
	}{
		{"status: {hard: {pods: 1}, used: {pods: 1}}", "1", "q", true},
		{"status: {hard: {pods: 1}, used: {pods: 2}}", "1", "q", false},
		{"status: {hard: {requests.cpu: 2}, used: {requests.cpu: 2}}", "1", "q", true},
		{"status: {hard: {requests.cpu: 2}, used: {requests.cpu: 2}}", "2", "q", false},
		{"status: {hard: {secrets: 1}, used: {secrets: 2}}", "1", "q", true},
		{scoped + "status: {hard: {pods: 1}, used: {pods: 2}}", "1", "other", true},
		{scoped + "status: {hard: {pods: 1}, used: {pods: 2}}", "1", "q", false},
	} {
		quotas := []corev1.ResourceQuota{*harness.Parse[*corev1.ResourceQuota](t, "{metadata: {name: q}, "+c.quota+"}")}
		r := workloads.Replacement{Old: asking("1"), New: asking(c.cpu), Revised: true}
		if fitsInPlace(r, quotas, overQuota+c.named+", requested") != c.fits {
			t.Errorf("%+v is judged otherwise", c)
		}
	}
}

func TestWhatTheKubeletSaysOfAnImage(t *testing.T) {
	waiting := func(reason string) string {
		return "containerStatuses: [{name: image-0, state: {waiting: {reason: " + reason + "}}}]"
	}
	for _, c := range []struct {
		status  string
		private bool
		want    string
	}{
		{"", false, "false 0 0"},
		{waiting("ContainerCreating"), false, "false 0 0"},
		{"containerStatuses: [{name: image-0, state: {terminated: {reason: StartError}}}]", false, "true 0 0"},
		{waiting("CreateContainerError"), false, "true 0 0"},
		{waiting("ErrImageNeverPull"), true, "true 1 0"},
		{waiting("ImagePullBackOff"), false, "true 1 0"},
		{waiting("ImagePullBackOff"), true, "true 0 1"},
		{"phase: Failed, reason: OutOfpods", false, "true 0 1"},
	} {
		r := &Rehearsal{Move: &api.VolumeMove{}}
		settled := r.judgeImages(harness.Parse[*corev1.Pod](t, "status: {"+c.status+"}"), []image{{private: c.private}})
		if got := fmt.Sprint(settled, len(r.Problems), len(r.Warnings)); got != c.want {
			t.Errorf("%+v gives %q, as whether it is settled, its problems and its warnings", c, got)
		}
	}
}

func TestAPullThatHasOnlyJustFailedIsTriedAgain(t *testing.T) {
	pod := harness.Parse[*corev1.Pod](t,
		"status: {containerStatuses: [{name: image-0, state: {waiting: {reason: ErrImagePull}}}]}")
	pod.ObjectMeta = objects.Dated(pod.ObjectMeta)
	if r := (&Rehearsal{Move: &api.VolumeMove{}}); r.judgeImages(pod, []image{{}}) {
		t.Errorf("it is settled, with the problems %v", r.Problems)
	}
}

func TestOnlyWhatAKubeletInsistsOnIsADependency(t *testing.T) {
	pod := harness.Parse[*corev1.Pod](t, `
spec:
  initContainers: [{envFrom: [{configMapRef: {name: a}}, {secretRef: {name: optional, optional: true}}]}]
  containers:
    - env: [{value: plain}, {valueFrom: {secretKeyRef: {name: b}}}]
      volumeMounts: [{name: one}, {name: two}]
  volumes:
    - {name: one, secret: {secretName: c}}
    - {name: two, projected: {sources: [{configMap: {name: d}}]}}
    - {name: three, secret: {secretName: unmounted}}`)
	const want = "[{ConfigMap  a} {Secret  b} {Secret  c} {ConfigMap  d}]"
	if got := fmt.Sprint(dependenciesOf(pod)); got != want {
		t.Errorf("the dependencies are %s", got)
	}
}
