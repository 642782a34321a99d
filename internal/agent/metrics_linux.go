package agent

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"volume-mover/internal/version"
	"volume-mover/transfer"
)

// The port is open to the node's network, so no metric names a claim.
var (
	infoMetric      = prometheus.NewDesc("mover_agent_info", "Always 1.", []string{"version"}, nil)
	transfersMetric = prometheus.NewDesc("mover_agent_transfers", "Transfers that the agent has a checkpoint for.", []string{"state"}, nil)
	sentMetric      = prometheus.NewDesc("mover_agent_sent_bytes_total", "Bytes that a transfer has sent, compressed.", []string{"id"}, nil)
	resumesMetric   = prometheus.NewDesc("mover_agent_resumes_total", "Faults that a transfer has resumed from.", []string{"id"}, nil)
	freeMetric      = prometheus.NewDesc("mover_agent_root_free_bytes", "Free space on the disk of a root.", []string{"root"}, nil)
)

func (s *site) Describe(descriptions chan<- *prometheus.Desc) {
	for _, metric := range []*prometheus.Desc{infoMetric, transfersMetric, sentMetric, resumesMetric, freeMetric} {
		descriptions <- metric
	}
}

func (s *site) Collect(metrics chan<- prometheus.Metric) {
	emit := func(metric *prometheus.Desc, kind prometheus.ValueType, value int64, label string) {
		if sample, err := prometheus.NewConstMetric(metric, kind, float64(value), label); err == nil { // a label must be UTF-8
			metrics <- sample
		}
	}
	emit(infoMetric, prometheus.GaugeValue, 1, version.String())
	states := map[transfer.State]int64{transfer.Copying: 0, transfer.Waiting: 0, transfer.Failed: 0}
	for id, status := range s.statuses() {
		states[status.State]++
		emit(sentMetric, prometheus.CounterValue, status.Traffic.SentBytes, id)
		emit(resumesMetric, prometheus.CounterValue, status.Traffic.Resumes, id)
	}
	for state, count := range states {
		emit(transfersMetric, prometheus.GaugeValue, count, string(state))
	}
	for _, root := range slices.Compact(slices.Sorted(slices.Values(s.roots))) {
		if disk, err := transfer.DiskOf(root); err == nil {
			emit(freeMetric, prometheus.GaugeValue, disk.Free, root)
		}
	}
}

// statuses has, of a transfer within this node, the source's.
func (s *site) statuses() map[string]transfer.Status {
	all := map[string]transfer.Status{}
	for _, agent := range []*transfer.Agent{s.agent, s.twin.Load()} {
		if agent == nil {
			continue
		}
		for _, id := range agent.IDs() {
			if status, err := agent.Status(context.Background(), id); err == nil && status.Round > 0 {
				all[id] = status
			}
		}
	}
	return all
}
