// Package doctor turns what is known of an installation into findings. It is pure.
package doctor

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// Level is how much a finding matters.
type Level string

// The levels. A Problem stops some move from working.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is the outcome of one check. Only one that is OK has no Fix.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Reason and Object are unset for one that is OK.
	Reason problem.Reason `json:"reason,omitempty"`
	Object problem.Object `json:"object,omitzero"`
	// RoundTripSeconds is set by the check udp.
	RoundTripSeconds float64 `json:"roundTripSeconds,omitempty"`
}

// Facts is what the checks look at.
type Facts struct {
	// Cluster is from all namespaces.
	*facts.Cluster
	// Version is that of this program.
	Version string
	// Only names the nodes to look at. If it is empty, all are.
	Only []string
	// Namespace, if set, is the only one whose claims are looked at.
	Namespace string
	Drains    []api.NodeDrain
	Sets      []api.MoveSet
	Guards    []api.NodeGuard
	Pings     []Ping
	Now       time.Time
}

// Examine runs every check.
func Examine(f Facts) []Finding {
	findings := append([]Finding{f.checkController()}, f.checkFences()...)
	findings = append(findings, f.checkWaits()...)
	for _, name := range f.nodeNames() {
		findings = append(findings, f.checkGuard(name)...)
		site, unready := f.Site(name)
		if unready != nil {
			findings = append(findings, findingOf(Problem, "agent", name, unready))
			continue
		}
		agent := site.Agent
		findings = append(findings, f.checkVersion(agent))
		findings = slices.Concat(findings, checkCapabilities(agent), f.checkRoots(agent), checkSpace(agent),
			f.checkMachine(agent))
	}
	return slices.Concat(findings, f.checkBuffers(), f.checkPaths())
}

func findingOf(level Level, check, subject string, p *problem.Problem) Finding {
	return Finding{
		Level: level, Check: check, Subject: subject,
		Message: p.Detail, Fix: p.Remedy, Reason: p.Reason, Object: p.Object,
	}
}

func passed(check, subject, message string) Finding {
	return Finding{Level: OK, Check: check, Subject: subject, Message: message}
}

func (f Facts) covers(namespace string) bool { return f.Namespace == "" || f.Namespace == namespace }

func (f Facts) nodeNames() (names []string) {
	if len(f.Only) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(f.Only)))
	}
	for _, node := range f.Nodes {
		if node.Labels[corev1.LabelOSStable] == "linux" {
			names = append(names, node.Name)
		}
	}
	return names
}

func (f Facts) checkController() Finding {
	const check = "controller"
	var ready int64
	mixed := false
	for _, pod := range facts.InNamespace(f.Pods, api.Namespace) {
		if pod.Labels[api.NameLabel] == api.ControllerName && facts.PodReady(&pod) != nil {
			ready++
			mixed = mixed || f.anAgentLacks(pod.Spec.Containers[0].Image)
		}
	}
	state := text.Count(ready, "replica") + " ready"
	if mixed {
		state += ", with another image than the agents"
	}
	look := "see `kubectl -n " + api.Namespace + " describe pods mover-controller`"
	switch {
	case ready == 0:
		return findingOf(Problem, check, check,
			&problem.Problem{Reason: problem.ControllerNotReady, Detail: state, Remedy: look})
	case ready == 1 && len(f.Nodes) > 1:
		state += ", so a fence could outlast the loss of its node"
		return findingOf(Warning, check, check,
			&problem.Problem{Reason: problem.SingleController, Detail: state, Remedy: look})
	case mixed:
		return findingOf(Warning, check, check,
			&problem.Problem{Reason: problem.MixedReleases, Detail: state, Remedy: "run `mover-ctl install`"})
	}
	return passed(check, check, state)
}

func (f Facts) anAgentLacks(image string) bool {
	return slices.ContainsFunc(f.AgentPods, func(agent corev1.Pod) bool {
		return facts.PodReady(&agent) != nil && agent.Spec.Containers[0].Image != image
	})
}

func (f Facts) checkFences() (findings []Finding) {
	for _, claim := range f.Fenced() {
		moving := slices.ContainsFunc(f.Moves, func(move api.VolumeMove) bool {
			return move.Spec.Namespace == claim.Namespace && move.Journal(claim.Name) != nil &&
				!move.Status.Phase.Ended()
		})
		if moving || !f.covers(claim.Namespace) {
			continue
		}
		abandoned := problem.New(problem.FenceAbandoned, problem.Claim(claim.Namespace, claim.Name),
			"the claim is fenced, by a move that is gone").
			WithRemedy(`follow "Lifting a fence by hand" in the manual's Guarantees`)
		findings = append(findings, findingOf(Problem, "fence", claim.Namespace+"/"+claim.Name, abandoned))
	}
	return findings
}
