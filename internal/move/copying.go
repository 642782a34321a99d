package move

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// copying is a move that has the agents make the new volume equal to the old, by passes.
type copying struct{ *move }

func (c copying) nodes() []string { return []string{c.Status.SourceNode, c.Spec.TargetNode} }

func (copying) attended() bool { return true }

func (copying) readFrom(ctx context.Context, v scope.Volume) (string, error) {
	if !v.Held() {
		return "", nil
	}
	dir, err := route.Source(v).Beside(ctx)
	if errors.Is(err, route.ErrUnused) {
		return "", nil
	}
	return dir, problem.IgnoreWait(err)
}

// accept minds only the old copies that a sender gives back, which no pass writes to.
func (c copying) accept(ctx context.Context, target api.SurveyStatus) error {
	if !c.Sends() {
		return nil
	}
	return c.Each(ctx, func(ctx context.Context, v scope.Volume) error { return checkWhole(ctx, v, target) })
}

// checkSource has the agent look for users that reach a host directory by another name.
func (c copying) checkSource(ctx context.Context) error {
	return c.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		if v.SourcePath == "" || !v.Leaves() {
			return nil
		}
		return v.Pass(ctx, gate.Request{
			Act:   gate.Leave,
			Place: v.OldPlace(),
			Own:   []problem.Object{problem.Volume(v.Volume), problem.Volume(v.NewVolume)},
		})
	})
}

func (copying) replaced(pods []corev1.Pod) int32 { return countReplaced(scheduled(pods)) }

func (copying) writers(_ context.Context, pods []corev1.Pod) ([]corev1.Pod, error) { return pods, nil }

func (copying) stuck([]corev1.Pod) *problem.Problem { return nil }

func (c copying) runPass(ctx context.Context, final bool) (pass, error) {
	var p pass
	err := c.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		t, unreached, err := c.order(ctx, v, final)
		switch {
		case err != nil:
			return err
		case errors.Is(unreached, route.ErrUnused): // it is copied behind the fence
			return nil
		case unreached != nil:
			p.await(problem.Awaited(unreached)...)
		}
		if t == nil {
			return nil
		}
		return p.add(c.Spec, v.MovedVolume, t).Err()
	})
	if err != nil {
		return p, err
	}
	c.Status.Progress = p.progress
	c.Status.Progress.State = cmp.Or(p.progress.State, string(transfer.Verified))
	for _, wait := range p.waits {
		if isFault(wait.Reason) {
			c.noteFault(wait.Reason, wait.Error())
		}
	}
	if final && !p.running {
		return p, c.Each(ctx, c.checkNoNewUser)
	}
	return p, nil
}

// order brings a claim's Transfer up to date. It is nil until both ends have been reached. If one is out
// of reach later, it is paused: a descriptor that is open would keep a pod from going. So it is while
// something else uses the destination, whose writes a pass would undo.
func (c copying) order(ctx context.Context, v scope.Volume, final bool) (t *api.Transfer, unreached, err error) {
	reachSource := route.From(v).Beside
	if final {
		reachSource = route.From(v).Alone
	}
	from, sourceErr := reachSource(ctx)
	to, targetErr := route.To(v).Alone(ctx)
	for _, err := range []error{sourceErr, targetErr} {
		if err != nil && !problem.IsWait(err) && !errors.Is(err, route.ErrUnused) {
			return nil, nil, err
		}
	}
	intruder, err := c.newUserOfTarget(ctx, v)
	if err != nil {
		return nil, nil, err
	}
	if intruder != nil && final {
		return nil, nil, abandoned{intruder}
	}
	unreached = cmp.Or(waitFor(intruder), sourceErr, targetErr)
	set := func(spec *api.TransferSpec) {
		setRound(spec, c.VolumeMove, final)
		spec.Paused = unreached != nil || c.paused()
		spec.Source.Path = cmp.Or(from, spec.Source.Path)
		spec.Destination.Path = cmp.Or(to, spec.Destination.Path)
		setRemote(spec, v)
		setDevice(spec, v)
	}
	t, err = v.Transfer(ctx)
	switch {
	case err != nil:
	case final && sourceErr != nil && keepsTracking(v, t):
		return nil, unreached, nil
	case t != nil:
		err = c.ChangeTransfer(ctx, t, set)
	case unreached == nil:
		t, err = c.createTransfer(ctx, v, set)
	}
	return t, unreached, err
}

