// Command mover-ctl moves Kubernetes volumes between nodes.
package main

import (
	"os"

	"volume-mover/internal/cli"
	"volume-mover/internal/exit"
)

func main() { os.Exit(exit.Main(cli.As(cli.Command(), os.Args))) }
