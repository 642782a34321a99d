//go:build !linux

package direct

import (
	"volume-mover/internal/exit"
	"volume-mover/transfer"
)

var errNoLocal = exit.Usage("local directories work only on Linux; " +
	"run this on Linux, or give both as pvc://, node:// or mover://")

func localEndpoint(string) (endpoint, error) { return endpoint{}, errNoLocal }

func startLocalAgent(transfer.Config) (agent, string, error) { return nil, "", errNoLocal }
