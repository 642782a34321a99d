package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
)

// rollBack gives the source back to the workload. It needs neither node.
func (m *move) rollBack(ctx context.Context) (api.Step, error) {
	if back, err := m.giveBack(ctx); !back {
		return stay, err
	}
	abort := m.Status.Abort
	err := m.eachVolume(func(v *api.MovedVolume) error {
		if err := m.closeTransfer(ctx, v); err != nil {
			return err
		}
		if v.Recreates() && v.NewVolume != "" {
			if err := m.rebinder.Unreserve(ctx, m.binding(v), v.NewVolume); err != nil {
				return err
			}
		}
		return m.rebinder.Unlock(ctx, m.binding(v))
	})
	if err := cmp.Or(err, m.deleteSurveys(ctx)); err != nil {
		return stay, err
	}
	if abort.KeepCopy {
		kept, err := m.describeKept(ctx)
		if err != nil {
			return stay, err
		}
		abort.Message += "; nothing was deleted, so look at " + kept
	}
	m.Status.Phase, m.Status.Message, m.Status.Fence = abort.Phase, abort.Message, nil
	m.announce(ctx, corev1.EventTypeWarning, "Move"+string(abort.Phase), abort.Message)
	m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
	return api.StepDeleteNew, nil
}

func (m *move) describeKept(ctx context.Context) (string, error) {
	var kept, sources []string
	for _, v := range m.Status.Volumes {
		sources = append(sources, v.Source())
		for _, name := range slices.Compact([]string{v.Volume, v.OldVolume, v.NewVolume}) {
			pv, err := m.volume(ctx, name)
			if err != nil {
				return "", err
			}
			if pv != nil {
				kept = append(kept, name)
			}
		}
	}
	return fmt.Sprintf("the source, %s on %s, and at `kubectl get pv %s`", strings.Join(sources, " and "), m.Status.SourceNode, strings.Join(kept, " ")), nil
}
