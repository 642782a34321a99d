package cluster

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// StartComparison orders one, under a name that is new.
func (c *Client) StartComparison(ctx context.Context, name string, spec api.TransferSpec) (*api.Transfer, error) {
	if err := c.checkEnds(ctx, &spec); err != nil {
		return nil, err
	}
	t := &api.Transfer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	return c.Mover.Transfers.Create(ctx, t, metav1.CreateOptions{})
}

// EndComparison deletes one, even after Ctrl-C. If that fails, it only takes a line in a list.
func (c *Client) EndComparison(ctx context.Context, name string) {
	_ = c.Mover.Transfers.Delete(context.WithoutCancel(ctx), name, metav1.DeleteOptions{})
}

// StartCopy attaches to the round of a copy that is under way, or orders the next, if nothing uses the
// destination. The Transfer stays afterwards, and proves whose the destination is.
func (c *Client) StartCopy(ctx context.Context, name string, spec api.TransferSpec) (*api.Transfer, error) {
	if err := c.checkEnds(ctx, &spec); err != nil {
		return nil, err
	}
	// The controller checks again before the first write. Here, a refusal orders nothing.
	last, err := objects.Client{Client: c.live}.Transfer(ctx, name)
	if err != nil {
		return nil, err
	}
	if last != nil && !sameEnds(last.Spec, spec) { // a claim has moved, so what it knew of the two is void
		if err := c.Objects().Remove(ctx, last); err != nil {
			return nil, err
		}
		last = nil
	}
	ordered := &api.Transfer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	if last != nil && goesOn(last, spec) {
		ordered = last
	}
	if ordered.WritesHere() {
		if err := gate.Check(ctx, c.live, c.survey, gate.ForCopy(ordered)); err != nil {
			return nil, missingKind(err)
		}
	}
	return c.orderRound(ctx, name, spec)
}

func sameEnds(a, b api.TransferSpec) bool {
	same := func(a, b api.Endpoint) bool {
		return a.Node == b.Node && a.Block == b.Block && (a.Path == b.Path || a.Mounted && b.Mounted)
	}
	return same(a.Source, b.Source) && same(a.Destination, b.Destination)
}

// goesOn reports whether a transfer's round is under way, and is the one that a spec asks for.
func goesOn(t *api.Transfer, spec api.TransferSpec) bool {
	samePaths := t.Spec.Source.Path == spec.Source.Path && t.Spec.Destination.Path == spec.Destination.Path
	return !StatusOf(t).State.Ended() && samePaths && spec.Round <= t.Spec.Round
}

// pairable returns the agent of a node, unless that is too old for a local directory or a claim.
func (c *Client) pairable(ctx context.Context, node string) (*api.MoverAgent, error) {
	cluster, err := c.sites(ctx)
	if err != nil {
		return nil, err
	}
	site, unready := cluster.Site(node)
	if unready != nil {
		return nil, unready
	}
	return site.Agent, tooOld(site.Agent).Err()
}

func tooOld(agent *api.MoverAgent) *problem.Problem {
	if agent.Can(api.CanPair) {
		return nil
	}
	return problem.New(problem.AgentTooOld, problem.Agent(agent.Name),
		"the agent on %s is too old to copy a claim or a local directory", agent.Name).
		WithRemedy("upgrade it with `mover-ctl install`")
}

// CheckDevice refuses a device of a node that is no block volume's, since no other is lent to an agent.
func (c *Client) CheckDevice(ctx context.Context, node, device string) error {
	cluster, err := facts.Storage(ctx, c.live, node)
	if err != nil {
		return missingKind(err)
	}
	if facts.Find(cluster.Nodes, node) == nil {
		return facts.NoSuchNode(node)
	}
	if cluster.HasDevice(node, device) {
		return nil
	}
	return problem.New(problem.OutsideRoots, problem.Node(node),
		"%q on %s is not the path of a block volume, and an agent reaches no other device", device, node).
		WithRemedy("make a local PersistentVolume with that path and volumeMode Block")
}

// checkEnds also fills in the nodes' addresses.
func (c *Client) checkEnds(ctx context.Context, spec *api.TransferSpec) error {
	cluster, err := c.sites(ctx)
	if err != nil {
		return err
	}
	var problems problem.List
	source, unusable := siteOf(cluster, spec.Source)
	problems.Add(unusable)
	destination, unusable := siteOf(cluster, spec.Destination)
	problems.Add(unusable)
	if len(problems) > 0 {
		return problems
	}
	spec.Source.Hosts = source.Hosts
	spec.Destination.Hosts = destination.Hosts
	answers, err := c.survey(ctx,
		questionAbout(spec.Source, spec.Form(api.Source), source, destination),
		questionAbout(spec.Destination, spec.Form(api.Destination), destination, source))
	if err != nil {
		return err
	}
	return judgeEnds(*spec, answers[0], answers[1]).Err()
}

func siteOf(cluster *facts.Cluster, e api.Endpoint) (facts.Site, *problem.Problem) {
	if e.Remote != nil {
		return facts.Site{}, nil
	}
	site, unready := cluster.Site(e.Node)
	switch {
	case unready != nil:
		return site, unready
	case e.Claim != nil && tooOld(site.Agent) != nil:
		return site, tooOld(site.Agent)
	case e.Mounted:
		return site, facts.Unreached(site.Agent, api.FormOf(e.Block), "")
	}
	return site, facts.Unreached(site.Agent, api.FormOf(e.Block), e.Path)
}

