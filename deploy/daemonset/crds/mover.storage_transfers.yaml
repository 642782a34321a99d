---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: transfers.mover.storage
spec:
  group: mover.storage
  names:
    kind: Transfer
    listKind: TransferList
    plural: transfers
    singular: transfer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.source.node
      name: From
      type: string
    - jsonPath: .spec.destination.node
      name: To
      type: string
    - jsonPath: .spec.round
      name: Round
      type: integer
    - jsonPath: .status.source.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Transfer is an order to two agents, from the controller or from
          `transfer copy`, and their progress.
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
            description: TransferSpec is the order.
            properties:
              allowFSGroup:
                description: AllowFSGroup has a Compare pass over what a pod's fsGroup
                  has changed in the source.
                type: boolean
              allowOtherSectorSize:
                description: AllowOtherSectorSize allows a device whose logical sectors
                  have another size than the source's.
                type: boolean
              allowSmaller:
                description: AllowSmaller allows a device that is smaller than the
                  source, if only zeros are left out.
                type: boolean
              audit:
                description: Audit also reads both copies whole.
                type: boolean
              auditSource:
                description: AuditSource, on a closed transfer, has the source read
                  whole, and compared with what was sent.
                type: boolean
              bytesPerSecond:
                description: BytesPerSecond limits the rate on the wire; 0 is no limit.
                format: int64
                type: integer
              closed:
                description: Closed ends the transfer for good.
                type: boolean
              destination:
                description: Endpoint is a directory on a node.
                properties:
                  block:
                    description: Block says that Path is a block device. A remote
                      end may have it too.
                    type: boolean
                  claim:
                    description: Claim is the one whose volume has the directory,
                      if that is how it was asked for. The controller checks that.
                    properties:
                      name:
                        maxLength: 253
                        type: string
                      namespace:
                        maxLength: 63
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  expectedPin:
                    description: ExpectedPin identifies a device that was found blank,
                      and may be written only if it still is.
                    type: string
                  hosts:
                    description: Hosts are addresses of the node, to try beside those
                      that its agent publishes.
                    items:
                      type: string
                    type: array
                  keepDirectory:
                    description: KeepDirectory has an erase leave the directory itself,
                      which was there before.
                    type: boolean
                  mounted:
                    description: Mounted says that Path is at or below where the kubelet
                      mounts a volume for a pod. It changes with the pod.
                    type: boolean
                  node:
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  path:
                    maxLength: 4096
                    type: string
                  pin:
                    description: 'Pin identifies a directory that an earlier transfer
                      knew: an old copy, which may be written over or erased.'
                    type: string
                  remote:
                    description: Remote stands for all of the above, at an end that
                      this Transfer gives no orders to.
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
                required:
                - node
                - path
                type: object
                x-kubernetes-validations:
                - message: a remote end has no node and no claim
                  rule: '!has(self.remote) || size(self.node) == 0 && !has(self.claim)'
                - message: block cannot be changed; an older mover-ctl drops it, so
                    upgrade that
                  rule: self.?block.orValue(false) == oldSelf.?block.orValue(false)
                - message: the path cannot be changed
                  rule: self.path == oldSelf.path || oldSelf.?mounted.orValue(false)
              devices:
                description: Devices allows device nodes.
                type: boolean
              dropACLs:
                description: DropACLs leaves out the kinds of ACL that one of the
                  two filesystems lacks.
                type: boolean
              dropOwners:
                description: DropOwners leaves out what a remote end that is not root
                  could not keep.
                type: boolean
              erase:
                description: Erase, on a closed transfer, has that side delete what
                  is left of its directory.
                enum:
                - source
                - destination
                type: string
              final:
                description: Final makes a change to the source an error, and seals
                  the copy once verified.
                type: boolean
              keepFree:
                description: KeepFree is the percentage of the destination's disk
                  to leave free, if the kubelet shares it.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              letter:
                description: Letter makes this a transfer of no data, which carries
                  the letters of a pair.
                properties:
                  abort:
                    description: Abort is Failed or Cancelled once a half has given
                      the move up. A receiver then binds nothing more.
                    type: string
                  answers:
                    format: int64
                    type: integer
                  asks:
                    description: Asks is set while the sender wants to cut over. It
                      is another number each time.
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
                    description: Committed tells the receiver to bind the copies that
                      it sealed for Fence.
                    type: boolean
                  fence:
                    format: int64
                    type: integer
                  gaveUp:
                    description: GaveUp is a fence for which it will not, and GaveUpFor
                      says why.
                    format: int64
                    type: integer
                  gaveUpFor:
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
                        description: Remedy says what to do next. It is unset if there
                          is nothing to do but wait.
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
                    description: Problems are why it has given up, or what the receiver
                      waits for.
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
                  ready:
                    description: Ready is the value of Asks for which it has rehearsed.
                    format: int64
                    type: integer
                  round:
                    description: Round is the pass that the sender has ordered, and
                      Fence is the same while that is the final one.
                    format: int64
                    type: integer
                  sealed:
                    description: Sealed is the fence for which it has verified copies,
                      and will do what it is told.
                    format: int64
                    type: integer
                  sizes:
                    description: Sizes are those of the sender's claims that could
                      be measured.
                    items:
                      description: Size is what the data of a claim takes. The claim
                        is named as the receiver names it.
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
                          description: UsedBeyond says, in a revert, that the device
                            has more than zeros past the end of its old copy.
                          type: boolean
                      required:
                      - claim
                      type: object
                    type: array
                type: object
              live:
                description: Live has a Final pass take a change as any other pass
                  does.
                type: boolean
              mode:
                description: Mode is unset for the passes of a move. Copy makes a
                  mirror, and Compare writes nothing.
                enum:
                - Copy
                - Compare
                type: string
              overwrite:
                description: Overwrite lets a Copy replace other data in the destination.
                type: boolean
              paused:
                description: Paused has both agents let go of their directories for
                  now.
                type: boolean
              round:
                description: Round is raised for each pass.
                format: int64
                minimum: 1
                type: integer
              source:
                description: Endpoint is a directory on a node.
                properties:
                  block:
                    description: Block says that Path is a block device. A remote
                      end may have it too.
                    type: boolean
                  claim:
                    description: Claim is the one whose volume has the directory,
                      if that is how it was asked for. The controller checks that.
                    properties:
                      name:
                        maxLength: 253
                        type: string
                      namespace:
                        maxLength: 63
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  expectedPin:
                    description: ExpectedPin identifies a device that was found blank,
                      and may be written only if it still is.
                    type: string
                  hosts:
                    description: Hosts are addresses of the node, to try beside those
                      that its agent publishes.
                    items:
                      type: string
                    type: array
                  keepDirectory:
                    description: KeepDirectory has an erase leave the directory itself,
                      which was there before.
                    type: boolean
                  mounted:
                    description: Mounted says that Path is at or below where the kubelet
                      mounts a volume for a pod. It changes with the pod.
                    type: boolean
                  node:
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  path:
                    maxLength: 4096
                    type: string
                  pin:
                    description: 'Pin identifies a directory that an earlier transfer
                      knew: an old copy, which may be written over or erased.'
                    type: string
                  remote:
                    description: Remote stands for all of the above, at an end that
                      this Transfer gives no orders to.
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
                required:
                - node
                - path
                type: object
                x-kubernetes-validations:
                - message: a remote end has no node and no claim
                  rule: '!has(self.remote) || size(self.node) == 0 && !has(self.claim)'
                - message: block cannot be changed; an older mover-ctl drops it, so
                    upgrade that
                  rule: self.?block.orValue(false) == oldSelf.?block.orValue(false)
                - message: the path cannot be changed
                  rule: self.path == oldSelf.path || oldSelf.?mounted.orValue(false)
              track:
                description: Track lets a pass read only what the write tracker names,
                  if the source's agent has one.
                type: boolean
            required:
            - destination
            - round
            - source
            type: object
            x-kubernetes-validations:
            - message: a claim cannot be changed
              rule: has(self.source.claim) == has(oldSelf.source.claim) && has(self.destination.claim)
                == has(oldSelf.destination.claim)
            - message: a claim's path can change only with a new round
              rule: self.round > oldSelf.round || (!has(self.source.claim) || self.source.path
                == oldSelf.source.path) && (!has(self.destination.claim) || self.destination.path
                == oldSelf.destination.path)
            - message: a claim needs a mode
              rule: '!has(self.source.claim) && !has(self.destination.claim) || has(self.mode)'
            - message: the mode for a claim cannot be changed
              rule: '!has(self.source.claim) && !has(self.destination.claim) || has(self.mode)
                && has(oldSelf.mode) && self.mode == oldSelf.mode'
            - message: a claim cannot be erased
              rule: '!has(self.erase) || !has(self.source.claim) && !has(self.destination.claim)'
            - message: round cannot go down
              rule: self.round >= oldSelf.round
            - message: a closed transfer stays closed
              rule: '!oldSelf.?closed.orValue(false) || self.?closed.orValue(false)'
          status:
            default: {}
            description: TransferStatus has a part for each agent to write.
            properties:
              clearance:
                description: Clearance is the controller's to write.
                properties:
                  problems:
                    description: Problems are why it may not.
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
                  round:
                    format: int64
                    type: integer
                required:
                - round
                type: object
              destination:
                description: SideStatus is one agent's view.
                properties:
                  apiRoundTrip:
                    description: APIRoundTrip is the least time that the agent has
                      taken to read this Transfer from the API server.
                    type: string
                  audit:
                    description: Audit answers spec.auditSource.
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
                        description: Error says why it could not be made. It is tried
                          again.
                        type: string
                    type: object
                  bytesPerSecond:
                    description: BytesPerSecond is how fast DoneBytes has been growing
                      lately.
                    format: int64
                    type: integer
                  doneBytes:
                    format: int64
                    type: integer
                  erased:
                    description: 'Erased answers spec.erase: the directory is gone.'
                    type: boolean
                  heard:
                    description: Heard answers spec.letter with the other end's.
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
                  message:
                    type: string
                  pin:
                    description: Pin identifies the directory, and proves that it
                      belongs to this transfer.
                    type: string
                  reason:
                    type: string
                  relayPort:
                    description: RelayPort is the TCP port, on the node's loopback,
                      that takes the tunnel of a relay.
                    format: int32
                    type: integer
                  released:
                    description: 'Released answers spec.closed: the agent has let
                      go of the directory.'
                    type: boolean
                  result:
                    description: Result is set once Round has run to its end. The
                      destination's, in a final round, is the seal.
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
                        description: Raw says that the one file is a device, or an
                          image of one.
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
                        description: Warmup is the part of Duration that went to passes
                          by which the tracker earned trust.
                        type: string
                    required:
                    - bytes
                    - digest
                    - duration
                    - files
                    - storedBytes
                    - trustedXattrs
                    type: object
                  resumes:
                    format: int64
                    type: integer
                  round:
                    description: Round is the one that State is about.
                    format: int64
                    type: integer
                  sentBytes:
                    format: int64
                    type: integer
                  since:
                    description: Since is when it began to be Waiting for this Reason.
                    format: date-time
                    type: string
                  state:
                    type: string
                  totalBytes:
                    format: int64
                    type: integer
                type: object
              source:
                description: SideStatus is one agent's view.
                properties:
                  apiRoundTrip:
                    description: APIRoundTrip is the least time that the agent has
                      taken to read this Transfer from the API server.
                    type: string
                  audit:
                    description: Audit answers spec.auditSource.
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
                        description: Error says why it could not be made. It is tried
                          again.
                        type: string
                    type: object
                  bytesPerSecond:
                    description: BytesPerSecond is how fast DoneBytes has been growing
                      lately.
                    format: int64
                    type: integer
                  doneBytes:
                    format: int64
                    type: integer
                  erased:
                    description: 'Erased answers spec.erase: the directory is gone.'
                    type: boolean
                  heard:
                    description: Heard answers spec.letter with the other end's.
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
                  message:
                    type: string
                  pin:
                    description: Pin identifies the directory, and proves that it
                      belongs to this transfer.
                    type: string
                  reason:
                    type: string
                  relayPort:
                    description: RelayPort is the TCP port, on the node's loopback,
                      that takes the tunnel of a relay.
                    format: int32
                    type: integer
                  released:
                    description: 'Released answers spec.closed: the agent has let
                      go of the directory.'
                    type: boolean
                  result:
                    description: Result is set once Round has run to its end. The
                      destination's, in a final round, is the seal.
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
                        description: Raw says that the one file is a device, or an
                          image of one.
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
                        description: Warmup is the part of Duration that went to passes
                          by which the tracker earned trust.
                        type: string
                    required:
                    - bytes
                    - digest
                    - duration
                    - files
                    - storedBytes
                    - trustedXattrs
                    type: object
                  resumes:
                    format: int64
                    type: integer
                  round:
                    description: Round is the one that State is about.
                    format: int64
                    type: integer
                  sentBytes:
                    format: int64
                    type: integer
                  since:
                    description: Since is when it began to be Waiting for this Reason.
                    format: date-time
                    type: string
                  state:
                    type: string
                  totalBytes:
                    format: int64
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
