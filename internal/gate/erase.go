package gate

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// OrderErase has an agent delete a directory, and returns a [problem.Wait] until it is gone. The order is a Transfer
// that copies nothing. Until the agent is done, each call runs pass, which takes the directory through [Check].
func OrderErase(
	ctx context.Context, live objects.Client, metadata metav1.ObjectMeta, dir api.Endpoint, pass func() error,
) error {
	order, err := live.Transfer(ctx, metadata.Name)
	if err != nil || order != nil && order.Status.Source.Erased {
		return err
	}
	if order != nil && !order.Status.Source.Released && objects.OlderThan(order, objects.FreshFor) {
		// Its agent is away, and would come back to an order that rests on old answers.
		if err := live.Remove(ctx, order); err != nil {
			return err
		}
		return problem.New(problem.AwaitingAgent, problem.Agent(dir.Node),
			"waiting for the agent on %s to come back", dir.Node).Wait()
	}
	if err := pass(); err != nil {
		return err
	}
	if order == nil {
		spec := api.TransferSpec{Source: dir, Round: 1, Closed: true, Erase: api.Source}
		order = &api.Transfer{ObjectMeta: objects.Dated(metadata), Spec: spec}
		err = live.Create(ctx, order)
	} else if order.Spec.Source.Path != dir.Path {
		order.Spec.Source.Path = dir.Path
		err = live.Update(ctx, order)
	}
	if err != nil {
		return err
	}
	switch report := order.Status.Source; {
	case report.Message == "":
	case report.Reason == transfer.ReasonOverlap || report.Reason == transfer.ReasonStalled: // these pass by themselves
		return problem.New(problem.Erasing, problem.Node(dir.Node), "%s", report.Message).Wait()
	default:
		return problem.New(problem.EraseFailed, problem.Node(dir.Node), "%s", report.Message).Wait()
	}
	verb := "delete"
	if dir.Block {
		verb = "wipe"
	}
	return problem.New(problem.Erasing, problem.Node(dir.Node),
		"waiting for the agent on %s to %s %q", dir.Node, verb, dir.Path).Wait()
}
