package lenders

import (
	"slices"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

func TestOnlyTheDeviceOfABlockVolumeIsLent(t *testing.T) {
	cluster := harness.Parse[facts.Cluster](t, `
Nodes: [{metadata: {name: a, labels: {host: a}}}, {metadata: {name: b}}, {metadata: {name: old, labels: {host: a}}}]
Agents:
  - {metadata: {name: a}, status: &lent {kubeletDevices: /mapped}}
  - {metadata: {name: b}, status: *lent}
  - {metadata: {name: old}}
Volumes:
  - spec:
      volumeMode: Block
      local: {path: /dev/sdb}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}}
  - spec: {local: {path: /dev/sdc}}
  - {metadata: {name: pv}, spec: {volumeMode: Block, csi: {driver: d, volumeHandle: h}}}
Neighbours:
  - {metadata: {uid: app}, spec: &app {containers: [{name: app}]}}
  - {metadata: {uid: going, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: *app}
  - {metadata: {uid: ours, namespace: mover-system}, spec: {containers: [{name: lend}]}}`)
	for d, want := range map[device]bool{
		{"a", "/dev/sdb"}: true, {"a", "/mapped/pv/dev/app"}: true,
		{"a", "/dev/sda"}: false, {"a", "/dev/sdc"}: false, {"b", "/dev/sdb"}: false, {"old", "/dev/sdb"}: false,
		{"a", "/mapped/pv/dev/going"}: false, {"a", "/mapped/pv/dev/ours"}: false, {"a", "/dev/app"}: false,
	} {
		if d.isVolume(&cluster) != want {
			t.Errorf("%v should be lent: %t", d, want)
		}
	}
}

func TestATransferNeedsADeviceForAsLongAsItMayTouchIt(t *testing.T) {
	from, to := device{"a", "/dev/sdb"}, device{"b", "/dev/sdc"}
	for _, c := range []struct {
		spec, status string
		want         []device
	}{
		{"paused: true", "", []device{from, to}},
		{"closed: true", "", nil},
		{"closed: true, auditSource: true", "", []device{from}},
		{"closed: true, auditSource: true", "source: {audit: {}}", nil},
		{"closed: true, erase: destination", "", []device{to}},
		{"closed: true, erase: destination", "destination: {erased: true}", nil},
		{"mode: Copy", "", nil},
		{"mode: Copy", "clearance: {round: 1}", []device{from, to}},
	} {
		order := harness.Parsef[api.Transfer](t, `{status: {%s}, spec: {round: 1, %s,
			source: {node: a, path: /dev/sdb, block: true}, destination: {node: b, path: /dev/sdc, block: true}}}`,
			c.status, c.spec)
		if got := neededByTransfer(&order); !slices.Equal(got, c.want) {
			t.Errorf("with %s and %s, it needs %v", c.spec, c.status, got)
		}
	}
}
