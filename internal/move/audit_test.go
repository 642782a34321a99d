package move

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"volume-mover/internal/problem"
)

func TestOnlyAVerdictFailsAnAudit(t *testing.T) {
	pods := corev1.Resource("pods")
	for err, want := range map[error]bool{
		problem.New(problem.MountTimedOut, problem.Volume("pv"), "late"): true,
		apierrors.NewForbidden(pods, "p", errors.New("not today")):       true,
		apierrors.NewAlreadyExists(pods, "p"):                            false,
		apierrors.NewTooManyRequests("busy", 1):                          false,
		apierrors.NewInternalError(errors.New("etcd has no leader")):     false,
		context.DeadlineExceeded:                                         false,
	} {
		if preventsAudit(err) != want {
			t.Errorf("%v: should give %t", err, want)
		}
	}
}
