package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

var (
	guardInfo    = prometheus.NewDesc("mover_guard_info", "Always 1.", []string{"guarded_node", "phase"}, nil)
	guardUnready = prometheus.NewDesc("mover_guard_unready_seconds",
		"How long something that a drain of the node needs has been missing.", []string{"guarded_node", "reason"}, nil)
	guardBlocked = prometheus.NewDesc("mover_guard_blocked_seconds",
		"How long a guard has held its node with the data not getting on.", []string{"guarded_node", "reason"}, nil)
	keptInfo = prometheus.NewDesc("mover_kept_directory_info", "Always 1.",
		[]string{"kept_directory", "home_node", "phase"}, nil)
	keptBlocked = prometheus.NewDesc("mover_kept_directory_blocked_seconds",
		"How long a kept directory has not got on.", []string{"kept_directory", "reason"}, nil)
)

func (c collector) collectGuards(ctx context.Context, metrics chan<- prometheus.Metric) {
	// lasting is the age of a condition, while it has a status.
	lasting := func(desc *prometheus.Desc, name string, c *metav1.Condition, status metav1.ConditionStatus) {
		if c != nil && c.Status == status {
			age := time.Since(c.LastTransitionTime.Time).Seconds()
			metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, age, name, c.Reason)
		}
	}
	var guards api.NodeGuardList
	if err := c.cached.List(ctx, &guards, client.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(guardInfo, err)
	}
	for _, g := range guards.Items {
		conditions := g.Status.Conditions
		metrics <- prometheus.MustNewConstMetric(guardInfo, prometheus.GaugeValue, 1, g.Name, string(g.Status.Phase))
		lasting(guardBlocked, g.Name, meta.FindStatusCondition(conditions, api.ConditionBlocked), metav1.ConditionTrue)
		if g.Status.Phase != api.GuardAbsent {
			ready := meta.FindStatusCondition(conditions, api.ConditionReady)
			lasting(guardUnready, g.Name, ready, metav1.ConditionFalse)
		}
	}
	var kept api.KeptDirectoryList
	if err := c.cached.List(ctx, &kept, client.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(keptInfo, err)
	}
	for _, k := range kept.Items {
		blocked := meta.FindStatusCondition(k.Status.Conditions, api.ConditionBlocked)
		metrics <- prometheus.MustNewConstMetric(keptInfo, prometheus.GaugeValue, 1,
			k.Name, k.Spec.Node, string(k.Status.Phase))
		lasting(keptBlocked, k.Name, blocked, metav1.ConditionTrue)
	}
}
