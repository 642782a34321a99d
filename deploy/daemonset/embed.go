// Package daemonset holds the manifests, so that mover-ctl installs the very
// files that kustomize does.
package daemonset

import "embed"

// Files has kustomization.yaml and all that it lists, and the manifests of the options.
//
//go:embed *.yaml crds/*.yaml
var Files embed.FS

// ReservedDirectories are those that the agent needs for itself, one on a line. A root is mounted
// at its own path, so it must not hide, or lie in, any of them. The chart reads the same file.
//
//go:embed reserved-directories.txt
var ReservedDirectories string
