//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// startAndRecallNewVolume leaves a move in Ready, and returns its new volume as the provisioner creates it.
func (a *app) startAndRecallNewVolume(flags ...string) *corev1.PersistentVolume {
	a.t.Helper()
	a.start(append(flags, "--cutover", "manual")...)
	name := a.awaitPhase(api.Ready).Status.Volumes[0].NewVolume
	pv := harness.Must(core.CoreV1().PersistentVolumes().Get(a.t.Context(), name, get))(a.t)
	pv.ObjectMeta = metav1.ObjectMeta{Name: pv.Name, Annotations: pv.Annotations}
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	return pv
}

// provisionAgain does what a provisioner does at the end of a second attempt, and reports whether that made a volume.
func provisionAgain(t *testing.T, pv *corev1.PersistentVolume) bool {
	t.Helper()
	_, err := core.CoreV1().PersistentVolumes().Create(t.Context(), pv, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		harness.Check(t, err)
	}
	return err == nil
}

func TestAProvisionerThatRepeatsItselfDoesNotEraseTheCopy(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	pv := a.startAndRecallNewVolume()
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	if provisionAgain(t, pv) {
		kubectl(t, "wait", "--for=delete", "pv/"+pv.Name, "--timeout=2m")
	}
	a.expectServed(source, target)
}

// denyPlaceholder has a policy refuse that of one volume, unless the request meets a condition.
func (a *app) denyPlaceholder(pv *corev1.PersistentVolume, unless string) (lift func()) {
	a.t.Helper()
	return applyPolicy(a.t, a.namespace, strings.NewReplacer("VOLUME", pv.Name, "UNLESS", unless).Replace(`
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [persistentvolumes]}]
  validations:
    - message: no such driver
      expression: >-
        object.metadata.name != 'VOLUME' || !has(object.spec.csi) || UNLESS`))
}

func TestAPlaceholderThatIsRefusedCostsNeitherDataNorDowntime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		unless   string
		nameFree bool
	}{
		"always":                        {"false", false},
		"only once the volume has gone": {"request.dryRun", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAppOf(t, claimOf("local-path", "data")+withPodSpec(deployment, bySelector))
			pv := a.startAndRecallNewVolume("--repin")
			lift := a.denyPlaceholder(pv, c.unless)
			ctl(t, "transfer", "cutover", a.namespace, "--detach").Expect(0)
			a.awaitMove("the move to wait", func(s api.VolumeMoveStatus) bool {
				return s.Reason == problem.PlaceholderDenied
			})
			if provisionAgain(t, pv) != c.nameFree {
				t.Fatalf("that the name was free is not %t", c.nameFree)
			}
			if c.nameFree {
				kubectl(t, "wait", "--for=delete", "pv/"+pv.Name, "--timeout=2m")
			}
			a.expectServed(source, target)
			a.awaitMove("the start to be journalled", func(s api.VolumeMoveStatus) bool {
				return s.Started && s.Volumes[0].ProvisionedAt != nil
			})
			lift()
			a.awaitPhase(api.Succeeded)
			a.expectServed(source, target)
		})
	}
}

func TestAPlaceholderIsDeletedAtTheEndOfItsLife(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a := newApp(t)
	ctl(t, a.startArgs()...).Expect(0)
	name := a.awaitPhase(api.Succeeded).Status.Volumes[0].NewVolume
	made := harness.Must(core.CoreV1().PersistentVolumes().Get(t.Context(), name, get))(t).CreationTimestamp
	kubectl(t, "wait", "--for=delete", "pv/"+name, "--timeout="+(2*api.PlaceholderLife).String())
	if life := time.Since(made.Time); life < api.PlaceholderLife {
		t.Errorf("it was deleted after %s", life)
	}
	a.expectServed(source, target)
}
