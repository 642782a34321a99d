//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// mostDevices bounds a subject's, since loop devices are few.
const mostDevices = 12

// offerDevice makes a blank one, with a volume of the subject's own class.
func (s *subject) offerDevice(t *testing.T, node, spec string) {
	s.devices++
	name := fmt.Sprint(s.namespace, "-", s.devices)
	home.attachLoop(t, node, name, "32M").offer(name, s.namespace, "32Mi", spec)
}

// keepSpares gives a subject with static devices one to go to on each node.
func (s *subject) keepSpares(t *testing.T) {
	if !s.layout.block || s.layout.class != "" {
		return
	}
	volumes := readSnapshot(t).volumes
	for _, node := range hosts.Nodes() {
		isSpare := func(pv corev1.PersistentVolume) bool {
			return pv.Spec.StorageClassName == s.namespace && pv.Spec.ClaimRef == nil && nodeOfVolume(&pv) == node
		}
		if !slices.ContainsFunc(volumes, isSpare) {
			s.offerDevice(t, node, "")
		}
	}
}
