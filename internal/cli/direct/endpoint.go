package direct

import (
	"cmp"
	"context"
	"io/fs"
	"net"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"volume-mover/internal/exit"
	"volume-mover/transfer"
)

const defaultPort = "7443"

// endpoint is SRC or DST.
type endpoint struct {
	address string // of the agent; "" for a local directory
	dir     string
	// name is all that is known of a directory in a cluster.
	name string
}

func (e endpoint) local() bool { return e.address == "" && e.name == "" }

func (e endpoint) isDevice() bool {
	if !e.local() {
		return false
	}
	info, err := os.Stat(e.dir)
	return err == nil && info.Mode().Type() == fs.ModeDevice
}

var errNoStranger = exit.Usage("a cluster's agents do not talk to one at mover://; " +
	"use pvc://, node:// or a local directory for both")

func (e endpoint) String() string {
	if e.address == "" {
		return cmp.Or(e.name, e.dir)
	}
	return "mover://" + e.address + e.dir
}

// parseEndpoint takes the path as it stands: a file name may hold %, ? or #.
func parseEndpoint(arg string) (endpoint, error) {
	arg = strings.TrimRight(arg, "\r\n")
	scheme, rest, remote := strings.Cut(arg, "://")
	switch {
	case arg == "":
		return endpoint{}, exit.Usage("a directory is empty text; is a variable unset?")
	case !remote || strings.Contains(scheme, "/"):
		return localEndpoint(arg)
	case !strings.EqualFold(scheme, "mover"):
		return endpoint{}, exit.Usage(
			"%q is neither a local directory nor pvc://NAMESPACE/CLAIM, node://NODE/dir or mover://HOST:PORT/dir", arg)
	}
	authority, dir, hasDir := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(authority)
	if err != nil {
		host, port, err = net.SplitHostPort(authority + ":" + defaultPort)
	}
	number, bad := strconv.ParseUint(port, 10, 16)
	if err != nil || bad != nil || number == 0 || host == "" || !hasDir {
		return endpoint{}, exit.Usage(
			"%q is not of the form mover://HOST:PORT/dir (an IPv6 address goes in brackets)", arg)
	}
	return endpoint{address: net.JoinHostPort(strings.ToLower(host), port), dir: path.Clean("/" + dir)}, nil
}

// agent is a transfer.Agent in this process, or a transfer.Client.
type agent interface {
	Check(context.Context, transfer.Order) error
	Submit(context.Context, transfer.Order) error
	Status(ctx context.Context, id string) (transfer.Status, error)
	Await(ctx context.Context, id string, limit time.Duration) (transfer.Status, error)
	Cancel(ctx context.Context, id string) error
	Remove(ctx context.Context, id string) error
	Close() error
}
