package route

import (
	"context"
	"errors"

	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
)

// From is the route to what a claim's passes read. For a receiver, that is not its Source.
func From(v scope.Volume) Route {
	switch {
	case v.Move.Receives():
		return partners
	case v.Move.StopsNothing():
		return unfenced{Source(v), v}
	}
	return Source(v)
}

// To is the route to what they write. For a sender, that is not its Target.
func To(v scope.Volume) Route {
	if v.Move.Sends() {
		return partners
	}
	return Target(v)
}

// partners has no directory that this half knows of.
const partners = hostDirectory("")

// unfenced is a source that the move never has to itself.
type unfenced struct {
	Route
	v scope.Volume
}

func (u unfenced) Alone(ctx context.Context) (string, error) { return u.Beside(ctx) }

func (u unfenced) Beside(ctx context.Context) (string, error) {
	dir, err := u.Route.Beside(ctx)
	if errors.Is(err, ErrUnused) {
		return "", problem.New(problem.ClaimNotMounted, u.v.Object(), "no pod has claim %s mounted", u.v.Claim).
			WithRemedy("start one, or clone it without --live").Wait()
	}
	return dir, err
}
