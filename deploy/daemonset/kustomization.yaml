apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/mover.storage_moveragents.yaml
  - crds/mover.storage_movesets.yaml
  - crds/mover.storage_nodedrains.yaml
  - crds/mover.storage_surveys.yaml
  - crds/mover.storage_transfers.yaml
  - crds/mover.storage_volumemoves.yaml
  - namespace.yaml
  - admission.yaml
  - controller-limits.yaml
  - node-guard.yaml
  - rights.yaml
  - agent-rbac.yaml
  - controller-rbac.yaml
  - agent.yaml
  - controller.yaml
