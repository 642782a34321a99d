---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: nodeguards.mover.storage
spec:
  group: mover.storage
  names:
    kind: NodeGuard
    listKind: NodeGuardList
    plural: nodeguards
    singular: nodeguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeGuard keeps `kubectl drain` and Cluster API from finishing with the node of the same name until its data has
          left. The controller makes one for each Node that is labelled mover.storage/on-drain=move, and labels the Node of
          one that you make. It outlasts its Node, and passes to the next of that name. Deleting it takes the label off.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: NodeGuardSpec is what a drain that starts by itself has in
              place of flags.
            properties:
              bandwidthLimit:
                anyOf:
                - type: integer
                - type: string
                description: BandwidthLimit is in bytes a second, for all the claims
                  together.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              cancel:
                description: Cancel undoes the moves that are not committed, and the
                  cordon of a drain.
                type: boolean
              cutover:
                default: auto
                description: Cutover is auto, or manual to wait in Ready until cutoverRequests
                  is raised.
                enum:
                - auto
                - manual
                type: string
              cutoverWindow:
                description: |-
                  CutoverWindow is when a cutover may run, such as "Sat 02:00-04:00 Europe/Berlin", or "any".
                  One starts only if it is expected to end inside it.
                maxLength: 200
                type: string
              devices:
                description: Devices allows device nodes in the volumes.
                type: boolean
              dropACLs:
                description: DropACLs leaves out the kinds of ACL that one of the
                  two filesystems lacks.
                type: boolean
              ignoreHostPaths:
                description: IgnoreHostPaths are host directories that hold nothing
                  that is needed, beside those of the Node's annotation.
                items:
                  maxLength: 4096
                  pattern: ^/
                  type: string
                maxItems: 256
                type: array
              keepDirs:
                description: KeepDirs, if there are any, are written to the Node's
                  annotation mover.storage/keep-dirs.
                items:
                  maxLength: 1024
                  pattern: ^/
                  type: string
                maxItems: 64
                type: array
              keepFree:
                default: 15
                description: KeepFree is the percentage of a target disk to leave
                  free, if the kubelet shares it.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              maxDowntime:
                default: 5m
                description: |-
                  MaxDowntime bounds the time from the fence to the commit. Past it, the
                  workload returns to the source.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of 1s or more, such as 5m
                  rule: duration(self) >= duration('1s')
              overrule:
                description: Overrule lets the move go ahead in spite of checks that
                  would refuse it.
                properties:
                  architecture:
                    description: Architecture allows a target with another kind of
                      CPU.
                    type: boolean
                  barePods:
                    description: BarePods evicts pods that nothing will replace.
                    type: boolean
                  disruptionBudgets:
                    description: DisruptionBudgets deletes the pods that a budget
                      does not let be evicted.
                    type: boolean
                  rehearsal:
                    description: Rehearsal stops pods although it seems that they
                      will not be replaced.
                    type: boolean
                  sectorSize:
                    description: SectorSize allows a device whose logical sectors
                      have another size than the source's.
                    type: boolean
                  unknownOwners:
                    description: UnknownOwners evicts pods that belong to an operator,
                      which is left to replace them.
                    type: boolean
                type: object
              parallel:
                default: 1
                description: Parallel is the number of groups that cut over at once.
                  A few more are copied ahead.
                format: int32
                maximum: 32
                minimum: 1
                type: integer
              paused:
                description: Paused stops the copies for now, and starts no cutover.
                type: boolean
              provisionTimeout:
                default: 3m
                description: ProvisionTimeout is how long the new volume may take
                  to be made and mounted.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of 1s or more, such as 3m
                  rule: duration(self) >= duration('1s')
              repin:
                description: Repin has the templates that name the source name the
                  target instead.
                type: boolean
              startTimeout:
                default: 5m
                description: |-
                  StartTimeout is how long after the rebind a container may take to start on the new volume. Past it, the
                  claims go back to the source. The pods have twice as long to be ready.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of 1s or more, such as 5m
                  rule: duration(self) >= duration('1s')
              targetNodes:
                description: TargetNodes are those to choose from. Unset, it is all
                  that are not cordoned.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 256
                type: array
                x-kubernetes-list-type: set
              verify:
                default: changed
                description: Verify is changed, or full to read both copies whole
                  before the commit.
                enum:
                - changed
                - full
                type: string
            type: object
            x-kubernetes-validations:
            - message: cancel is for a NodeDrain; to stop one, uncordon the node
              rule: '!self.?cancel.orValue(false)'
          status:
            description: NodeGuardStatus is how the guard stands, and what it knows
              of its Node.
            properties:
              agentKey:
                description: AgentKey is that of its agent. DiskSince is when a new
                  Node, or a new key, last showed that it has another disk.
                format: byte
                type: string
              conditions:
                description: Conditions are Ready, which says that all is in place
                  for a drain, and Blocked.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              diskSince:
                format: date-time
                type: string
              evictors:
                description: Evictors are the users who have asked for evictions since
                  the node was cordoned.
                items:
                  type: string
                type: array
              hostPaths:
                description: HostPaths are the directories that its pods write to.
                  None is taken off while it is cordoned.
                items:
                  type: string
                type: array
              machine:
                description: Machine is the one that has our hooks, or is about to.
                properties:
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - kind
                - name
                type: object
              message:
                type: string
              nodeAnnotations:
                additionalProperties:
                  type: string
                description: NodeAnnotations are those of that Node which the next
                  of its name is given.
                type: object
              nodeUID:
                description: NodeUID is that of the last Node that it has had.
                type: string
              phase:
                description: GuardPhase is how a NodeGuard stands.
                type: string
              reason:
                description: Reason is a stable CamelCase name for a kind of problem.
                  docs/troubleshooting.md lists them all.
                type: string
              since:
                description: Since is when it first had this Phase and Reason.
                format: date-time
                type: string
              tripwire:
                description: Tripwire names a finished pod on the node. If that goes
                  while the node is cordoned, someone is draining it.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
