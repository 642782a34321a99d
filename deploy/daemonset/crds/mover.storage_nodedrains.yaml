---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: nodedrains.mover.storage
spec:
  group: mover.storage
  names:
    kind: NodeDrain
    listKind: NodeDrainList
    plural: nodedrains
    singular: nodedrain
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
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
          NodeDrain moves every local volume off the node of the same name, with a
          VolumeMove for each group of claims. Deleting it cancels the moves that wait for their turn, and leaves the others.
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
            description: NodeDrainSpec says where the volumes may go, and how.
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
              hostPaths:
                description: HostPaths are those that pods of the node wrote to when
                  it was cordoned. They may have been evicted since.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 256
                type: array
              ignoreHostPaths:
                description: IgnoreHostPaths are host directories that hold nothing
                  that is still needed.
                items:
                  maxLength: 4096
                  pattern: ^/
                  type: string
                maxItems: 256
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
              namespace:
                description: Namespace, if set, is the only one whose claims are moved.
                  Those of others still count as live data.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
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
              startedBy:
                description: StartedBy is set if a NodeGuard has started the drain.
                  It then keeps trying, and does not fail for what is left.
                enum:
                - Eviction
                - Machine
                type: string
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
            - message: cancel cannot be taken back
              rule: '!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)'
          status:
            description: |-
              NodeDrainStatus is the plan, and how far it has come. Its phase is Succeeded only
              while no live data is left on the node. That turns to Failed if some comes, and back.
            properties:
              conditions:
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
              cordoned:
                description: Cordoned says that the node was schedulable before this
                  drain.
                type: boolean
              groups:
                items:
                  description: DrainGroup is claims that share pods, and so move together.
                  properties:
                    awaitsTurn:
                      description: AwaitsTurn says that the move may copy, but not
                        yet cut over.
                      type: boolean
                    bytes:
                      description: Bytes is the size of the data, or where that could
                        not be measured what the claims ask for.
                      format: int64
                      type: integer
                    claims:
                      items:
                        type: string
                      type: array
                    copied:
                      description: Copied says that its passes have caught up, and
                        Stopped that a cutover has stopped its pods, now or earlier.
                      type: boolean
                    freeVolumes:
                      description: FreeVolumes are the ready-made ones of the target
                        that the plan has set aside for it.
                      items:
                        type: string
                      type: array
                    inOrder:
                      description: InOrder says that it is not copied ahead, since
                        its pods may fit their target only once others have moved.
                      type: boolean
                    message:
                      description: Message says why the group is Blocked or Failed,
                        or what its move waits for.
                      type: string
                    move:
                      description: Move names the VolumeMove. It is written here before
                        that is created.
                      type: string
                    namespace:
                      type: string
                    reason:
                      description: Reason is that of Message.
                      type: string
                    requested:
                      description: Requested says that it is the latter.
                      type: boolean
                    retries:
                      description: Retries counts the cutovers that the drain has
                        asked for, after one was given up.
                      format: int32
                      type: integer
                    sourceNode:
                      description: SourceNode is set in a MoveSet.
                      type: string
                    state:
                      description: GroupState is how far a group of claims has come.
                      type: string
                    stopped:
                      type: boolean
                    targetNode:
                      type: string
                    workloads:
                      description: Workloads are those that use the claims, as KIND/NAME.
                        Two groups of one workload never cut over together.
                      items:
                        type: string
                      type: array
                  required:
                  - bytes
                  - claims
                  - namespace
                  - state
                  type: object
                type: array
              message:
                type: string
              nodeUID:
                description: NodeUID is that of the Node that was drained. Another
                  of the same name is not called safe.
                type: string
              phase:
                description: Phase sums up where a move stands.
                type: string
              reason:
                description: Reason is that of Message.
                type: string
              remains:
                description: Remains is what else is on the node.
                items:
                  description: Remain is something on a node that a drain does not
                    move.
                  properties:
                    advice:
                      description: Advice is what to do about it.
                      type: string
                    live:
                      description: Live means that removing the node may lose data.
                      type: boolean
                    object:
                      description: Object names something in the cluster.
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
                    reason:
                      description: Reason is a stable CamelCase name for a kind of
                        problem. docs/troubleshooting.md lists them all.
                      type: string
                    what:
                      type: string
                  required:
                  - advice
                  - live
                  - what
                  type: object
                type: array
              since:
                description: Since is when it first had this Reason.
                format: date-time
                type: string
              steered:
                description: Steered is what the moves have been told.
                properties:
                  cutoverWindow:
                    type: string
                  paused:
                    type: boolean
                type: object
              wasSafe:
                description: WasSafe says that the drain has Succeeded, now or earlier,
                  so that Phase follows what is on the node.
                type: boolean
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
