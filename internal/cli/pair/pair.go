// Package pair is what mover-ctl does for a move to another name, namespace or cluster. It alone can reach both
// clusters, so it writes the two halves, introduces their agents, and looks at one cluster for the other.
// It decides nothing about the move: that is for the controllers, and goes on without it.
package pair

import (
	"context"
	"fmt"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/problem"
)

// receiverSuffix makes the name of a receiver from that of its sender.
const receiverSuffix = "-in"

// Half is a move, and the cluster that it is in.
type Half struct {
	*cluster.Client
	Move *api.VolumeMove
}

// Partner finds the other half. Its Client is set if only the move is missing.
func (h Half) Partner(ctx context.Context) (Half, error) {
	other, err := h.Other(h.Move)
	if err != nil {
		return Half{}, h.unreachable(err)
	}
	move, err := other.Objects().Move(ctx, h.Move.Spec.Partner.Move)
	if err != nil {
		return Half{}, h.unreachable(err)
	}
	if !h.Move.PartnerOf(move) {
		return Half{Client: other}, h.unreachable(fmt.Errorf("the cluster at %s does not have it", other.Config.Host))
	}
	return Half{other, move}, nil
}

func (h Half) unreachable(cause error) *problem.Problem {
	partner := h.Move.Spec.Partner
	if !partner.OtherCluster {
		return problem.New(problem.PartnerUnreachable, problem.Move(partner.Move),
			"move %s cannot be read: %v", partner.Move, cause)
	}
	if problems := problem.In(cluster.Explain(cause)); len(problems) > 0 {
		cause = fmt.Errorf("%s", problems[0].Detail)
	}
	return problem.New(problem.PartnerUnreachable, problem.Move(partner.Move),
		"move %s%s cannot be read: %v", partner.Move, partner.Where(), cause).
		WithRemedy("name that cluster with --to-context or --to-kubeconfig, " +
			"or if nothing can run there any more, add --other-cluster-gone")
}

// CheckGone refuses the word that a partner is gone, if it can be read.
func (h Half) CheckGone(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	partner, _ := h.Partner(ctx) // that it cannot be read is what the user has said
	if partner.Move == nil {
		return nil
	}
	return problem.New(problem.PairInvalid, problem.Move(partner.Move.Name),
		"move %s%s is there, so the workload could end up running twice", partner.Move.Name,
		h.Move.Spec.Partner.Where()).WithRemedy("leave out --other-cluster-gone")
}

// abroad says which cluster some problems are of.
func abroad(partner *api.Partner, err error) error {
	problems := problem.In(cluster.Explain(err))
	if len(problems) == 0 || !partner.OtherCluster {
		return err
	}
	var told problem.List
	for _, one := range problems {
		one.Detail = partner.Where()[1:] + ", " + strings.TrimSuffix(one.Detail, " in this cluster")
		told = append(told, one)
	}
	return told
}
