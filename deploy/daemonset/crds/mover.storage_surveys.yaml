---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: surveys.mover.storage
spec:
  group: mover.storage
  names:
    kind: Survey
    listKind: SurveyList
    plural: surveys
    singular: survey
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .status.answered
      name: Answered
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Survey asks one agent, once, what it sees. It changes nothing
          on the node.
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
            description: SurveySpec is the questions.
            properties:
              directories:
                items:
                  description: DirectoryQuestion is about a directory, which need
                    not exist.
                  properties:
                    beyond:
                      description: Beyond asks whether a device has only zeros from
                        that offset on.
                      format: int64
                      minimum: 0
                      type: integer
                    exclusive:
                      description: Exclusive asks whether a device can be had exclusively.
                      type: boolean
                    form:
                      description: Form is what an agent is to find at a path. Unset
                        is a directory.
                      enum:
                      - Device
                      - Image
                      type: string
                    measure:
                      description: Measure asks for a walk of the whole tree.
                      type: boolean
                    name:
                      description: Name is the asker's, to find the answer by.
                      maxLength: 253
                      type: string
                    path:
                      maxLength: 4096
                      type: string
                  required:
                  - name
                  - path
                  type: object
                maxItems: 256
                type: array
              node:
                maxLength: 253
                type: string
              others:
                description: Others are paths that something else on the node uses.
                  Each answer lists those that lead to its directory.
                items:
                  maxLength: 4096
                  type: string
                maxItems: 4096
                type: array
              peers:
                description: Peers are the nodes whose agents to ping.
                items:
                  description: PeerQuestion is about the agent of another node.
                  properties:
                    hosts:
                      description: Hosts are addresses of the node, to try beside
                        those that its agent publishes.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 16
                      type: array
                    node:
                      maxLength: 253
                      type: string
                    remote:
                      description: Remote is set for an agent of another cluster.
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
                            MoverAgent then gives the key. Addresses are then only
                            hosts.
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
                  type: object
                maxItems: 256
                type: array
            required:
            - node
            type: object
            x-kubernetes-validations:
            - message: cannot be changed
              rule: self == oldSelf
          status:
            description: SurveyStatus is the answers.
            properties:
              answered:
                type: boolean
              directories:
                items:
                  description: DirectoryAnswer answers the question of the same name.
                  properties:
                    aliases:
                      description: Aliases are those of the Others that lie at, above
                        or below it, but only by a symlink or a mount.
                      items:
                        type: string
                      type: array
                    bytes:
                      format: int64
                      type: integer
                    device:
                      description: Device is set for one. It is Empty if it is blank,
                        and Bytes is its size.
                      properties:
                        busy:
                          description: 'Busy answers exclusive: it is mounted, or
                            claimed by another program or device.'
                          type: boolean
                        holders:
                          description: Holders are the first devices that the node
                            has built on it, such as dm-3.
                          items:
                            type: string
                          type: array
                        holds:
                          description: Holds says why it is not blank, as in "an XFS
                            filesystem".
                          type: string
                        passing:
                          description: Passing says that it has no name of its own,
                            and so gets another pin at the next boot.
                          type: boolean
                        sectorBytes:
                          description: SectorBytes is the size of a logical sector.
                          format: int64
                          type: integer
                        unfollowed:
                          description: Unfollowed are those of the Others whose links
                            lead out of the agent's roots, and so perhaps to it.
                          items:
                            type: string
                          type: array
                        usedBeyond:
                          description: 'UsedBeyond answers beyond: it has something
                            other than zeros there.'
                          type: boolean
                      required:
                      - sectorBytes
                      type: object
                    disk:
                      description: Disk is the filesystem on which a directory lies,
                        or would lie once made.
                      properties:
                        bytes:
                          format: int64
                          type: integer
                        device:
                          description: Device tells the filesystems of one node apart.
                          type: string
                        freeBytes:
                          format: int64
                          type: integer
                        freeInodes:
                          format: int64
                          type: integer
                        inodes:
                          description: Inodes is 0 if the filesystem has no fixed
                            number of them.
                          format: int64
                          type: integer
                        kubelet:
                          description: Kubelet says that the kubelet's own directory
                            is on it too.
                          type: boolean
                      required:
                      - bytes
                      - device
                      - freeBytes
                      type: object
                    empty:
                      type: boolean
                    error:
                      type: string
                    files:
                      description: Files, Inodes and Bytes are what a copy of it takes,
                        if it was measured.
                      format: int64
                      type: integer
                    filesystem:
                      description: Filesystem needs CanKeepLayout.
                      properties:
                        name:
                          type: string
                        noCOW:
                          description: NoCOW is btrfs's flag C, Reserves is fallocate,
                            and Shares is extents that files have in common.
                          type: boolean
                        reserves:
                          type: boolean
                        shares:
                          type: boolean
                        tracksWrites:
                          description: TracksWrites means that a pass can tell an
                            unchanged file without reading it.
                          type: boolean
                      required:
                      - name
                      type: object
                    inodes:
                      format: int64
                      type: integer
                    mount:
                      type: boolean
                    mountedAt:
                      description: MountedAt are the first other paths at which it,
                        or a part of it, is mounted, but for the kubelet's.
                      items:
                        type: string
                      type: array
                    mounts:
                      description: Mounts are the first mount points below it, of
                        files too.
                      items:
                        type: string
                      type: array
                    name:
                      type: string
                    newestChange:
                      description: NewestChange is the latest ctime in the tree, if
                        it was measured and all of it could be read.
                      format: date-time
                      type: string
                    noCOWFiles:
                      description: NoCOWFiles have btrfs's flag C.
                      format: int64
                      type: integer
                    pin:
                      description: Pin identifies the directory. It is unset if there
                        is none.
                      type: string
                    place:
                      description: Place is where it lies, or would lie once made.
                        It, and all that follows, needs CanLocate.
                      properties:
                        changedAt:
                          description: ChangedAt is the ctime of the directory itself,
                            if it exists.
                          format: date-time
                          type: string
                        filesystem:
                          description: |-
                            Filesystem is the same for every agent that has it: a server's name for a networked
                            one, and otherwise the kernel's boot ID and the device.
                          type: string
                        networked:
                          description: Networked says that it is of a kind that several
                            machines can mount.
                          type: boolean
                        path:
                          description: Path starts at the top of that filesystem.
                          type: string
                      required:
                      - filesystem
                      - path
                      type: object
                    reservedBytes:
                      description: ReservedBytes is the part that is set aside, and
                        not written.
                      format: int64
                      type: integer
                    sharedBytes:
                      description: SharedBytes is the part of Bytes that a filesystem
                        which shares extents does not need.
                      format: int64
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              peers:
                items:
                  description: PeerAnswer is the outcome of a ping.
                  properties:
                    error:
                      type: string
                    node:
                      type: string
                    roundTrip:
                      type: string
                  required:
                  - node
                  type: object
                type: array
              started:
                description: Started is set when the agent takes the survey up, and
                  Answered with the answers.
                type: boolean
              waited:
                description: Waited is how long the agent waited for devices to be
                  lent, before it looked at anything.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
