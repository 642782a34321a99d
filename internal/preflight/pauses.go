package preflight

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/pause"
	"volume-mover/internal/problem"
	"volume-mover/internal/repin"
)

// planPauses finds the other controllers that would act against the cutover.
func (c *checker) planPauses() {
	for i := range c.plan.Volumes {
		v := &c.plan.Volumes[i]
		if v.PV == nil || v.PVC == nil || !v.Held() || c.move.StopsNothing() {
			continue
		}
		c.addPause(pause.ForOperator(v.PVC))
		c.addPause(pause.ForFlux(c.move, problem.Volume(v.PV.Name), v.PV))
		if v.ChangesClaim() {
			c.addPause(pause.ForFlux(c.move, problem.Claim(v.PVC.Namespace, v.Claim), v.PVC))
		}
	}
	for _, change := range c.plan.Repins {
		c.addPause(pause.ForFlux(c.move, change.Object, c.workload(change.Object)))
	}
}

func (c *checker) addPause(p *api.Pause) {
	if p == nil || slices.Contains(c.plan.Pauses, *p) {
		return
	}
	c.plan.Pauses = append(c.plan.Pauses, *p)
	if p.Lasts {
		c.Warn("%s is paused for %s %s from the cutover, until you have changed its manifest",
			p.Controller, p.Object.Kind, p.Object.Name)
	}
}

// workload takes one that the cluster has.
func (c *checker) workload(object problem.Object) metav1.Object {
	switch object.Kind {
	case repin.Deployment:
		return facts.Find(facts.InNamespace(c.cluster.Deployments, object.Namespace), object.Name)
	case repin.StatefulSet:
		return facts.Find(facts.InNamespace(c.cluster.StatefulSets, object.Namespace), object.Name)
	}
	return facts.Find(facts.InNamespace(c.cluster.CronJobs, object.Namespace), object.Name)
}
