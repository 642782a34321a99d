package preflight

import (
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/room"
	"volume-mover/internal/problem"
)

// checkPair is what either half of a pair needs beyond any other move.
func (c *checker) checkPair() {
	for i := range c.cluster.Moves {
		if other := &c.cluster.Moves[i]; c.move.Impersonates(other) && len(c.move.Status.Volumes) == 0 {
			c.Refuse(problem.New(problem.PairInvalid, problem.Move(other.Name),
				"move %s has the same partner.id", other.Name).WithRemedy("start the move with mover-ctl"))
		}
	}
	for _, site := range []facts.Site{c.plan.Source, c.plan.Target} {
		if site.Agent != nil && !site.Agent.Can(api.CanPair) {
			c.Refuse(problem.New(problem.AgentTooOld, problem.Agent(site.Node),
				"the agent on %s is too old for a move to another name, namespace or cluster", site.Node).
				WithRemedy("upgrade it with `mover-ctl install`"))
		}
	}
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; c.move.StopsNothing() && v.PV != nil && v.From == "" && len(c.Problems) == 0 {
			c.Refuse(v.Refusal(problem.ClaimNotMounted, "can be read live only while a pod has it mounted").
				WithRemedy("leave out --live, which has nothing to stop"))
		}
	}
	c.plan.noPings = true // the agents that have to reach each other are of different halves
}

// Sizes are what a sender tells its receiver of the data.
func (p Plan) Sizes(source api.SurveyStatus) (sizes []api.Size) {
	move := p.users.Move
	for i := range p.Volumes {
		v := &p.Volumes[i]
		data := v.Data(source)
		if data == nil || !move.Sends() {
			continue
		}
		size := api.Size{
			Claim: move.Spec.Partner.Claim(v.Claim).There,
			Bytes: data.Bytes, SharedBytes: data.SharedBytes, Inodes: data.Inodes,
		}
		if data.Device != nil {
			size.SectorBytes = data.Device.SectorBytes
			size.UsedBeyond = data.Device.UsedBeyond
		}
		sizes = append(sizes, size)
	}
	return sizes
}

// checkDepartures is checkCopies, for a sender.
func (a *answers) checkDepartures() {
	for i := range a.plan.Volumes {
		v := &a.plan.Volumes[i]
		a.checkData(v)
		a.checkSurroundings(v)
	}
	a.checkOldCopies()
}

// checkArrivals is checkCopies, for a receiver.
func (a *answers) checkArrivals() {
	sizes := a.plan.users.Move.Status.Talk.Heard.Sizes
	var demands room.Demands
	for i := range a.plan.Volumes {
		v := &a.plan.Volumes[i]
		a.checkSurroundings(v)
		place := a.target.Directory(v.Claim)
		if place != nil && !v.Guessed() {
			a.checkDestination(v, place)
		}
		measured := slices.IndexFunc(sizes, func(size api.Size) bool { return size.Claim == v.Claim })
		if measured < 0 {
			continue
		}
		size := sizes[measured]
		told := &api.DirectoryAnswer{Bytes: size.Bytes, SharedBytes: size.SharedBytes, Inodes: size.Inodes}
		if v.Block {
			told.Device = &api.Device{SectorBytes: size.SectorBytes, UsedBeyond: size.UsedBeyond}
			a.checkFit(v, told, place)
			continue
		}
		data := asStored(told, place)
		a.Refuse(room.Oversized(v.VolumePlan, a.spec, data.Bytes))
		if place != nil && place.Error == "" {
			demands.Add(v.Claim, data, asStored(place, place), v.Guessed())
		}
	}
	demands.Check(&a.Findings, a.plan.Target.Node, a.spec.KeepFree)
}
