// Package daemonset holds the manifests, so that mover-ctl installs the very
// files that kustomize does.
package daemonset

import "embed"

// Files has kustomization.yaml and all that it lists.
//
//go:embed *.yaml crds/*.yaml
var Files embed.FS
