package controller

import (
	"cmp"
	"context"
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/rebind"
)

// rebind moves all the claims or none, as far as others let it: once it has
// begun, it finishes every one that it can before it reports one that it cannot.
func (m *move) rebind(ctx context.Context) (api.Step, error) {
	if err := m.checkBeforeRebind(ctx); err != nil {
		return stay, err
	}
	var obstacle error
	bound, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		rebindOne := m.swap
		if v.Recreates() {
			rebindOne = m.recreate
		}
		done, err := rebindOne(ctx, v)
		if interfered(err) {
			obstacle = err
			return true, nil
		}
		return done, err
	})
	switch {
	case !bound:
		return stay, err
	case obstacle != nil:
		return stay, obstacle
	}
	return api.StepTidy, nil
}

func (m *move) swap(ctx context.Context, v *api.MovedVolume) (bool, error) {
	return m.rebinder.Swap(ctx, m.binding(v), rebind.Swap{
		NewVolume: v.NewVolume, Node: m.Spec.TargetNode,
		OldVolume: v.OldVolume, OldLabels: map[string]string{api.MoveLabel: m.Name},
	})
}

// rebindBegun looks for the first write of either way to rebind, which labels the old copy.
func (m *move) rebindBegun(ctx context.Context, v *api.MovedVolume) (bool, error) {
	old, err := m.volume(ctx, v.OldVolume)
	return v.NewClaimUID != "" || err == nil && old != nil && old.Labels[api.MoveLabel] == m.Name, err
}

func (m *move) checkBeforeRebind(ctx context.Context) error {
	for i := range m.Status.Volumes {
		if begun, err := m.rebindBegun(ctx, &m.Status.Volumes[i]); begun || err != nil {
			return err
		}
	}
	held, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		if err := m.checkCopyKept(ctx, v); err != nil {
			return false, err
		}
		return m.rebinder.Fenced(ctx, m.binding(v), m.Status.Fence.Number)
	})
	if err == nil && !held {
		return fmt.Errorf("%w, so the source may hold newer data than the copy", rebind.ErrFenceLifted)
	}
	return err
}

// tidy removes the temporary objects. After a swap that includes the new volume,
// which shares the directory now in use. Only then does the reclaim policy come back.
func (m *move) tidy(ctx context.Context) (api.Step, error) {
	if err := cmp.Or(m.checkClaims(ctx), m.deleteSurveys(ctx)); err != nil {
		return stay, err
	}
	if done, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return m.tidyVolume(ctx, v) }); !done {
		return stay, err
	}
	return api.StepRestart, nil
}

func (m *move) tidyVolume(ctx context.Context, v *api.MovedVolume) (done bool, err error) {
	if err := cmp.Or(m.closeTransfer(ctx, v), m.releaseSource(ctx, v), m.noteReuse(ctx, v)); err != nil {
		return false, err
	}
	if done = v.Recreates(); !done {
		if done, err = m.forgetVolume(ctx, v.NewVolume); err != nil {
			return false, err
		}
	}
	if _, err := m.dropHelpers(ctx, v); err != nil || !done {
		return false, err
	}
	return true, m.rebinder.Unlock(ctx, m.rebound(v))
}
