package keptdir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// eraseDiscarded sees to the first of the copies that are no longer needed. It returns a [problem.Wait] until then.
func (k *keeping) eraseDiscarded(ctx context.Context) error {
	if len(k.Status.Discarded) == 0 {
		return nil
	}
	place := k.Status.Discarded[0]
	ours := paths.Within(api.KeptRoot, place.Path) && place.Path != api.KeptRoot
	if ours && facts.Find(k.sites.Nodes, place.Node) != nil {
		if err := k.erase(ctx, place); err != nil {
			return err
		}
	}
	k.Status.Discarded = k.Status.Discarded[1:]
	return nil
}

func (k *keeping) erase(ctx context.Context, place api.KeptPlace) error {
	if place.Pin == "" { // it was given up before its agent had reported
		seen, err := k.look(ctx, place, false)
		if err != nil || seen.Pin == "" {
			return err
		}
		k.Status.Discarded[0].Pin = seen.Pin
		return errUnchanged
	}
	order := k.eraseOrder(place)
	survivor := cmp.Or(k.Status.Copy, &k.Status.Home)
	request := gate.Request{
		Act:           gate.Erase,
		Place:         gate.Place{Node: place.Node, Dir: place.Path},
		Pin:           place.Pin,
		Own:           []problem.Object{problem.Transfer(order.Name)},
		Survivor:      gate.Place{Node: survivor.Node, Dir: survivor.Path},
		SurvivorPin:   survivor.Pin,
		AwaitSurvivor: true,
	}
	dir := api.Endpoint{Node: place.Node, Path: place.Path, Pin: place.Pin}
	return gate.OrderErase(ctx, k.live, order, dir, func() error { return k.pass(ctx, request) })
}

func (k *keeping) eraseOrder(place api.KeptPlace) metav1.ObjectMeta {
	return k.owned(fmt.Sprintf("erase-%.8x", sha256.Sum256([]byte(place.Path))))
}
