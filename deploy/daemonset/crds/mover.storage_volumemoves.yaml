---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: volumemoves.mover.storage
spec:
  group: mover.storage
  names:
    kind: VolumeMove
    listKind: VolumeMoveList
    plural: volumemoves
    singular: volumemove
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.claims
      name: Claims
      type: string
    - jsonPath: .status.sourceNode
      name: From
      type: string
    - jsonPath: .spec.targetNode
      name: To
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.progress.summary
      name: Progress
      type: string
    - jsonPath: .status.downtime
      name: Downtime
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: VolumeMove moves claims to another node. Its status is the journal
          of the move.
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
            description: VolumeMoveSpec says what to move, and how.
            properties:
              awaitTurn:
                description: AwaitTurn keeps a cutover from starting. A NodeDrain
                  or a MoveSet lifts it.
                type: boolean
              bandwidthLimit:
                anyOf:
                - type: integer
                - type: string
                description: BandwidthLimit is in bytes a second, for all the claims
                  together.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              breakSnapshots:
                description: BreakSnapshots lets a cleanup delete an old copy of which
                  there are VolumeSnapshots.
                type: boolean
              cancel:
                description: Cancel undoes the move, unless it is committed.
                type: boolean
              claims:
                description: Claims move together, under one commit, and with them
                  the other local claims of their pods.
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              cleanup:
                description: Cleanup deletes the old copy once the move has succeeded.
                type: boolean
              cleanupKept:
                description: CleanupKept deletes what a move that failed or was cancelled
                  has kept.
                type: boolean
              cutover:
                default: auto
                description: Cutover is auto, or manual to wait in Ready until cutoverRequests
                  is raised.
                enum:
                - auto
                - manual
                type: string
              cutoverRequests:
                description: CutoverRequests, when raised, asks for a cutover.
                format: int64
                minimum: 0
                type: integer
              cutoverWindow:
                description: |-
                  CutoverWindow is when a cutover may run, such as "Sat 02:00-04:00 Europe/Berlin", or "any".
                  One starts only if it is expected to end inside it.
                maxLength: 200
                type: string
              devices:
                description: Devices allows device nodes in the volumes.
                type: boolean
              discardNewWrites:
                description: DiscardNewWrites has a revert use the old copies as they
                  are, with no need of the other node.
                type: boolean
              dropACLs:
                description: DropACLs leaves out the kinds of ACL that one of the
                  two filesystems lacks.
                type: boolean
              ifUnchanged:
                description: IfUnchanged, with DiscardNewWrites, goes back only if
                  there are no new writes to discard.
                type: boolean
              ignoreAudit:
                description: IgnoreAudit lets a cleanup delete an old copy whose audit
                  has not passed.
                type: boolean
              keepFree:
                default: 15
                description: KeepFree is the percentage of a target disk to leave
                  free, if the kubelet shares it.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              link:
                description: Link is how a half reaches its partner, and what mover-ctl
                  has found out about that.
                properties:
                  gone:
                    description: Gone is the user's word that the partner will never
                      act again.
                    type: boolean
                  mayErase:
                    description: |-
                      MayErase goes with one request for a cleanup. The partner's claims were found to have the data, or the user
                      has said that it is not needed.
                    type: boolean
                  node:
                    description: Node is the one whose agent carries this half's letters
                      to another cluster.
                    maxLength: 253
                    type: string
                  remote:
                    description: 'Remote is an agent that takes its orders from another
                      object: in this cluster, in another, or inside mover-ctl.'
                    properties:
                      addresses:
                        description: Addresses are HOST:PORT. With none, the other
                          agent dials.
                        items:
                          type: string
                        maxItems: 32
                        type: array
                      id:
                        description: ID is what both agents call a transfer.
                        maxLength: 128
                        type: string
                      key:
                        description: Key is the only Ed25519 key that is accepted,
                          and only for this transfer.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                      node:
                        description: Node is set for an agent of this cluster, whose
                          MoverAgent then gives the key. Addresses are then only hosts.
                        maxLength: 253
                        type: string
                      relay:
                        description: Relay, if set, names a tunnel of mover-ctl's
                          that carries the packets instead.
                        maxLength: 128
                        type: string
                    type: object
                  told:
                    description: Told is a letter of the partner's that mover-ctl
                      has brought.
                    properties:
                      abort:
                        description: Abort is Failed or Cancelled once a half has
                          given the move up. A receiver then binds nothing more.
                        type: string
                      answers:
                        format: int64
                        type: integer
                      asks:
                        description: Asks is set while the sender wants to cut over.
                          It is another number each time.
                        format: int64
                        type: integer
                      bound:
                        description: Bound are the claims that have their copies.
                        items:
                          description: BoundClaim is a claim of the receiver's.
                          properties:
                            claim:
                              type: string
                            uid:
                              description: |-
                                UID is a type that holds unique ID values, including UUIDs.  Because we
                                don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                intent and helps make sure that UIDs and names do not get conflated.
                              type: string
                          required:
                          - claim
                          - uid
                          type: object
                        type: array
                      committed:
                        description: Committed tells the receiver to bind the copies
                          that it sealed for Fence.
                        type: boolean
                      fence:
                        format: int64
                        type: integer
                      gaveUp:
                        description: GaveUp is a fence for which it will not, and
                          GaveUpFor says why.
                        format: int64
                        type: integer
                      gaveUpFor:
                        description: Problem is one thing that stands in the way.
                        properties:
                          detail:
                            description: Detail says what is wrong, and names the
                              object.
                            type: string
                          object:
                            description: Object is what it is about.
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
                            description: Reason is a stable CamelCase name for a kind
                              of problem. docs/troubleshooting.md lists them all.
                            type: string
                          remedy:
                            description: Remedy says what to do next. It is unset
                              if there is nothing to do but wait.
                            type: string
                        required:
                        - detail
                        - reason
                        type: object
                      keepCopy:
                        description: KeepCopy says that the sender's data may be lost.
                        type: boolean
                      keepFree:
                        description: KeepFree and MaxDowntime are the sender's, which
                          are the pair's.
                        format: int32
                        type: integer
                      maxDowntime:
                        type: string
                      number:
                        description: Number rises with each change but that of Answers,
                          which is the Number of a last letter that was heard.
                        format: int64
                        type: integer
                      open:
                        description: Open says that the receiver has its new volumes.
                        type: boolean
                      problems:
                        description: Problems are why it has given up, or what the
                          receiver waits for.
                        items:
                          description: Problem is one thing that stands in the way.
                          properties:
                            detail:
                              description: Detail says what is wrong, and names the
                                object.
                              type: string
                            object:
                              description: Object is what it is about.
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
                              description: Reason is a stable CamelCase name for a
                                kind of problem. docs/troubleshooting.md lists them
                                all.
                              type: string
                            remedy:
                              description: Remedy says what to do next. It is unset
                                if there is nothing to do but wait.
                              type: string
                          required:
                          - detail
                          - reason
                          type: object
                        type: array
                      ready:
                        description: Ready is the value of Asks for which it has rehearsed.
                        format: int64
                        type: integer
                      round:
                        description: Round is the pass that the sender has ordered,
                          and Fence is the same while that is the final one.
                        format: int64
                        type: integer
                      sealed:
                        description: Sealed is the fence for which it has verified
                          copies, and will do what it is told.
                        format: int64
                        type: integer
                      sizes:
                        description: Sizes are those of the sender's claims that could
                          be measured.
                        items:
                          description: Size is what the data of a claim takes. The
                            claim is named as the receiver names it.
                          properties:
                            bytes:
                              format: int64
                              type: integer
                            claim:
                              type: string
                            inodes:
                              format: int64
                              type: integer
                            sectorBytes:
                              description: SectorBytes is set for a device.
                              format: int64
                              type: integer
                            sharedBytes:
                              format: int64
                              type: integer
                            usedBeyond:
                              description: UsedBeyond says, in a revert, that the
                                device has more than zeros past the end of its old
                                copy.
                              type: boolean
                          required:
                          - claim
                          type: object
                        type: array
                    type: object
                required:
                - node
                - remote
                type: object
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
                description: Namespace is that of the claims.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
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
              overwrite:
                description: Overwrite names the new volumes, or the paths, of block
                  devices that need not be blank. Their data is lost.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 32
                type: array
                x-kubernetes-list-type: set
              partner:
                description: Partner and Link are written by mover-ctl, for a move
                  to another name, namespace or cluster.
                properties:
                  claims:
                    description: Claims are in the same order in both halves.
                    items:
                      description: PairedClaim is one claim, by its names in this
                        half and in the other.
                      properties:
                        here:
                          maxLength: 253
                          type: string
                        like:
                          description: Like is what a receiver creates the claim after.
                          properties:
                            accessModes:
                              items:
                                type: string
                              type: array
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            deviceCapacity:
                              anyOf:
                              - type: integer
                              - type: string
                              description: DeviceCapacity is set for a block volume,
                                and is that volume's.
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            hostPath:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            path:
                              description: Path is the directory of a volume that
                                no provisioner made, and HostPath says that it is
                                of that kind.
                              type: string
                            policy:
                              description: PersistentVolumeReclaimPolicy describes
                                a policy for end-of-life maintenance of persistent
                                volumes.
                              type: string
                            size:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            storageClass:
                              type: string
                          required:
                          - accessModes
                          - policy
                          - size
                          type: object
                        reason:
                          description: Reason says why a claim that was not named
                            goes too. spec.to is not about such a one.
                          maxLength: 1024
                          type: string
                        replaces:
                          description: Replaces is the claim whose data a receiver
                            has been allowed to put aside. It touches no other.
                          maxLength: 64
                          type: string
                        there:
                          maxLength: 253
                          type: string
                      required:
                      - here
                      - there
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                  clone:
                    description: Clone gives the source back to its workload. With
                      Live, that is never stopped.
                    type: boolean
                  context:
                    maxLength: 1024
                    type: string
                  id:
                    description: ID is the same in both halves, and in no other move.
                    maxLength: 64
                    pattern: ^[a-z0-9]{16,64}$
                    type: string
                  live:
                    type: boolean
                  move:
                    description: Move, Namespace and Node are those of the other half.
                    maxLength: 63
                    type: string
                  namespace:
                    maxLength: 63
                    type: string
                  node:
                    maxLength: 253
                    type: string
                  otherCluster:
                    description: OtherCluster says that it is not in this one. Context
                      is then what its kubeconfig called that cluster.
                    type: boolean
                  side:
                    description: Side is that of the other half.
                    enum:
                    - source
                    - destination
                    type: string
                required:
                - claims
                - id
                - move
                - namespace
                - node
                - side
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
                - message: live needs clone
                  rule: self.?clone.orValue(false) || !self.?live.orValue(false)
              paused:
                description: Paused stops the copy for now, and keeps a cutover from
                  starting.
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
              reverts:
                description: Reverts names the move onto whose old copies the claims
                  go back.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              sourceGone:
                description: SourceGone says that the source's disk is gone, whatever
                  Node has its name. A cleanup then erases nothing there.
                type: boolean
              sourceNode:
                description: SourceNode is where the data is, for a volume whose affinity
                  does not say.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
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
              targetNode:
                description: TargetNode is where the claims go. For the sender of
                  a pair, it is where they stay.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
              to:
                default: {}
                description: To changes the storage of the claims that are named.
                properties:
                  accessMode:
                    enum:
                    - ReadWriteOnce
                    - ReadWriteOncePod
                    - ReadWriteMany
                    - ReadOnlyMany
                    type: string
                  path:
                    description: Path is a directory on the target, which is made
                      if need be, or for a block claim a device.
                    maxLength: 4096
                    pattern: ^/
                    type: string
                  size:
                    description: Size is a quantity, such as 20Gi.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a size, such as 20Gi
                      rule: isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))
                  storageClass:
                    maxLength: 253
                    minLength: 1
                    type: string
                  volume:
                    description: Volume is a ready-made, empty PersistentVolume.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: cannot be changed
                  rule: self == oldSelf
                - message: volume goes with neither path nor storageClass
                  rule: '!has(self.volume) || !has(self.path) && !has(self.storageClass)'
              verify:
                default: changed
                description: Verify is changed, or full to read both copies whole
                  before the commit.
                enum:
                - changed
                - full
                type: string
            required:
            - claims
            - namespace
            - targetNode
            type: object
            x-kubernetes-validations:
            - message: sourceNode cannot be changed
              rule: has(self.sourceNode) == has(oldSelf.sourceNode)
            - message: reverts cannot be changed
              rule: has(self.reverts) == has(oldSelf.reverts)
            - message: discardNewWrites cannot be changed
              rule: self.?discardNewWrites.orValue(false) == oldSelf.?discardNewWrites.orValue(false)
            - message: discardNewWrites needs reverts
              rule: has(self.reverts) || !self.?discardNewWrites.orValue(false)
            - message: ifUnchanged cannot be changed; an older mover-ctl drops it,
                so upgrade that
              rule: self.?ifUnchanged.orValue(false) == oldSelf.?ifUnchanged.orValue(false)
                || self.?cancel.orValue(false) || self.?cleanup.orValue(false)
            - message: repin cannot be taken back; an older mover-ctl drops it, so
                upgrade that
              rule: self.?repin.orValue(false) || !oldSelf.?repin.orValue(false) ||
                self.?cancel.orValue(false) || self.?cleanup.orValue(false)
            - message: ifUnchanged needs discardNewWrites
              rule: self.?discardNewWrites.orValue(false) || !self.?ifUnchanged.orValue(false)
            - message: to.volume and to.path are for one claim
              rule: size(self.claims) == 1 || !self.?to.?volume.hasValue() && !self.?to.?path.hasValue()
            - message: cancel cannot be taken back
              rule: '!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)'
            - message: cutoverWindow cannot be removed, but can be set to any; an
                older mover-ctl drops it, so upgrade that
              rule: has(self.cutoverWindow) || !has(oldSelf.cutoverWindow) || self.?cancel.orValue(false)
                || self.?cleanup.orValue(false)
            - message: partner cannot be changed; an older mover-ctl drops it, so
                upgrade that
              rule: has(self.partner) == has(oldSelf.partner)
            - message: partner and link go together
              rule: has(self.partner) == has(self.link)
            - message: partner.claims must have an entry for each of the claims
              rule: '!has(self.partner) || size(self.partner.claims) == size(self.claims)
                && self.partner.claims.all(c, c.here in self.claims)'
            - message: link.gone cannot be taken back
              rule: '!oldSelf.?link.?gone.orValue(false) || self.?link.?gone.orValue(false)'
          status:
            description: VolumeMoveStatus is the journal. An intent is written here
              before it is acted on.
            properties:
              abandoned:
                description: Abandoned says why the last cutover was given up. The
                  next must be asked for.
                type: string
              abandonedReason:
                description: AbandonedReason is the reason of that.
                type: string
              abort:
                description: Abort is set once the move is being undone.
                properties:
                  keepCopy:
                    description: KeepCopy leaves the destination alone, since it may
                      hold data that is nowhere else.
                    type: boolean
                  keptFor:
                    description: KeptFor is set if KeepCopy is, because the copy could
                      not safely be deleted.
                    items:
                      description: Problem is one thing that stands in the way.
                      properties:
                        detail:
                          description: Detail says what is wrong, and names the object.
                          type: string
                        object:
                          description: Object is what it is about.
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
                          description: Reason is a stable CamelCase name for a kind
                            of problem. docs/troubleshooting.md lists them all.
                          type: string
                        remedy:
                          description: Remedy says what to do next. It is unset if
                            there is nothing to do but wait.
                          type: string
                      required:
                      - detail
                      - reason
                      type: object
                    type: array
                  message:
                    type: string
                  phase:
                    description: Phase is Failed or Cancelled.
                    type: string
                  problems:
                    description: Problems are what Message is made from.
                    items:
                      description: Problem is one thing that stands in the way.
                      properties:
                        detail:
                          description: Detail says what is wrong, and names the object.
                          type: string
                        object:
                          description: Object is what it is about.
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
                          description: Reason is a stable CamelCase name for a kind
                            of problem. docs/troubleshooting.md lists them all.
                          type: string
                        remedy:
                          description: Remedy says what to do next. It is unset if
                            there is nothing to do but wait.
                          type: string
                      required:
                      - detail
                      - reason
                      type: object
                    type: array
                required:
                - message
                - phase
                type: object
              cleanupProblems:
                description: CleanupProblems are why a copy is not deleted, and what
                  the message of CleanedUp is made from.
                items:
                  description: Problem is one thing that stands in the way.
                  properties:
                    detail:
                      description: Detail says what is wrong, and names the object.
                      type: string
                    object:
                      description: Object is what it is about.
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
                    remedy:
                      description: Remedy says what to do next. It is unset if there
                        is nothing to do but wait.
                      type: string
                  required:
                  - detail
                  - reason
                  type: object
                type: array
              cleanupSince:
                description: CleanupSince is to those what Since is to Problems.
                format: date-time
                type: string
              committedAt:
                description: CommittedAt is the point after which the move only goes
                  forward.
                format: date-time
                type: string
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
              cutoverRequests:
                description: CutoverRequests is the value of spec.cutoverRequests
                  that was last acted on.
                format: int64
                type: integer
              downtime:
                description: Downtime runs from the fence until the workload was ready
                  again.
                type: string
              expectedDowntime:
                description: ExpectedDowntime is an estimate of the Downtime of a
                  cutover now.
                type: string
              fence:
                description: Fence is set from the start of a cutover, until it is
                  given up.
                properties:
                  expected:
                    description: Expected is the downtime that was expected when it
                      began.
                    type: string
                  idle:
                    description: |-
                      Idle means that no pod waits for a volume that can be read only behind the
                      fence. Until one does, that is no downtime, and StartedAt does not count.
                    type: boolean
                  number:
                    description: Number is also the round of its final pass, so a
                      seal from another fence commits nothing.
                    format: int64
                    type: integer
                  operated:
                    description: Operated says that one of them belongs to neither
                      a ReplicaSet nor a StatefulSet.
                    type: boolean
                  pods:
                    description: Pods is the number that were using the claims, and
                      will be replaced.
                    format: int32
                    type: integer
                  ready:
                    format: int32
                    type: integer
                  running:
                    description: Running is how many of those had started, and Ready
                      how many were ready.
                    format: int32
                    type: integer
                  startedAt:
                    format: date-time
                    type: string
                  writers:
                    description: Writers are the pods that had a node when the claims
                      became Lost. No later one can mount them.
                    properties:
                      uids:
                        items:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                        type: array
                    type: object
                required:
                - number
                - startedAt
                type: object
              hostPaths:
                description: HostPaths are directories of the source that the pods
                  could write to, and that do not move.
                items:
                  type: string
                type: array
              lastError:
                description: LastError is the latest fault, which may have passed.
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    type: string
                  reason:
                    description: Reason is a stable CamelCase name for a kind of problem.
                      docs/troubleshooting.md lists them all.
                    type: string
                required:
                - at
                - message
                type: object
              message:
                description: Message says what the move waits for, or why it ended
                  as it did.
                type: string
              net:
                description: Net is set once the claims are being taken back, because
                  none has.
                properties:
                  cause:
                    description: Cause is why the workload has not started.
                    properties:
                      detail:
                        description: Detail says what is wrong, and names the object.
                        type: string
                      object:
                        description: Object is what it is about.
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
                        description: Reason is a stable CamelCase name for a kind
                          of problem. docs/troubleshooting.md lists them all.
                        type: string
                      remedy:
                        description: Remedy says what to do next. It is unset if there
                          is nothing to do but wait.
                        type: string
                    required:
                    - detail
                    - reason
                    type: object
                  created:
                    type: boolean
                  givenUpAt:
                    description: GivenUpAt is set if the claims have stayed on the
                      target after all, and Why says why.
                    format: date-time
                    type: string
                  move:
                    description: Move names it. It is written here before that is
                      Created.
                    type: string
                  why:
                    type: string
                required:
                - cause
                - move
                type: object
              notes:
                description: Notes are what the cutover has left for a person to do.
                items:
                  type: string
                type: array
              passes:
                description: Passes is what the decision to cut over rests on.
                properties:
                  approach:
                    description: Approach is the round that was ordered to be the
                      last before a cutover, after any hooks.
                    format: int64
                    type: integer
                  converged:
                    description: Converged means that passes have stopped getting
                      shorter.
                    type: boolean
                  ended:
                    format: int64
                    type: integer
                  endedAt:
                    format: date-time
                    type: string
                  last:
                    description: Last is how long that one took.
                    type: string
                  podStart:
                    description: PodStart is how long the pods' containers took to
                      be ready when they last started.
                    type: string
                  round:
                    description: Round is the pass that has been ordered, and Ended
                      the last that has ended.
                    format: int64
                    type: integer
                  targetRoundTrip:
                    description: TargetRoundTrip is how long a call to the API server
                      takes from the target.
                    type: string
                type: object
              pauses:
                description: Pauses are those that the cutover needs. After it, only
                  those that last are left.
                items:
                  description: Pause has another controller leave one object alone,
                    from the start of a cutover.
                  properties:
                    controller:
                      description: Controller is Flux or CloudNativePG.
                      type: string
                    lasts:
                      description: Lasts says that it stays after the move, since
                        the controller would undo that.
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
                  required:
                  - controller
                  - object
                  type: object
                type: array
              phase:
                description: Phase sums up where a move stands.
                type: string
              pods:
                description: Pods are those that used the new volumes when the move
                  ended.
                items:
                  type: string
                type: array
              problems:
                description: Problems are what Message is made from, and Reason is
                  that of the first.
                items:
                  description: Problem is one thing that stands in the way.
                  properties:
                    detail:
                      description: Detail says what is wrong, and names the object.
                      type: string
                    object:
                      description: Object is what it is about.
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
                    remedy:
                      description: Remedy says what to do next. It is unset if there
                        is nothing to do but wait.
                      type: string
                  required:
                  - detail
                  - reason
                  type: object
                type: array
              progress:
                description: Progress adds up the Transfers of a move.
                properties:
                  bytesPerSecond:
                    description: BytesPerSecond is how fast DoneBytes has been growing
                      lately.
                    format: int64
                    type: integer
                  doneBytes:
                    description: DoneBytes of TotalBytes have been dealt with in this
                      pass.
                    format: int64
                    type: integer
                  resumes:
                    format: int64
                    type: integer
                  sentBytes:
                    format: int64
                    type: integer
                  state:
                    description: State is what the agents are doing.
                    type: string
                  summary:
                    description: Summary is for the column of kubectl get.
                    type: string
                  totalBytes:
                    format: int64
                    type: integer
                type: object
              reason:
                description: Reason is a stable CamelCase name for a kind of problem.
                  docs/troubleshooting.md lists them all.
                type: string
              reboundAt:
                description: ReboundAt is when the wait for the workload began.
                format: date-time
                type: string
              refusals:
                description: Refusals are set if that cutover was given up before
                  it had stopped anything.
                items:
                  description: Problem is one thing that stands in the way.
                  properties:
                    detail:
                      description: Detail says what is wrong, and names the object.
                      type: string
                    object:
                      description: Object is what it is about.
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
                    remedy:
                      description: Remedy says what to do next. It is unset if there
                        is nothing to do but wait.
                      type: string
                  required:
                  - detail
                  - reason
                  type: object
                type: array
              repins:
                description: Repins are the templates that the cutover changes.
                items:
                  description: Repin is the change of a workload's template from one
                    node to another.
                  properties:
                    done:
                      description: Done says that the template names To.
                      type: boolean
                    fields:
                      description: Fields are those of the pod's spec that change.
                      items:
                        type: string
                      type: array
                    from:
                      description: NodeNames are the two by which a template can name
                        a node.
                      properties:
                        hostname:
                          description: Hostname is the value of its label kubernetes.io/hostname.
                          type: string
                        name:
                          type: string
                      required:
                      - hostname
                      - name
                      type: object
                    keptIn:
                      description: KeptIn names the tool from whose manifests the
                        workload comes.
                      type: string
                    object:
                      description: Object is a Deployment, a StatefulSet or a CronJob.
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
                    to:
                      description: NodeNames are the two by which a template can name
                        a node.
                      properties:
                        hostname:
                          description: Hostname is the value of its label kubernetes.io/hostname.
                          type: string
                        name:
                          type: string
                      required:
                      - hostname
                      - name
                      type: object
                  required:
                  - fields
                  - from
                  - object
                  - to
                  type: object
                type: array
              since:
                description: Since is when the move first had this Reason for this
                  object.
                format: date-time
                type: string
              sourceNode:
                type: string
              started:
                description: Started says that a container has run on the new volumes.
                type: boolean
              step:
                description: Step is what the controller does next. Each is safe to
                  repeat.
                type: string
              talk:
                description: Talk is only for the halves of a pair.
                properties:
                  endedAt:
                    description: EndedAt is when this half came to rest, and Unheard
                      says that the partner has yet to learn how.
                    format: date-time
                    type: string
                  heard:
                    description: |-
                      Letter is all that one half of a pair has to tell the other. Each takes the place of those before
                      it, so that any may be lost, repeated or late. It is journalled before it is sent.
                    properties:
                      abort:
                        description: Abort is Failed or Cancelled once a half has
                          given the move up. A receiver then binds nothing more.
                        type: string
                      answers:
                        format: int64
                        type: integer
                      asks:
                        description: Asks is set while the sender wants to cut over.
                          It is another number each time.
                        format: int64
                        type: integer
                      bound:
                        description: Bound are the claims that have their copies.
                        items:
                          description: BoundClaim is a claim of the receiver's.
                          properties:
                            claim:
                              type: string
                            uid:
                              description: |-
                                UID is a type that holds unique ID values, including UUIDs.  Because we
                                don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                intent and helps make sure that UIDs and names do not get conflated.
                              type: string
                          required:
                          - claim
                          - uid
                          type: object
                        type: array
                      committed:
                        description: Committed tells the receiver to bind the copies
                          that it sealed for Fence.
                        type: boolean
                      fence:
                        format: int64
                        type: integer
                      gaveUp:
                        description: GaveUp is a fence for which it will not, and
                          GaveUpFor says why.
                        format: int64
                        type: integer
                      gaveUpFor:
                        description: Problem is one thing that stands in the way.
                        properties:
                          detail:
                            description: Detail says what is wrong, and names the
                              object.
                            type: string
                          object:
                            description: Object is what it is about.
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
                            description: Reason is a stable CamelCase name for a kind
                              of problem. docs/troubleshooting.md lists them all.
                            type: string
                          remedy:
                            description: Remedy says what to do next. It is unset
                              if there is nothing to do but wait.
                            type: string
                        required:
                        - detail
                        - reason
                        type: object
                      keepCopy:
                        description: KeepCopy says that the sender's data may be lost.
                        type: boolean
                      keepFree:
                        description: KeepFree and MaxDowntime are the sender's, which
                          are the pair's.
                        format: int32
                        type: integer
                      maxDowntime:
                        type: string
                      number:
                        description: Number rises with each change but that of Answers,
                          which is the Number of a last letter that was heard.
                        format: int64
                        type: integer
                      open:
                        description: Open says that the receiver has its new volumes.
                        type: boolean
                      problems:
                        description: Problems are why it has given up, or what the
                          receiver waits for.
                        items:
                          description: Problem is one thing that stands in the way.
                          properties:
                            detail:
                              description: Detail says what is wrong, and names the
                                object.
                              type: string
                            object:
                              description: Object is what it is about.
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
                              description: Reason is a stable CamelCase name for a
                                kind of problem. docs/troubleshooting.md lists them
                                all.
                              type: string
                            remedy:
                              description: Remedy says what to do next. It is unset
                                if there is nothing to do but wait.
                              type: string
                          required:
                          - detail
                          - reason
                          type: object
                        type: array
                      ready:
                        description: Ready is the value of Asks for which it has rehearsed.
                        format: int64
                        type: integer
                      round:
                        description: Round is the pass that the sender has ordered,
                          and Fence is the same while that is the final one.
                        format: int64
                        type: integer
                      sealed:
                        description: Sealed is the fence for which it has verified
                          copies, and will do what it is told.
                        format: int64
                        type: integer
                      sizes:
                        description: Sizes are those of the sender's claims that could
                          be measured.
                        items:
                          description: Size is what the data of a claim takes. The
                            claim is named as the receiver names it.
                          properties:
                            bytes:
                              format: int64
                              type: integer
                            claim:
                              type: string
                            inodes:
                              format: int64
                              type: integer
                            sectorBytes:
                              description: SectorBytes is set for a device.
                              format: int64
                              type: integer
                            sharedBytes:
                              format: int64
                              type: integer
                            usedBeyond:
                              description: UsedBeyond says, in a revert, that the
                                device has more than zeros past the end of its old
                                copy.
                              type: boolean
                          required:
                          - claim
                          type: object
                        type: array
                    type: object
                  promised:
                    description: Promised says that the partner may be waiting for
                      this half's word, with a fence up.
                    type: boolean
                  says:
                    description: |-
                      Letter is all that one half of a pair has to tell the other. Each takes the place of those before
                      it, so that any may be lost, repeated or late. It is journalled before it is sent.
                    properties:
                      abort:
                        description: Abort is Failed or Cancelled once a half has
                          given the move up. A receiver then binds nothing more.
                        type: string
                      answers:
                        format: int64
                        type: integer
                      asks:
                        description: Asks is set while the sender wants to cut over.
                          It is another number each time.
                        format: int64
                        type: integer
                      bound:
                        description: Bound are the claims that have their copies.
                        items:
                          description: BoundClaim is a claim of the receiver's.
                          properties:
                            claim:
                              type: string
                            uid:
                              description: |-
                                UID is a type that holds unique ID values, including UUIDs.  Because we
                                don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                                intent and helps make sure that UIDs and names do not get conflated.
                              type: string
                          required:
                          - claim
                          - uid
                          type: object
                        type: array
                      committed:
                        description: Committed tells the receiver to bind the copies
                          that it sealed for Fence.
                        type: boolean
                      fence:
                        format: int64
                        type: integer
                      gaveUp:
                        description: GaveUp is a fence for which it will not, and
                          GaveUpFor says why.
                        format: int64
                        type: integer
                      gaveUpFor:
                        description: Problem is one thing that stands in the way.
                        properties:
                          detail:
                            description: Detail says what is wrong, and names the
                              object.
                            type: string
                          object:
                            description: Object is what it is about.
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
                            description: Reason is a stable CamelCase name for a kind
                              of problem. docs/troubleshooting.md lists them all.
                            type: string
                          remedy:
                            description: Remedy says what to do next. It is unset
                              if there is nothing to do but wait.
                            type: string
                        required:
                        - detail
                        - reason
                        type: object
                      keepCopy:
                        description: KeepCopy says that the sender's data may be lost.
                        type: boolean
                      keepFree:
                        description: KeepFree and MaxDowntime are the sender's, which
                          are the pair's.
                        format: int32
                        type: integer
                      maxDowntime:
                        type: string
                      number:
                        description: Number rises with each change but that of Answers,
                          which is the Number of a last letter that was heard.
                        format: int64
                        type: integer
                      open:
                        description: Open says that the receiver has its new volumes.
                        type: boolean
                      problems:
                        description: Problems are why it has given up, or what the
                          receiver waits for.
                        items:
                          description: Problem is one thing that stands in the way.
                          properties:
                            detail:
                              description: Detail says what is wrong, and names the
                                object.
                              type: string
                            object:
                              description: Object is what it is about.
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
                              description: Reason is a stable CamelCase name for a
                                kind of problem. docs/troubleshooting.md lists them
                                all.
                              type: string
                            remedy:
                              description: Remedy says what to do next. It is unset
                                if there is nothing to do but wait.
                              type: string
                          required:
                          - detail
                          - reason
                          type: object
                        type: array
                      ready:
                        description: Ready is the value of Asks for which it has rehearsed.
                        format: int64
                        type: integer
                      round:
                        description: Round is the pass that the sender has ordered,
                          and Fence is the same while that is the final one.
                        format: int64
                        type: integer
                      sealed:
                        description: Sealed is the fence for which it has verified
                          copies, and will do what it is told.
                        format: int64
                        type: integer
                      sizes:
                        description: Sizes are those of the sender's claims that could
                          be measured.
                        items:
                          description: Size is what the data of a claim takes. The
                            claim is named as the receiver names it.
                          properties:
                            bytes:
                              format: int64
                              type: integer
                            claim:
                              type: string
                            inodes:
                              format: int64
                              type: integer
                            sectorBytes:
                              description: SectorBytes is set for a device.
                              format: int64
                              type: integer
                            sharedBytes:
                              format: int64
                              type: integer
                            usedBeyond:
                              description: UsedBeyond says, in a revert, that the
                                device has more than zeros past the end of its old
                                copy.
                              type: boolean
                          required:
                          - claim
                          type: object
                        type: array
                    type: object
                  sealHeardAt:
                    description: SealHeardAt is when a sender whose fence is idle
                      heard of the seal for that.
                    format: date-time
                    type: string
                  unheard:
                    type: boolean
                type: object
              timeline:
                description: Timeline says where that went. It grows with each step
                  of a cutover.
                items:
                  description: TimedStep is a step of a cutover, and how long it took.
                  properties:
                    duration:
                      type: string
                    step:
                      description: Step is what the controller does next. Each is
                        safe to repeat.
                      type: string
                  required:
                  - duration
                  - step
                  type: object
                type: array
              volumes:
                items:
                  description: MovedVolume is the journal of one claim.
                  properties:
                    accessModes:
                      items:
                        type: string
                      type: array
                    audit:
                      description: Audit is the comparison of an old copy, read whole,
                        with what a tracked final pass had sent of it.
                      properties:
                        differenceCount:
                          format: int64
                          type: integer
                        differences:
                          description: Differences lists the first 100 of DifferenceCount.
                          items:
                            description: Difference is a path at which two directories
                              disagree.
                            properties:
                              detail:
                                type: string
                              path:
                                type: string
                            required:
                            - detail
                            - path
                            type: object
                          type: array
                        error:
                          description: Error says why it could not be made. It is
                            tried again.
                          type: string
                      type: object
                    block:
                      description: Block says that both volumes are raw devices.
                      type: boolean
                    claim:
                      type: string
                    claimUID:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    copyErased:
                      description: CopyErased says that a ready-made volume has been
                        emptied again.
                      type: boolean
                    copyPin:
                      description: CopyPin identifies the directory of the copy, once
                        the agent has begun to write to it.
                      type: string
                    deletedBy:
                      description: |-
                        DeletedBy says what a cleanup has done with that device: the Agent has wiped it, its Provisioner
                        was left to, or Nobody has touched it.
                      type: string
                    deleter:
                      description: Deleter is who deletes the old copy at a cleanup.
                        Unset is DeleterProvisioner.
                      type: string
                    deviceBytes:
                      description: DeviceBytes is the size of a source that is a device,
                        once that is known.
                      format: int64
                      type: integer
                    helper:
                      description: TempName is that of the temporary claim and of
                        the Transfer.
                      type: string
                    keptIn:
                      description: KeptIn names the tool from whose manifests the
                        PersistentVolume comes.
                      type: string
                    manifest:
                      description: Manifest is the new PersistentVolume, for whatever
                        KeptIn names.
                      type: string
                    newClaim:
                      description: NewClaim is what a claim is created or recreated
                        as. The latter is written with the commit.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    newClaimUID:
                      description: NewClaimUID is that of the recreated claim, once
                        it is bound.
                      type: string
                    newVolume:
                      description: |-
                        NewVolume is the PersistentVolume of the copy. It, and the rest that
                        describe it as the fields above do the source, are set as soon as they are known.
                      type: string
                    newVolumeBefore:
                      description: NewVolumeBefore is NewVolume as it was before the
                        move took it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    oldCopy:
                      description: OldCopy is the state of the source, from when the
                        claim has been rebound.
                      type: string
                    oldCopyBytes:
                      description: OldCopyBytes is the size of the device that a revert
                        goes back to, which may be smaller than the source.
                      format: int64
                      type: integer
                    oldVolume:
                      description: OldVolume names the PersistentVolume that keeps
                        the old copy after the commit.
                      type: string
                    origin:
                      description: Origin is where a claim's new volume comes from.
                        Unset is OriginProvisioner.
                      type: string
                    overwrites:
                      description: Overwrites says that the user has agreed to lose
                        what the new device holds.
                      type: boolean
                    overwrittenBy:
                      description: OverwrittenBy names the later move that made the
                        old copy Overwritten, if that is known.
                      type: string
                    provisionedAt:
                      description: ProvisionedAt is when a provisioner made NewVolume.
                      format: date-time
                      type: string
                    reason:
                      description: Reason says why a claim that was not named moves
                        too.
                      type: string
                    rebind:
                      description: Rebind is how a claim is pointed at its new volume.
                        Unset is RebindSwap.
                      type: string
                    result:
                      description: Result is that of the latest pass.
                      properties:
                        bytes:
                          format: int64
                          type: integer
                        contentBytes:
                          format: int64
                          type: integer
                        differenceCount:
                          format: int64
                          type: integer
                        differences:
                          description: Differences lists the first 100 of the DifferenceCount
                            that a Compare found.
                          items:
                            description: Difference is a path at which two directories
                              disagree.
                            properties:
                              detail:
                                type: string
                              path:
                                type: string
                            required:
                            - detail
                            - path
                            type: object
                          type: array
                        digest:
                          type: string
                        duration:
                          type: string
                        files:
                          format: int64
                          type: integer
                        raw:
                          description: Raw says that the one file is a device, or
                            an image of one.
                          type: boolean
                        resumes:
                          format: int64
                          type: integer
                        sentBytes:
                          description: SentBytes, ContentBytes and Resumes are those
                            of this round.
                          format: int64
                          type: integer
                        storedBytes:
                          format: int64
                          type: integer
                        tracked:
                          description: Tracked says that the pass read only what the
                            write tracker named. If there is one, Untracked says why
                            not.
                          type: boolean
                        trustedXattrs:
                          description: TrustedXattrs is false if the agent could not
                            see trusted.* attributes.
                          type: boolean
                        untracked:
                          type: string
                        verifiedAt:
                          description: VerifiedAt is by the destination's clock.
                          format: date-time
                          type: string
                        warmup:
                          description: Warmup is the part of Duration that went to
                            passes by which the tracker earned trust.
                          type: string
                      required:
                      - bytes
                      - digest
                      - duration
                      - files
                      - storedBytes
                      - trustedXattrs
                      type: object
                    reusedBy:
                      description: ReusedBy names a later move that has turned the
                        old copy into the live one.
                      type: string
                    size:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    sourceMount:
                      type: string
                    sourcePath:
                      description: |-
                        SourcePath is a host directory or device. It is empty if there is a SourceMount instead:
                        the volume's path below the volumes directory of a pod that has it mounted.
                      type: string
                    sourcePin:
                      description: SourcePin and TargetPin identify the two directories,
                        if they could be seen before the copy.
                      type: string
                    sourceShared:
                      description: SourceShared says that other nodes can use the
                        source too.
                      type: boolean
                    storageClass:
                      description: StorageClass, Size and AccessModes are what a recreated
                        claim asks for.
                      type: string
                    targetMount:
                      type: string
                    targetOccupied:
                      description: TargetOccupied says that the new place turned out
                        to have the data of another, which is never deleted.
                      type: boolean
                    targetPath:
                      type: string
                    targetPin:
                      type: string
                    targetShared:
                      type: boolean
                    tracked:
                      description: Tracked says that the final pass read only what
                        a write tracker named. The old copy then gets an Audit.
                      type: boolean
                    unusedSince:
                      description: UnusedSince is set while no pod has, or wants,
                        a source that must be mounted to be read.
                      format: date-time
                      type: string
                    volume:
                      description: Volume is empty for a claim that is created.
                      type: string
                    volumeBefore:
                      description: VolumeBefore is the PersistentVolume as it was,
                        in case it is deleted while fenced.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    volumeUID:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - claim
                  - claimUID
                  - helper
                  - oldVolume
                  - sourcePath
                  - volume
                  - volumeBefore
                  - volumeUID
                  type: object
                type: array
              warnings:
                description: Warnings are from preflight.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
