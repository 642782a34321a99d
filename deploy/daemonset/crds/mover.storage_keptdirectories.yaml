---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: keptdirectories.mover.storage
spec:
  group: mover.storage
  names:
    kind: KeptDirectory
    listKind: KeptDirectoryList
    plural: keptdirectories
    singular: keptdirectory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.path
      name: Path
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.copy.node
      name: Kept on
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          KeptDirectory is a host directory that is kept on another node while its machine is replaced. A drain makes one for
          each in a Node's annotation mover.storage/keep-dirs, and it goes when the directory is back. To delete one before
          that gives its copy up, and erases nothing.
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
            description: KeptDirectorySpec says where the directory belongs.
            properties:
              node:
                maxLength: 253
                type: string
              path:
                maxLength: 4096
                pattern: ^/
                type: string
            required:
            - node
            - path
            type: object
            x-kubernetes-validations:
            - message: cannot be changed
              rule: self == oldSelf
          status:
            description: KeptDirectoryStatus is the journal. Each place is stored
              here before it is written to, or erased.
            properties:
              agentKey:
                description: AgentKey is that of the agent which had Home. Another
                  key means another disk.
                format: byte
                type: string
              begun:
                description: Begun counts the places that have been Next. It names
                  their Transfers.
                format: int32
                type: integer
              bytes:
                description: Bytes is the size of the data, and Empty says that the
                  directory has no entries.
                format: int64
                type: integer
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
              copy:
                description: Copy has the data while it is away.
                properties:
                  node:
                    type: string
                  nodeUID:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                  path:
                    type: string
                  pin:
                    description: Pin identifies the directory, once an agent has seen
                      it.
                    type: string
                required:
                - node
                - nodeUID
                - path
                type: object
              discarded:
                description: Discarded are the copies that have yet to be erased.
                items:
                  description: KeptPlace is a directory of one machine.
                  properties:
                    node:
                      type: string
                    nodeUID:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                    path:
                      type: string
                    pin:
                      description: Pin identifies the directory, once an agent has
                        seen it.
                      type: string
                  required:
                  - node
                  - nodeUID
                  - path
                  type: object
                type: array
              empty:
                type: boolean
              halfRestored:
                description: HalfRestored is the failure of a restore that has left
                  a part of the data on the new machine.
                type: string
              home:
                description: 'Home is the directory itself: on the machine that it
                  leaves, and in the end on the new one.'
                properties:
                  node:
                    type: string
                  nodeUID:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                  path:
                    type: string
                  pin:
                    description: Pin identifies the directory, once an agent has seen
                      it.
                    type: string
                required:
                - node
                - nodeUID
                - path
                type: object
              incomplete:
                description: Incomplete says that the machine went before the last
                  pass, so that Copy may lack writes.
                type: boolean
              message:
                type: string
              next:
                description: Next is the place that is being written.
                properties:
                  node:
                    type: string
                  nodeUID:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                  path:
                    type: string
                  pin:
                    description: Pin identifies the directory, once an agent has seen
                      it.
                    type: string
                required:
                - node
                - nodeUID
                - path
                type: object
              phase:
                description: KeptPhase is how far a KeptDirectory has come.
                type: string
              reason:
                description: Reason is a stable CamelCase name for a kind of problem.
                  docs/troubleshooting.md lists them all.
                type: string
              since:
                description: Since is when it first had this Phase and Reason.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
