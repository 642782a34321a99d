---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: moveragents.mover.storage
spec:
  group: mover.storage
  names:
    kind: MoverAgent
    listKind: MoverAgentList
    plural: moveragents
    singular: moveragent
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.hosts
      name: Hosts
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: MoverAgent is what the agent of the node of the same name says
          of itself.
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
          status:
            description: MoverAgentStatus is how to reach an agent, and what it can
              reach.
            properties:
              capabilities:
                description: Capabilities are what the agent can do that the first
                  release's cannot.
                items:
                  description: Capability is something that not every release of the
                    agent can do.
                  type: string
                type: array
                x-kubernetes-list-type: set
              hosts:
                description: Hosts are the addresses at which it listens on the UDP
                  Port.
                items:
                  type: string
                type: array
              kubeletDevices:
                description: KubeletDevices is where the kubelet maps CSI block volumes,
                  if the agent may be lent devices.
                type: string
              kubeletPods:
                description: KubeletPods is the kubelet's pods directory, if the agent
                  may reach volumes that are mounted there.
                type: string
              port:
                format: int32
                type: integer
              publicKey:
                description: PublicKey is an Ed25519 key. Its private half never leaves
                  the node.
                format: byte
                type: string
              roots:
                items:
                  description: Root is a host directory that an agent has mounted.
                  properties:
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
                    error:
                      description: Error says why the agent cannot look at it.
                      type: string
                    filesystem:
                      description: Filesystem says what a kind of filesystem can do,
                        of the things that not every one can.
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
                    freeBytes:
                      format: int64
                      type: integer
                    path:
                      type: string
                  required:
                  - freeBytes
                  - path
                  type: object
                type: array
              socketBufferBytes:
                description: SocketBufferBytes is the lower of the kernel's limits
                  on a socket's two buffers, or 0 if it is not known.
                format: int64
                type: integer
              tracksWrites:
                description: TracksWrites says that the agent was started with --track-writes.
                type: boolean
              version:
                type: string
            required:
            - port
            - publicKey
            - version
            type: object
        required:
        - status
        type: object
    served: true
    storage: true
    subresources: {}