const endQuestion = "end"

func questionAbout(e api.Endpoint, form api.Form, site, peer facts.Site) api.SurveySpec {
	if e.Remote != nil {
		return api.SurveySpec{}
	}
	question := site.Survey(peer)
	question.Directories = []api.DirectoryQuestion{{Name: endQuestion, Path: e.Path, Form: form}}
	return question
}

func judgeEnds(spec api.TransferSpec, source, destination api.SurveyStatus) (problems problem.List) {
	problems.Add(facts.Unreachable(source, destination))
	from := source.Directory(endQuestion)
	if from != nil && from.Error == "" && from.Pin == "" {
		problems.Add(problem.New(problem.SourceMissing, problem.Node(spec.Source.Node),
			"there is no %s %q on %s", spec.Form(api.Source).Noun(), spec.Source.Path, spec.Source.Node).
			WithRemedy("check the path"))
	}
	problems.Add(unreadable(spec.Source, from), unreadable(spec.Destination, destination.Directory(endQuestion)))
	return problems
}

func unreadable(e api.Endpoint, seen *api.DirectoryAnswer) *problem.Problem {
	if seen == nil || seen.Error == "" {
		return nil
	}
	return problem.New(problem.DirectoryUnreadable, problem.Node(e.Node), "on %s: %s", e.Node, seen.Error)
}

func (c *Client) orderRound(ctx context.Context, name string, spec api.TransferSpec) (t *api.Transfer, err error) {
	transfers := c.Mover.Transfers
	err = retry.RetryOnConflict(busyObject, func() error {
		last, err := transfers.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			first := &api.Transfer{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
			t, err = transfers.Create(ctx, first, metav1.CreateOptions{})
			return err
		}
		if err != nil {
			return err
		}
		round := last.Spec.Round
		if !goesOn(last, spec) {
			round = max(round+1, spec.Round)
		}
		last.Spec = spec
		last.Spec.Round = round
		t, err = transfers.Update(ctx, last, metav1.UpdateOptions{})
		return err
	})
	return t, err
}

// StopTransfer has both agents let go of a transfer, if there is one.
func (c *Client) StopTransfer(ctx context.Context, name string) error {
	return retry.RetryOnConflict(busyObject, func() error {
		t, err := c.Mover.Transfers.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return client.IgnoreNotFound(err)
		}
		t.Spec.Paused = true
		_, err = c.Mover.Transfers.Update(ctx, t, metav1.UpdateOptions{})
		return err
	})
}

// PollTransfer makes the Next with which to follow a transfer.
func (c *Client) PollTransfer(t *api.Transfer) func(context.Context) (transfer.Status, error) {
	deleted := problem.New(problem.WorkDeleted, problem.Transfer(t.Name), "transfer %s was deleted", t.Name).
		WithRemedy("what has arrived stays, and --overwrite takes it over")
	next := poll(c.Mover.Transfers.Get, t, deleted)
	return func(ctx context.Context) (transfer.Status, error) {
		latest, err := next(ctx)
		if err != nil {
			return transfer.Status{}, err
		}
		return StatusOf(latest), nil
	}
}

// StatusOf sums up the two ends' reports on the round that was ordered.
func StatusOf(t *api.Transfer) transfer.Status {
	var report api.SideStatus
	if source := t.Status.Source; source.Round == t.Spec.Round {
		report = source
	}
	destination := t.Status.Destination
	decides := transfer.State(destination.State).Ended() || destination.Reason == api.ReasonNotCleared ||
		t.Spec.Source.Remote != nil
	if destination.Round == t.Spec.Round && decides {
		report = destination
	}
	status := transfer.Status{
		State:  cmp.Or(transfer.State(report.State), transfer.Connecting),
		Reason: report.Reason, Message: report.Message,
		DoneBytes: report.DoneBytes, TotalBytes: report.TotalBytes,
		Result: resultOf(report.Result),
	}
	if t.Spec.Paused && !status.State.Ended() {
		status.State = transfer.Cancelled
		status.Reason = string(transfer.Cancelled)
		status.Message = "the transfer was cancelled"
	}
	if refusals := t.Refusals(); len(refusals) > 0 && status.Result == nil {
		status.State = transfer.Failed
		status.Reason = string(refusals.Reason())
		status.Message = refusals.Error()
	}
	return status
}

func resultOf(r *api.PassResult) *transfer.Result {
	if r == nil {
		return nil
	}
	result := &transfer.Result{
		Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes, Digest: r.Digest, Duration: r.Duration.Duration,
		Traffic:       transfer.Traffic{SentBytes: r.SentBytes, ContentBytes: r.ContentBytes, Resumes: r.Resumes},
		TrustedXattrs: r.TrustedXattrs, DifferenceCount: r.DifferenceCount, Raw: r.Raw,
	}
	for _, d := range r.Differences {
		result.Differences = append(result.Differences, transfer.Difference(d))
	}
	return result
}
