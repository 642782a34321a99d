package cli

import (
	"context"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/exit"
	"volume-mover/internal/paths"
)

const nodeScheme, claimScheme = "node://", "pvc://"

// clusterEnd is SRC or DST in a cluster: a directory of a node, or else of a claim.
type clusterEnd struct {
	node  string
	claim api.ClaimName
	dir   string
}

func hasScheme(arg, scheme string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(arg)), scheme)
}

func isClusterEnd(arg string) bool { return hasScheme(arg, nodeScheme) || hasScheme(arg, claimScheme) }

// parseClusterEnd returns nil for an argument of another kind.
func parseClusterEnd(arg string) (*clusterEnd, error) {
	arg = strings.TrimRight(arg, "\r\n")
	_, rest, _ := strings.Cut(arg, "://")
	first, below, hasMore := strings.Cut(rest, "/")
	switch {
	case hasScheme(arg, nodeScheme):
		node, err := objectName(first, "node")
		if err != nil || !hasMore {
			return nil, exit.Usage("%q is not of the form node://NODE/dir", arg)
		}
		return &clusterEnd{node: node, dir: path.Clean("/" + below)}, nil
	case !hasScheme(arg, claimScheme):
		return nil, nil
	}
	name, dir, _ := strings.Cut(below, "/")
	name, err := objectName(name, "pvc")
	if err != nil || len(validation.IsDNS1123Label(first)) > 0 {
		return nil, exit.Usage("%q is not of the form pvc://NAMESPACE/CLAIM[/DIR]", arg)
	}
	if slices.Contains(strings.Split(dir, "/"), "..") {
		return nil, exit.Usage("%q has a .. in it; name a directory inside the claim", arg)
	}
	return &clusterEnd{claim: api.ClaimName{Namespace: first, Name: name}, dir: path.Clean("/" + dir)}, nil
}

func (e *clusterEnd) String() string {
	if e.node != "" {
		return nodeScheme + e.node + e.dir
	}
	return claimScheme + path.Join(e.claim.Namespace, e.claim.Name, e.dir)
}

// locate is [cluster.Client.Locate], for any end.
func (e *clusterEnd) locate(
	ctx context.Context, c *cluster.Client, transfer string, written bool,
) (_ api.Endpoint, held bool, err error) {
	switch {
	case e == nil:
		return api.Endpoint{}, false, nil
	case e.node != "" && paths.Within("/dev", e.dir):
		return api.Endpoint{Node: e.node, Path: e.dir, Block: true}, false, c.CheckDevice(ctx, e.node, e.dir)
	case e.node != "":
		return api.Endpoint{Node: e.node, Path: e.dir}, false, nil
	}
	return c.Locate(ctx, cluster.ClaimEnd{ClaimName: e.claim, Dir: e.dir, Written: written}, transfer)
}

func (e *clusterEnd) release(ctx context.Context, c *cluster.Client, transfer string) error {
	if e == nil || e.node != "" {
		return nil
	}
	return c.Release(ctx, cluster.ClaimEnd{ClaimName: e.claim}, transfer)
}
