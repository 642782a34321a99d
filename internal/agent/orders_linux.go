package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// progressEvery is how often a round's progress is published. Its end is published at once.
const progressEvery = time.Second

// tracked is what this process has done about one Transfer.
type tracked struct {
	submitted   transfer.Order
	published   *api.SideStatus
	publishedAt time.Time
	watched     atomic.Bool // a helper waits for the round to end
	erased      chan error  // gets the result of an erase that is under way
	notBefore   time.Time   // of the next erase
}

// syncAll follows the Transfers that name this node, and returns when to look again.
func (n *node) syncAll(ctx context.Context) time.Duration {
	pause, wanted := idleLookEvery, map[string]bool{}
	for _, object := range n.orders.List() {
		t, ok := object.(*api.Transfer)
		if !ok || t.Spec.Source.Node != n.name && t.Spec.Destination.Node != n.name {
			continue
		}
		id := string(t.UID)
		if wanted[id] = true; n.tracked[id] == nil {
			n.tracked[id] = &tracked{}
		}
		if err := n.sync(ctx, t, n.tracked[id]); err != nil {
			n.log.Warn("cannot follow a transfer", "transfer", t.Name, "error", err)
			pause = retryAfter
		} else if !t.Spec.Closed {
			pause = min(pause, progressEvery)
		}
	}
	for id := range n.tracked {
		if !wanted[id] {
			delete(n.tracked, id)
		}
	}
	for _, id := range n.agent.IDs() {
		if !wanted[id] {
			if err := n.agent.Remove(ctx, id); err != nil {
				n.log.Warn("cannot remove a checkpoint", "transfer", id, "error", err)
			}
		}
	}
	return pause
}

func (n *node) sideOf(t *api.Transfer) api.Side {
	if t.Spec.Source.Node == n.name {
		return api.Source
	}
	return api.Destination
}

func (n *node) sync(ctx context.Context, t *api.Transfer, state *tracked) error {
	side := n.sideOf(t)
	report := t.Report(side)
	if state.published != nil {
		report = *state.published // the cache may not have it yet
	}
	if t.Spec.Closed {
		n.agent.Suspend(string(t.UID))
		if !report.Released { // from here on, a message is about erasing
			report.Released, report.Message = true, ""
		}
		if t.Spec.Erase == side && !report.Erased {
			n.erase(t.End(side).Path, state, &report)
		}
		return n.publish(ctx, t, state, report)
	}
	order, err := n.order(t)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(order, state.submitted) {
		if refusal := n.agent.Check(ctx, order); refusal != nil {
			return n.publish(ctx, t, state, api.SideStatus{Round: order.Round, State: string(transfer.Failed), Message: refusal.Error(), Pin: report.Pin})
		}
		if submitted, err := n.submit(ctx, t, order); !submitted {
			return err
		}
		state.submitted = order
	}
	status, err := n.agent.Status(ctx, order.ID)
	if err != nil {
		return err
	}
	if !status.State.Ended() && state.watched.CompareAndSwap(false, true) {
		n.helpers.Go(func() {
			_, _ = n.agent.Await(n.lifetime, order.ID, idleLookEvery) // the next sync reads the status
			state.watched.Store(false)
			n.signal()
		})
	}
	return n.publish(ctx, t, state, describe(status, side, report.Pin))
}

// submit starts a round only if the API server, asked just now, still wants it.
// A cache may be old, and a copy that is sealed may have gone into use.
func (n *node) submit(ctx context.Context, cached *api.Transfer, order transfer.Order) (bool, error) {
	if order.Role == transfer.Destination && cached.Sealed() {
		return false, nil
	}
	live, err := n.client.Transfers.Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil || live.UID != cached.UID || live.Generation != cached.Generation || order.Role == transfer.Destination && live.Sealed() {
		return false, err
	}
	err = n.agent.Submit(ctx, order)
	return err == nil, err
}

func (n *node) order(t *api.Transfer) (transfer.Order, error) {
	side := n.sideOf(t)
	far := t.End(side.Other())
	object, _, err := n.peers.GetByKey(far.Node)
	peer, ok := object.(*api.MoverAgent)
	if err != nil || !ok || len(peer.Status.PublicKey) == 0 {
		return transfer.Order{}, cmp.Or(err, fmt.Errorf("the agent on %s has not published its key", far.Node))
	}
	order := transfer.Order{
		ID: string(t.UID), Role: transfer.Source, Dir: t.End(side).Path, Peer: transfer.Peer{Key: peer.Status.PublicKey},
		Round: t.Spec.Round, Mode: transfer.Live, Audit: t.Spec.Audit, Devices: t.Spec.Devices, RateLimit: t.Spec.BytesPerSecond,
		Pins: transfer.Pins{Source: t.Status.Source.Pin, Destination: t.Status.Destination.Pin},
	}
	if side == api.Destination {
		order.Role = transfer.Destination
	}
	if t.Spec.Final {
		order.Mode = transfer.Final
	}
	for _, host := range slices.Concat(peer.Status.Hosts, far.Hosts) {
		order.Peer.Addresses = append(order.Peer.Addresses, net.JoinHostPort(host, strconv.Itoa(int(peer.Status.Port))))
	}
	return order, nil
}

// erase deletes a directory in the background, since that can take hours, and
// notes the outcome in report once there is one.
func (n *node) erase(dir string, state *tracked, report *api.SideStatus) {
	select {
	case err := <-state.erased:
		state.erased, state.notBefore = nil, time.Now().Add(idleLookEvery)
		if report.Erased, report.Message = err == nil, ""; err != nil {
			report.Message = err.Error()
		}
		return
	default:
	}
	if state.erased != nil || time.Now().Before(state.notBefore) {
		return
	}
	done, pin := make(chan error, 1), report.Pin
	state.erased = done
	n.helpers.Go(func() {
		done <- n.agent.Erase(dir, pin)
		n.signal()
	})
}

func describe(status transfer.Status, side api.Side, knownPin string) api.SideStatus {
	report := api.SideStatus{
		Round: status.Round, State: string(status.State), Reason: status.Reason, Message: status.Message,
		Pin: cmp.Or(knownPin, status.Pins.Destination),
	}
	if side == api.Source {
		report.Pin = cmp.Or(knownPin, status.Pins.Source)
		report.DoneBytes, report.TotalBytes = status.DoneBytes, status.TotalBytes
		report.SentBytes, report.Resumes = status.Traffic.SentBytes, status.Traffic.Resumes
	}
	if r := status.Result; r != nil {
		report.Result = &api.PassResult{
			Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes, Digest: r.Digest,
			Duration: metav1.Duration{Duration: r.Duration}, TrustedXattrs: r.TrustedXattrs,
		}
	}
	return report
}

// publish writes this side's status: at once for an outcome, and now and then for progress.
func (n *node) publish(ctx context.Context, t *api.Transfer, state *tracked, report api.SideStatus) error {
	if last := state.published; last != nil {
		outcome := transfer.State(report.State).Ended() || report.Released
		if reflect.DeepEqual(*last, report) || !outcome && last.Pin == report.Pin && time.Since(state.publishedAt) < progressEvery {
			return nil
		}
	}
	value, err := json.Marshal(report)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status/%s","value":%s}]`,
		t.UID, n.sideOf(t), value)
	if _, err := n.client.Transfers.Patch(ctx, t.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	state.published, state.publishedAt = &report, time.Now()
	return nil
}
