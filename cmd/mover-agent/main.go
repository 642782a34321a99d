//go:build linux

// Command mover-agent sends and receives volume directories.
package main

import (
	"os"

	"volume-mover/internal/agent"
	"volume-mover/internal/exit"
)

func main() { os.Exit(exit.Main(agent.Command())) }
