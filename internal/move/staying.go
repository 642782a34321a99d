package move

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// staying points a sender's claim at no other volume. A clone's has its own back already. Any other stays
// fenced for good: if it were deleted, a StatefulSet would start afresh on an empty volume.
type staying struct{ v scope.Volume }

func (staying) rehearse(context.Context) error     { return nil }
func (staying) prepare(context.Context) error      { return nil }
func (staying) done(context.Context) (bool, error) { return false, nil }
func (staying) undo(context.Context) error         { return nil }

func (s staying) run(ctx context.Context) error {
	if !s.v.Leaves() {
		return nil
	}
	pv, err := s.v.Move.API.Volume(ctx, s.v.Volume)
	if pv == nil || err != nil {
		return err
	}
	if !s.v.Move.Rebinder().Keeps(pv) {
		return problem.New(problem.FenceLifted, s.v.Object(),
			"%v from claim %s, although %s has its data, so both may be in use",
			rebind.ErrFenceLifted, s.v.Claim, s.heir()).
			WithRemedy("stop one of the two workloads")
	}
	return s.tidy(ctx)
}

// tidy makes an old copy of the fenced volume.
func (s staying) tidy(ctx context.Context) error {
	m := s.v.Move
	pv, err := m.API.Volume(ctx, s.v.Volume)
	if err != nil || !m.Rebinder().Keeps(pv) || pv.Labels[api.MoveLabel] == m.Name {
		return err
	}
	metav1.SetMetaDataLabel(&pv.ObjectMeta, api.MoveLabel, m.Name)
	metav1.SetMetaDataAnnotation(&pv.ObjectMeta, api.LeftForAnnotation, s.heir())
	return m.API.Update(ctx, pv)
}

func (s staying) heir() string {
	partner := s.v.Move.Spec.Partner
	return "claim " + partner.Namespace + "/" + partner.Claim(s.v.Claim).There + partner.Where()
}
