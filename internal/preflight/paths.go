package preflight

import (
	"path"
	"slices"
	"strings"
)

// Within reports whether the clean path dir is root or lies below it.
func Within(root, dir string) bool {
	return dir == root || strings.HasPrefix(dir, strings.TrimSuffix(root, "/")+"/")
}

// Overlap reports whether either of two clean paths is, or lies in, the other.
func Overlap(a, b string) bool { return a != "" && b != "" && (Within(a, b) || Within(b, a)) }

// systemDirectories hold too much besides volumes to be given to an agent unasked.
var systemDirectories = []string{"/", "/boot", "/home", "/opt", "/root", "/tmp", "/usr", "/usr/local", "/var", "/var/lib", "/var/log"}

// RootFor is the root through which an agent should reach a directory, or "" if there is no good one.
func RootFor(dir string) string {
	for _, root := range []string{path.Dir(dir), dir} {
		if !slices.Contains(systemDirectories, root) {
			return root
		}
	}
	return ""
}
