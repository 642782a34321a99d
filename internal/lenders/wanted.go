package lenders

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

// device is one that an agent needs.
type device struct{ node, path string }

func (d device) name() string { return api.LoanName(d.node, d.path) }

func neededBySurvey(survey *api.Survey) (devices []device) {
	for _, question := range survey.Spec.Directories {
		if question.Form == api.FormDevice && !survey.Status.Answered {
			devices = append(devices, device{survey.Spec.Node, question.Path})
		}
	}
	return devices
}

func neededByTransfer(t *api.Transfer) (devices []device) {
	if t.NeedsClearance() && !t.Cleared() { // until then, its ends are only what a user says
		return nil
	}
	ends := t.BusyEnds()
	if t.Spec.AuditSource && !t.Status.Source.Audit.Made() {
		ends = append(ends, t.Spec.Source)
	}
	for _, end := range ends {
		if end.Block && end.Remote == nil {
			devices = append(devices, device{end.Node, end.Path})
		}
	}
	return devices
}

// isVolume reports whether a device is that of a block volume of its node. No other is
// lent, so that the right to give an agent orders does not reach the node's own disks.
func (d device) isVolume(c *facts.Cluster) bool {
	agent := facts.Find(c.Agents, d.node)
	if facts.Find(c.Nodes, d.node) == nil || agent == nil || agent.Status.KubeletDevices == "" {
		return false
	}
	return c.HasDevice(d.node, d.path) || d.isMapping(c, agent)
}

// isMapping reports whether a device is where the kubelet has mapped a volume, for a pod that does not lend it itself.
func (d device) isMapping(c *facts.Cluster, agent *api.MoverAgent) bool {
	pod := d.mapper(c)
	if pod == nil || objects.Lends(pod) {
		return false
	}
	return slices.ContainsFunc(c.Volumes, func(pv corev1.PersistentVolume) bool {
		return facts.Block(&pv) && pv.Spec.CSI != nil && facts.MountPath(agent, pod, facts.Mount(&pv)) == d.path
	})
}

// mapper is the pod that a path is named after, unless that is on its way out.
func (d device) mapper(c *facts.Cluster) *corev1.Pod {
	for i := range c.Neighbours {
		pod := &c.Neighbours[i]
		if string(pod.UID) == path.Base(d.path) && pod.DeletionTimestamp == nil && !facts.Finished(pod) {
			return pod
		}
	}
	return nil
}
