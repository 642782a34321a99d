apiVersion: v1
kind: Namespace
metadata:
  name: mover-system
  labels:
    # The agents use hostPath volumes and the host's network.
    pod-security.kubernetes.io/enforce: privileged
