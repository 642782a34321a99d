package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
)

// Plan is what a move would do. --dry-run prints it with -o.
type Plan struct {
	Namespace  string          `json:"namespace"`
	SourceNode string          `json:"sourceNode,omitempty"`
	TargetNode string          `json:"targetNode"`
	Volumes    []PlannedVolume `json:"volumes"`
	Pods       []string        `json:"pods"`
	Warnings   []string        `json:"warnings"`
	Repins     []api.Repin     `json:"repins,omitempty"`
	// Problems has a sentence for each of the Refusals, and Reason is that of the first.
	Problems []string       `json:"problems"`
	Refusals problem.List   `json:"refusals"`
	Reason   problem.Reason `json:"reason,omitempty"`
	Pair     *Pair          `json:"pair,omitempty"`
	Places   Places         `json:"-"`
	// Sizes are for the plan of a sender's partner.
	Sizes []api.Size `json:"-"`
}

// Refuse adds to the Refusals.
func (p *Plan) Refuse(problems ...problem.Problem) {
	p.Refusals = append(p.Refusals, problems...)
	p.Problems = p.Refusals.Messages()
	p.Reason = p.Refusals.Reason()
}

// PlannedVolume is the part of a Plan for one claim.
type PlannedVolume struct {
	api.VolumePlan
	// These are unset where they cannot be known yet.
	Files     *int64 `json:"files,omitempty"`
	Bytes     *int64 `json:"bytes,omitempty"`
	FreeBytes *int64 `json:"freeBytes,omitempty"`
	// Arrival is the plan for the claim that gets the data, if that is another.
	Arrival *PlannedVolume `json:"arrival,omitempty"`
}

// Plan runs preflight, with what the agents and a rehearsal can add. An error is no refusal, but a failure to find out.
func (c *Client) Plan(ctx context.Context, move *api.VolumeMove) (Plan, error) {
	return c.plan(ctx, move, c.rehearseWithImages)
}

// PlanToStart is Plan, but leaves the images for the controller to pull.
func (c *Client) PlanToStart(ctx context.Context, move *api.VolumeMove) (Plan, error) {
	return c.plan(ctx, move, c.rehearse)
}

func (c *Client) plan(ctx context.Context, move *api.VolumeMove, rehearse rehearser) (Plan, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return Plan{}, err
	}
	plan, err := preflight.Run(ctx, c.live, move)
	refusals, refused := errors.AsType[problem.List](err)
	if err != nil && !refused {
		return Plan{}, missingKind(err)
	}
	rehearsed, err := rehearse(ctx, move, plan)
	if err != nil {
		return Plan{}, err
	}
	result := Plan{
		Namespace: move.Spec.Namespace, SourceNode: plan.Source.Node, TargetNode: move.Spec.TargetNode,
		Volumes: []PlannedVolume{}, Pods: []string{},
		Warnings: append([]string{}, plan.Warnings...),
		Refusals: problem.List{},
		Repins:   plan.Repins,
	}
	result.Warnings = append(result.Warnings, rehearsed.Warnings...)
	result.Refuse(refusals...)
	result.Refuse(rehearsed.Problems...)
	answers := make([]api.SurveyStatus, 2)
	if plan.Target.Agent != nil && (plan.Source.Agent != nil || move.Spec.DiscardNewWrites) {
		source, target := plan.Questions()
		answers, err = c.survey(ctx, source, target)
		if err != nil {
			return Plan{}, err
		}
		problems, warnings := plan.CheckAnswers(move.Spec, answers[0], answers[1])
		result.Refuse(problems...)
		result.Sizes = plan.Sizes(answers[0])
		result.Warnings = append(result.Warnings, warnings...)
	}
	for _, v := range plan.Volumes {
		planned := measured(v.VolumePlan, v.Data(answers[0]), answers[1].Directory(v.Claim))
		result.Volumes = append(result.Volumes, planned)
	}
	for _, pod := range plan.Pods {
		if facts.JobOf(&pod) == "" {
			result.Pods = append(result.Pods, pod.Name)
		}
	}
	return result, nil
}

// NameOverwritten has a move's spec name the devices that it would go to now, but for new ones and old copies.
func (c *Client) NameOverwritten(ctx context.Context, move *api.VolumeMove) error {
	move.Spec.Overwrite = nil
	plan, err := preflight.Run(ctx, c.live, move)
	if err != nil && len(problem.In(err)) == 0 {
		return missingKind(err)
	}
	for _, v := range plan.Volumes {
		if name := cmp.Or(v.NewVolume, v.TargetPath); name != "" && v.Block && !v.MayHoldData() {
			move.Spec.Overwrite = append(move.Spec.Overwrite, name)
		}
	}
	isBlock := func(v preflight.Volume) bool { return v.Block }
	if len(plan.Volumes) > 0 && !slices.ContainsFunc(plan.Volumes, isBlock) {
		return exit.Usage("--overwrite is for block claims; a move never writes over the files of a directory")
	}
	return nil
}

func measured(plan api.VolumePlan, source, target *api.DirectoryAnswer) PlannedVolume {
	v := PlannedVolume{VolumePlan: plan}
	if source != nil {
		v.Files = &source.Files
		v.Bytes = &source.Bytes
	}
	if target != nil && target.Error == "" && !plan.Block {
		v.FreeBytes = &target.Disk.FreeBytes
	}
	return v
}
