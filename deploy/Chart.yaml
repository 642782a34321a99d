# The chart has no manifests of its own. It reads those in daemonset/, as
# `mover-ctl install` and kustomize do, so that the three cannot drift apart.
apiVersion: v2
name: volume-mover
description: Moves node-local volumes between nodes
version: 0.1.0
kubeVersion: ">=1.30.0-0"
