package preflight

import (
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/preflight/room"
	"volume-mover/internal/preflight/volumes"
	"volume-mover/internal/problem"
)

const mountIt = "if its disk is unmounted, mount it"

// answers is what the two agents have seen of a plan.
type answers struct {
	findings.Findings
	plan           Plan
	spec           api.VolumeMoveSpec
	source, target api.SurveyStatus
}

// CheckAnswers checks a plan against what the agents see.
func (p Plan) CheckAnswers(
	spec api.VolumeMoveSpec, source, target api.SurveyStatus,
) (problems problem.List, warnings []string) {
	if p.users.Move == nil { // Check did not fill it in
		p.users = volumes.Users{Cluster: p.cluster(), Move: &api.VolumeMove{Spec: spec}, SourceNode: p.Source.Node}
	}
	a := &answers{plan: p, spec: spec, source: source, target: target}
	switch move := p.users.Move; {
	case spec.DiscardNewWrites:
		a.checkOldCopies()
	case move.Sends():
		a.checkDepartures()
	case move.Receives():
		a.checkArrivals()
	default:
		a.checkCopies()
	}
	return a.Problems, a.Warnings
}

func (a *answers) checkCopies() {
	a.Refuse(facts.Unreachable(a.source, a.target))
	a.warnOfOldAgent()
	var demands room.Demands
	for i := range a.plan.Volumes {
		v := &a.plan.Volumes[i]
		if nothing := a.nothingToMove(v); nothing != nil {
			a.Refuse(nothing)
			continue
		}
		a.checkData(v)
		a.checkSurroundings(v)
		place := a.target.Directory(v.Claim)
		if place == nil {
			continue
		}
		if !v.Guessed() {
			a.checkDestination(v, place)
		}
		data := v.Data(a.source)
		a.checkFit(v, data, place)
		if data == nil || place.Error != "" || v.Block {
			continue
		}
		if data.Mount && place.Disk.Kubelet && !data.Disk.Kubelet {
			a.Warn("claim %s has a disk of its own, and would share the kubelet's on %s", v.Claim, a.plan.Target.Node)
		}
		demands.Add(v.Claim, a.checkLayout(v, data, place), asStored(place, place), v.Guessed())
	}
	demands.Check(&a.Findings, a.plan.Target.Node, a.spec.KeepFree)
}

func (a *answers) claim(v *Volume) problem.Object { return problem.Claim(a.spec.Namespace, v.Claim) }

func (a *answers) warnOfOldAgent() {
	agent := a.plan.agentOn(a.plan.Source.Node)
	if agent != nil && !agent.Can(api.CanLocate) {
		a.Warn("the agent on %s is of an earlier release, so mounts and aliases there could not be checked", agent.Name)
	}
}

// nothingToMove is the problem if only the node is to change, and the target sees the same data at the same path.
func (a *answers) nothingToMove(v *Volume) *problem.Problem {
	changesStorage := a.spec.Reverts != "" || v.Reason == "" && a.spec.To != api.Storage{}
	data := v.Data(a.source)
	there := a.target.Directory(sourceQuestion(v))
	if changesStorage || data == nil || there == nil || there.Error != "" || there.Pin == "" || !data.Overlaps(there) {
		return nil
	}
	nothing := problem.New(problem.NothingToMove, a.claim(v),
		"claim %s has its data in %q, on a filesystem that %s shares, so there is nothing to move",
		v.Claim, v.SourcePath, a.plan.Target.Node)
	const orCopy = "or give --to-path or --storage-class for a copy elsewhere"
	if v.PV != nil && !facts.HasAffinity(v.PV) {
		return nothing.WithRemedy("just reschedule its pod, %s", orCopy)
	}
	return nothing.WithRemedy("make volume %s again with a node affinity that includes %s, %s",
		v.Volume, a.plan.Target.Node, orCopy)
}

