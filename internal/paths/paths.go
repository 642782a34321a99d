// Package paths compares the absolute paths of a node, by their names alone.
package paths

import (
	"path"
	"slices"
	"strings"
)

// Within reports whether dir is root or lies below it. An empty path is nowhere.
func Within(root, dir string) bool {
	if root == "" || dir == "" {
		return false
	}
	root = path.Clean(root)
	dir = path.Clean(dir)
	return dir == root || strings.HasPrefix(dir, strings.TrimSuffix(root, "/")+"/")
}

// Overlap reports whether either path is, or lies in, the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }

var systemDirectories = []string{
	"/", "/boot", "/home", "/opt", "/root", "/tmp", "/usr", "/usr/local", "/var", "/var/lib", "/var/log",
}

// OfTheSystem reports whether a clean path holds too much to be the data of any one workload.
func OfTheSystem(dir string) bool { return slices.Contains(systemDirectories, dir) }

// RootFor is the root through which an agent should reach a directory, or "" if there is no good one.
func RootFor(dir string) string {
	for _, root := range []string{path.Dir(dir), dir} {
		if !OfTheSystem(root) {
			return root
		}
	}
	return ""
}

// Outermost sorts directories, and drops those that lie in another.
func Outermost(dirs []string) []string {
	kept := []string{}
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !AnyHolds(kept, dir) {
			kept = append(kept, dir)
		}
	}
	return kept
}

// AnyHolds reports whether dir is, or lies below, one of some directories.
func AnyHolds(outer []string, dir string) bool {
	return slices.ContainsFunc(outer, func(root string) bool { return Within(root, dir) })
}
