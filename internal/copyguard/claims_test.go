package copyguard

import (
	"testing"

	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

func TestWhichDirectoriesAreAClaims(t *testing.T) {
	var cluster facts.Cluster
	harness.Check(t, yaml.UnmarshalStrict([]byte(`
Nodes: [{metadata: {name: a, labels: {host: a}}}, {metadata: {name: b}}]
Agents: [{metadata: {name: a}, status: {kubeletPods: /pods}}]
Claims:
  - {metadata: {namespace: shop, name: dir, uid: u1}, spec: {volumeName: dir}}
  - {metadata: {namespace: shop, name: csi, uid: u2}, spec: {volumeName: csi}}
  - {metadata: {namespace: shop, name: thief, uid: u3}, spec: {volumeName: dir}}
Volumes:
  - metadata: {name: dir}
    spec:
      local: {path: /srv/data}
      claimRef: {uid: u1}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}}
  - {metadata: {name: csi}, spec: {csi: {}, claimRef: {uid: u2}}}
Neighbours:
  - {metadata: {namespace: shop, uid: own}, spec: {volumes: [{persistentVolumeClaim: {claimName: csi}}]}}
  - {metadata: {namespace: bank, uid: other}, spec: {volumes: [{persistentVolumeClaim: {claimName: csi}}]}}
`), &cluster))
	for _, c := range []struct {
		claim, node, dir string
		want             bool
	}{
		{"dir", "a", "/srv/data", true},
		{"dir", "a", "/srv/data/below", true},
		{"dir", "a", "/srv", false},
		{"dir", "a", "/srv/data2", false},
		{"dir", "a", "/srv/data/../other", false},
		{"dir", "b", "/srv/data", false},
		{"thief", "a", "/srv/data", false},
		{"csi", "a", "/pods/own/volumes/kubernetes.io~csi/csi/mount/below", true},
		{"csi", "a", "/pods/own/volumes/kubernetes.io~csi/another/mount", false},
		{"csi", "a", "/pods/other/volumes/kubernetes.io~csi/csi/mount", false},
	} {
		end := api.Endpoint{Node: c.node, Path: c.dir}
		if got := within(&cluster, facts.Find(cluster.Claims, c.claim), end); got != c.want {
			t.Errorf("%s on %s is of claim %s: %t", c.dir, c.node, c.claim, got)
		}
	}
}