func (a *answers) checkData(v *Volume) {
	if v.Block {
		a.checkSourceDevice(v)
		return
	}
	data := v.Data(a.source)
	answer := a.source.Directory(v.Claim)
	node := a.plan.Source.Node
	switch {
	case data == nil && v.SourceMount != "":
		a.Warn("no pod has claim %s mounted, so its size is not known, and it is copied only at the cutover", v.Claim)
	case answer == nil:
	case answer.Error != "":
		a.Refuse(problem.New(problem.SourceUnreadable, a.claim(v),
			"the data of claim %s on %s cannot be read: %s", v.Claim, node, answer.Error).
			WithRemedy("only a directory can be moved"))
	case data == nil:
		a.Refuse(problem.New(problem.SourceMissing, a.claim(v),
			"claim %s has no directory %q on %s", v.Claim, v.From, node).WithRemedy(mountIt))
	case data.Empty:
		a.Warn("claim %s is empty on %s", v.Claim, node)
	default:
		a.Refuse(room.Oversized(v.VolumePlan, a.spec, asStored(data, a.target.Directory(v.Claim)).Bytes))
	}
}

// checkSurroundings looks at what is mounted in the source, and at the other ways into it.
func (a *answers) checkSurroundings(v *Volume) {
	data := v.Data(a.source)
	if data == nil {
		return
	}
	a.Refuse(gate.MountInside(gate.Place{Node: a.plan.Source.Node, Dir: v.From}, data))
	if !v.Leaves() {
		return
	}
	a.RefuseAll(a.plan.users.OfSourceByAlias(v, data.Aliases))
	if len(data.MountedAt) > 0 && v.SourcePath != "" {
		a.Warn("data of claim %s is also mounted at %s on %s, which will still show the old copy",
			v.Claim, strings.Join(data.MountedAt, " and "), a.plan.Source.Node)
	}
}

// checkDestination takes one that is no guess.
func (a *answers) checkDestination(v *Volume, place *api.DirectoryAnswer) {
	node := a.plan.Target.Node
	if place.Error != "" {
		a.Refuse(problem.New(problem.DestinationUnreadable, a.claim(v),
			"the new place of claim %s on %s cannot be used: %s", v.Claim, node, place.Error).
			WithRemedy("choose another"))
		return
	}
	if overlapped := a.sourceAt(place); overlapped != nil {
		a.Refuse(problem.New(problem.DestinationIsSource, a.claim(v),
			"the destination %q on %s overlaps the data of claim %s, which would be copied onto itself",
			v.To, node, overlapped.Claim).WithRemedy("give another --to-path"))
		return
	}
	if v.Provisions() { // nobody knew this place when the move was first checked
		a.RefuseAll(a.plan.users.OfDestination(v))
	}
	a.RefuseAll(a.plan.users.OfDestinationByAlias(v, place.Aliases))
	a.Refuse(gate.MountInside(gate.Place{Node: node, Dir: v.To}, place))
	switch {
	case v.Block:
		a.checkNewDevice(v, place)
	case v.OldPin != "" && place.Pin != v.OldPin:
		a.Refuse(a.oldCopyReplaced(v))
	case !place.Empty && v.Origin != api.OriginOldCopy:
		a.Refuse(problem.New(problem.DestinationNotEmpty, a.claim(v),
			"the destination %q on %s holds other data", v.To, node).
			WithRemedy("move that data away, or choose another place"))
	}
}

// sourceAt returns a volume of the move whose data the agents see at, above or below a place, or nil.
func (a *answers) sourceAt(place *api.DirectoryAnswer) *Volume {
	for i := range a.plan.Volumes {
		v := &a.plan.Volumes[i]
		if data := v.Data(a.source); data != nil && data.Overlaps(place) {
			return v
		}
	}
	return nil
}

func (a *answers) oldCopyReplaced(v *Volume) *problem.Problem {
	return problem.New(problem.OldCopyMissing, problem.Volume(v.NewVolume),
		"the old copy of claim %s is not at %q on %s any more", v.Claim, v.To, a.plan.Target.Node).
		WithRemedy("%s, and if it is gone for good, run `mover-ctl transfer cleanup`", mountIt)
}
