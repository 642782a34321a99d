package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/version"
)

const scrapeLimit = 5 * time.Second

// moveMetric is one figure of every move.
type moveMetric struct {
	*prometheus.Desc
	kind  prometheus.ValueType
	value func(*api.VolumeMove) float64
}

func ofMoves(name, help string, kind prometheus.ValueType, value func(*api.VolumeMove) float64) moveMetric {
	return moveMetric{prometheus.NewDesc("mover_move_"+name, help, []string{"move"}, nil), kind, value}
}

var (
	ownInfo  = prometheus.NewDesc("mover_controller_info", "Always 1.", []string{"version"}, nil)
	moveInfo = prometheus.NewDesc("mover_move_info", "Always 1.",
		[]string{"move", "claim_namespace", "source_node", "target_node", "phase"}, nil)
	moveWait = prometheus.NewDesc("mover_move_wait_seconds", "How long the move has waited for what it waits for now.",
		[]string{"move", "reason"}, nil)
	drainInfo   = prometheus.NewDesc("mover_drain_info", "Always 1.", []string{"drained_node", "phase"}, nil)
	drainClaims = prometheus.NewDesc("mover_drain_claims", "The claims of a drain, by how far they have come.",
		[]string{"drained_node", "state"}, nil)
	setInfo   = prometheus.NewDesc("mover_set_info", "Always 1.", []string{"move_set", "phase"}, nil)
	setClaims = prometheus.NewDesc("mover_set_claims", "The claims of a MoveSet, by how far they have come.",
		[]string{"move_set", "state"}, nil)

	moveMetrics = []moveMetric{
		ofMoves("paused", "1 while the move is paused.", prometheus.GaugeValue, func(m *api.VolumeMove) float64 {
			if meta.IsStatusConditionTrue(m.Status.Conditions, api.ConditionPaused) {
				return 1
			}
			return 0
		}),
		ofMoves("pass_bytes", "Bytes that the current pass has to deal with.", prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 { return float64(m.Status.Progress.TotalBytes) }),
		ofMoves("pass_done_bytes", "Bytes that the current pass has dealt with.", prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 { return float64(m.Status.Progress.DoneBytes) }),
		ofMoves("sent_bytes_total", "Bytes sent, compressed, over all passes.", prometheus.CounterValue,
			func(m *api.VolumeMove) float64 { return float64(m.Status.Progress.SentBytes) }),
		ofMoves("resumes_total", "Faults that the copy has resumed from.", prometheus.CounterValue,
			func(m *api.VolumeMove) float64 { return float64(m.Status.Progress.Resumes) }),
		ofMoves("fenced_seconds", "How long the cutover that is under way has had the workload down.",
			prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 {
				if m.KeepsWorkloadDown() {
					return time.Since(m.Status.Fence.StartedAt.Time).Seconds()
				}
				return 0
			}),
		ofMoves("downtime_seconds", "The downtime of a move that has succeeded.", prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 {
				if m.Status.Downtime == nil {
					return 0
				}
				return m.Status.Downtime.Seconds()
			}),
		ofMoves("workload_down", "1 while a move has succeeded, but its pods have yet to be ready.",
			prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 {
				if m.WorkloadDown() && (m.KeepsOldCopy() || m.Clones()) {
					return 1
				}
				return 0
			}),
		ofMoves("audit_failed", "1 while the old copy has writes that the new volume lacks.", prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 {
				if m.FailedAudit() {
					return 1
				}
				return 0
			}),
		ofMoves("old_copy_bytes", "The size of the old copy that a cleanup would delete.", prometheus.GaugeValue,
			func(m *api.VolumeMove) float64 { return float64(m.OldCopyBytes()) }),
	}
)

// collector reads the journals. Every replica has one, so that a fence shows when no replica leads.
type collector struct{ cached client.Reader }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		ownInfo, moveInfo, moveWait, drainInfo, drainClaims, setInfo, setClaims,
		guardInfo, guardUnready, guardBlocked, keptInfo, keptBlocked,
	} {
		descriptions <- description
	}
	for _, metric := range moveMetrics {
		descriptions <- metric.Desc
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeLimit)
	defer cancel()
	metrics <- prometheus.MustNewConstMetric(ownInfo, prometheus.GaugeValue, 1, version.String())
	var moves api.VolumeMoveList
	if err := c.cached.List(ctx, &moves, client.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(moveInfo, err)
	}
	for i := range moves.Items {
		m := &moves.Items[i]
		metrics <- prometheus.MustNewConstMetric(moveInfo, prometheus.GaugeValue, 1,
			m.Name, m.Spec.Namespace, m.Status.SourceNode, m.Spec.TargetNode, string(m.Status.Phase))
		for _, metric := range moveMetrics {
			metrics <- prometheus.MustNewConstMetric(metric.Desc, metric.kind, metric.value(m), m.Name)
		}
		if since := m.AwaitedSince(); since != nil {
			metrics <- prometheus.MustNewConstMetric(moveWait, prometheus.GaugeValue, time.Since(since.Time).Seconds(),
				m.Name, string(m.Awaited().Reason()))
		}
	}
	var drains api.NodeDrainList
	if err := c.cached.List(ctx, &drains, client.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(drainInfo, err)
	}
	for i := range drains.Items {
		d := &drains.Items[i]
		collectSequence(metrics, drainInfo, drainClaims, d.Name, &d.Status.Standing)
	}
	var sets api.MoveSetList
	if err := c.cached.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(setInfo, err)
	}
	for i := range sets.Items {
		set := &sets.Items[i]
		collectSequence(metrics, setInfo, setClaims, set.Name, &set.Status.Standing)
	}
	c.collectGuards(ctx, metrics)
}

func collectSequence(metrics chan<- prometheus.Metric, info, claims *prometheus.Desc, name string, s *api.Standing) {
	metrics <- prometheus.MustNewConstMetric(info, prometheus.GaugeValue, 1, name, string(s.Phase))
	counts := map[api.GroupState]int{}
	for _, g := range s.Groups {
		counts[g.State] += len(g.Claims)
	}
	for state, count := range counts {
		metrics <- prometheus.MustNewConstMetric(claims, prometheus.GaugeValue, float64(count), name, string(state))
	}
}