func setRound(spec *api.TransferSpec, m *api.VolumeMove, final bool) {
	spec.Round = m.Status.Passes.Round
	spec.Final = final
	spec.Audit = final && m.Spec.Verify == api.VerifyFull
	spec.Live = m.Paired() && m.Spec.Partner.Live
	spec.Track = m.Spec.Verify != api.VerifyFull && !m.Clones() // a source that goes on cannot be audited
	spec.Devices = m.Spec.Devices
	spec.DropACLs = m.Spec.DropACLs
	spec.KeepFree, _ = m.Limits()
	spec.BytesPerSecond = 0
	if limit := m.Spec.BandwidthLimit; limit != nil {
		spec.BytesPerSecond = limit.Value() // which transfers between the same two agents share
	}
}

// setRemote puts the partner's agent at one end of the transfer of a pair's claim.
func setRemote(spec *api.TransferSpec, v scope.Volume) {
	if !v.Move.Paired() {
		return
	}
	far := api.Endpoint{Remote: v.Move.Remote(strconv.Itoa(v.Move.Spec.Partner.Index(v.Claim)))}
	if v.Move.Sends() {
		spec.Destination = far
	} else {
		spec.Source = far
	}
}

// createTransfer is what lets the first byte of the new place change, so it reads live.
func (c copying) createTransfer(
	ctx context.Context, v scope.Volume, set func(*api.TransferSpec),
) (*api.Transfer, error) {
	c.API = c.live
	from, to, err := c.endpoints(ctx, v)
	if err != nil {
		return nil, err
	}
	if !c.Sends() {
		if err := openTarget(ctx, v, &to); err != nil {
			return nil, err
		}
	}
	from.Pin = v.SourcePin // or an empty mount point could be mirrored over a full copy
	t := &api.Transfer{ObjectMeta: c.Owned(v.TempName), Spec: api.TransferSpec{Source: from, Destination: to}}
	set(&t.Spec)
	return t, c.API.Create(ctx, t)
}

func openTarget(ctx context.Context, v scope.Volume, to *api.Endpoint) error {
	if err := adoptTarget(ctx, v); err != nil {
		return err
	}
	opened, err := destination.Of(v).Open(ctx)
	to.KeepDirectory = opened.KeepDirectory
	to.Pin = cmp.Or(v.CopyPin, opened.Pin) // an order that someone has deleted goes on where it was
	pinDevice(to, v)
	return err
}

// endpoints are the two ends of a claim's transfer, but for their paths and pins.
func (m *move) endpoints(ctx context.Context, v scope.Volume) (from, to api.Endpoint, err error) {
	source, err := m.Node(ctx, m.Status.SourceNode)
	if err != nil {
		return from, to, err
	}
	target, err := m.Node(ctx, m.Spec.TargetNode)
	if err != nil {
		return from, to, err
	}
	from = api.Endpoint{Node: source.Name, Hosts: facts.ExternalHosts(source), Mounted: route.Source(v).Mounted()}
	to = api.Endpoint{Node: target.Name, Hosts: facts.ExternalHosts(target), Mounted: route.Target(v).Mounted()}
	from.Block = v.Block
	to.Block = v.Block
	return from, to, nil
}

// checkNoNewUser looks for a claim or a pod that has taken the source since
// the rehearsal, and would stay on the old copy.
func (c copying) checkNoNewUser(ctx context.Context, v scope.Volume) error {
	before, err := v.Before()
	if err != nil || !v.Leaves() {
		return err
	}
	place := gate.PlaceOf(before, c.Status.SourceNode, v.SourceShared)
	user, err := c.newUser(ctx, v, place, problem.SharedDirectory)
	if user == nil {
		return err
	}
	return abandoned{user}
}

// newUserOfTarget looks only while a pass is to write there.
func (c copying) newUserOfTarget(ctx context.Context, v scope.Volume) (*problem.Problem, error) {
	if passes := c.Status.Passes; v.TargetPath == "" || passes.Ended == passes.Round {
		return nil, nil
	}
	return c.newUser(ctx, v, v.NewPlace(), problem.DestinationInUse)
}

// newUser is for a place that has passed the gate. It reads the cache, since it is called
// all through a copy, and a list of all volumes would add to the downtime.
func (c copying) newUser(
	ctx context.Context, v scope.Volume, place gate.Place, reason problem.Reason,
) (*problem.Problem, error) {
	cluster, err := facts.Storage(ctx, c.cached, place.Node)
	if err != nil {
		return nil, err
	}
	for _, user := range gate.Users(cluster, place, nil) {
		own := user.Object == problem.Volume(v.Volume) || user.Object == problem.Volume(v.NewVolume)
		if user.Use >= gate.Claimed && user.Object.Kind != "Transfer" && !own {
			return problem.New(reason, user.Object, "%s has begun to use %s", user, place), nil
		}
	}
	return nil, nil
}
