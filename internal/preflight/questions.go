package preflight

import (
	"crypto/sha256"
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
)

// WithoutPings is the same plan, whose Questions do not have the agents ping each other.
func (p Plan) WithoutPings() Plan {
	p.noPings = true
	return p
}

// Questions are the surveys that CheckAnswers needs. The agents ping each other if the sites have Agents.
func (p Plan) Questions() (source, target api.SurveySpec) {
	source = p.survey(p.Source, p.Target)
	target = p.survey(p.Target, p.Source)
	for i := range p.Volumes {
		v := &p.Volumes[i]
		if v.From != "" {
			question := api.DirectoryQuestion{Name: v.Claim, Path: v.From, Form: v.Form(), Measure: true}
			question.Beyond = v.OldCopyBytes
			source.Directories = append(source.Directories, question)
		}
		if v.To != "" {
			question := api.DirectoryQuestion{Name: v.Claim, Path: v.To, Form: v.Form(), Exclusive: v.Block}
			question.Measure = v.Origin == api.OriginOldCopy
			target.Directories = append(target.Directories, question)
		}
		if p.targetMaySeeSource(v) {
			question := api.DirectoryQuestion{Name: sourceQuestion(v), Path: v.SourcePath}
			target.Directories = append(target.Directories, question)
		}
	}
	source.Others = p.others(source)
	target.Others = p.others(target)
	return source, target
}

func (p Plan) survey(site, peer facts.Site) api.SurveySpec {
	if p.noPings {
		return api.SurveySpec{Node: site.Node}
	}
	return site.Survey(peer)
}

// others is worked out here, and not by Check, since a drain checks many plans that it never asks about.
func (p Plan) others(spec api.SurveySpec) []string {
	if len(spec.Directories) == 0 {
		return nil
	}
	return gate.Others(p.cluster(), spec.Node)
}

func (p Plan) targetMaySeeSource(v *Volume) bool {
	if v.Block || v.From == "" || v.SourcePath == "" || p.Source.Node == p.Target.Node || p.users.Move.Paired() {
		return false
	}
	agent := p.agentOn(p.Target.Node)
	return agent != nil && facts.OutOfReach(agent, v.SourcePath) == nil
}

// sourceQuestion names the question to the target about a source's path. No claim's name has a slash.
func sourceQuestion(v *Volume) string {
	return fmt.Sprintf("source/%.12x", sha256.Sum256([]byte(v.Claim)))
}

// agentOn is what a node's agent last said of itself, even if it is not ready now, or nil.
func (p Plan) agentOn(node string) *api.MoverAgent { return facts.Find(p.cluster().Agents, node) }

// cluster is empty for a plan that Check did not fill in.
func (p Plan) cluster() *facts.Cluster {
	if p.users.Cluster == nil {
		return &facts.Cluster{}
	}
	return p.users.Cluster
}
