package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
)

// takeUpSurveys starts on each new Survey of this node, and stops on those that are gone.
func (n *node) takeUpSurveys() {
	open := map[types.UID]bool{}
	for _, survey := range listed[*api.Survey](n.surveys) {
		if survey.Spec.Node != n.nodeName || survey.Status.Answered {
			continue
		}
		open[survey.UID] = true
		if n.surveying[survey.UID] == nil {
			ctx, cancel := context.WithCancel(n.lifetime)
			n.surveying[survey.UID] = cancel
			n.workers.Go(func() {
				n.report(ctx, survey, api.SurveyStatus{Started: true})
				n.report(ctx, survey, n.answer(ctx, survey.Spec))
			})
		}
	}
	for uid, cancel := range n.surveying {
		if !open[uid] {
			cancel()
			delete(n.surveying, uid)
		}
	}
}

// report tries until it succeeds, or the survey is gone.
func (n *node) report(ctx context.Context, survey *api.Survey, status api.SurveyStatus) {
	ctx, reported := context.WithCancel(ctx)
	defer reported()
	repeat(ctx, nil, func(ctx context.Context) time.Duration {
		patch, err := statusPatch(survey, "/status", status)
		if err == nil {
			_, err = n.client.Surveys.Patch(ctx, survey.Name, types.JSONPatchType, patch,
				metav1.PatchOptions{}, "status")
		}
		if err == nil {
			reported()
		} else if ctx.Err() == nil {
			n.log.Warn("cannot answer a survey", "survey", survey.Name, "error", err)
		}
		return retryAfter
	})
}

// statusPatch sets a part of an object, unless another has taken its name.
func statusPatch[T api.SurveyStatus | api.SideStatus](
	object metav1.Object, pointer string, status T,
) ([]byte, error) {
	const patch = `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":%q,"value":%s}]`
	value, err := json.Marshal(status)
	return fmt.Appendf(nil, patch, object.GetUID(), pointer, value), err
}

func (n *node) answer(ctx context.Context, spec api.SurveySpec) api.SurveyStatus {
	status := api.SurveyStatus{Started: true, Answered: true, Peers: make([]api.PeerAnswer, len(spec.Peers))}
	var pings sync.WaitGroup
	for i, question := range spec.Peers {
		pings.Go(func() { status.Peers[i] = n.ping(question) })
	}
	status.Waited.Duration = n.awaitLenders(ctx, spec.Directories)
	for _, question := range spec.Directories {
		answer, err := n.look(ctx, question, spec.Others)
		answer.Name = question.Name
		if err != nil {
			answer.Error = err.Error()
		}
		status.Directories = append(status.Directories, answer)
	}
	pings.Wait()
	return status
}

// ping shares one handshake among the surveys that ask at once. Hundreds would overflow the peer's backlog.
func (n *node) ping(question api.PeerQuestion) api.PeerAnswer {
	key := fmt.Sprint(question.Node, question.Hosts, question.Remote)
	shared, _, _ := n.pings.Do(key, func() (any, error) { return n.pingAlone(question), nil })
	return shared.(api.PeerAnswer)
}

func (n *node) pingAlone(question api.PeerQuestion) api.PeerAnswer {
	answer := api.PeerAnswer{Node: question.Node}
	peer, err := n.peerAt(api.Endpoint{Node: question.Node, Hosts: question.Hosts, Remote: question.Remote})
	if err == nil {
		answer.RoundTrip.Duration, err = n.agent.Ping(n.lifetime, peer)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}
