// Package version says which build this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamped is set by the Makefile.
var stamped string

// String is the version of the running program.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(stamped, info.Main.Version, "dev")
	}
	return cmp.Or(stamped, "dev")
}
