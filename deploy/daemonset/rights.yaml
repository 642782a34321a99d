# The controller and the agents can reach every volume, so the right to give them orders must not be a way round
# the rights to a claim. To read one is to be able to get it and to create a pod beside it, which could mount it.
# With no namespace, a check asks for that right in all of them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mover-pair-rights
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mover.storage]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [volumemoves]
  matchConditions:
    - name: half-of-a-pair
      expression: has(object.spec.partner)
    - name: new-or-relinked
      expression: oldObject == null || object.spec.?link != oldObject.spec.?link
    - name: from-a-user
      expression: request.userInfo.username != 'system:serviceaccount:mover-system:mover-controller'
  validations:
    - expression: >-
        object.spec.partner.side != 'destination' ||
        authorizer.group('').resource('persistentvolumeclaims').namespace(object.spec.namespace).check('get').allowed() &&
        authorizer.group('').resource('pods').namespace(object.spec.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'to send the data of a claim, you must be allowed to get claims and to create pods in namespace ' +
        object.spec.namespace
    - expression: >-
        object.spec.partner.side != 'source' ||
        authorizer.group('').resource('persistentvolumeclaims').namespace(object.spec.namespace).check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'you must be allowed to create claims in namespace ' + object.spec.namespace
    - expression: >-
        !object.spec.partner.claims.exists(claim, has(claim.replaces)) ||
        authorizer.group('').resource('persistentvolumeclaims').namespace(object.spec.namespace).check('delete').allowed()
      reason: Forbidden
      messageExpression: >-
        'to replace a claim, you must be allowed to delete claims in namespace ' + object.spec.namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mover-pair-rights
spec:
  policyName: mover-pair-rights
  validationActions: [Deny]
---
# A Transfer between two node directories needs no more than the right to create it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mover-copy-rights
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mover.storage]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [transfers]
  matchConditions:
    - name: of-a-claim-or-to-elsewhere
      expression: >-
        [object.spec.source, object.spec.destination].exists(end, has(end.claim) || has(end.remote))
    - name: new-or-redirected
      expression: >-
        oldObject == null ||
        object.spec.source != oldObject.spec.source || object.spec.destination != oldObject.spec.destination
    - name: from-a-user
      expression: request.userInfo.username != 'system:serviceaccount:mover-system:mover-controller'
  validations:
    - expression: >-
        has(object.spec.source.remote) ||
        [object.spec.source.?claim.?namespace.orValue('')].all(ns,
        authorizer.group('').resource('persistentvolumeclaims').namespace(ns).check('get').allowed() &&
        authorizer.group('').resource('pods').namespace(ns).check('create').allowed())
      reason: Forbidden
      messageExpression: >-
        'to read the source, you must be allowed to get claims and to create pods in ' +
        (has(object.spec.source.claim) ? 'namespace ' + object.spec.source.claim.namespace : 'every namespace')
    - expression: >-
        has(object.spec.destination.remote) ||
        [object.spec.destination.?claim.?namespace.orValue('')].all(ns,
        authorizer.group('').resource('persistentvolumeclaims').namespace(ns).check('get').allowed() &&
        authorizer.group('').resource('pods').namespace(ns).check('create').allowed())
      reason: Forbidden
      messageExpression: >-
        'to use the destination, you must be allowed to get claims and to create pods in ' +
        (has(object.spec.destination.claim) ? 'namespace ' + object.spec.destination.claim.namespace : 'every namespace')
    # Otherwise a user could answer for one end of somebody else's move.
    - expression: >-
        [object.spec.source, object.spec.destination].all(end, !has(end.remote) ||
        end.remote.?id.orValue('') == object.metadata.name && object.metadata.name.matches('^(copy|verify)-'))
      reason: Forbidden
      message: the ID of a remote end must be the Transfer's name, which must begin with copy- or verify-
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mover-copy-rights
spec:
  policyName: mover-copy-rights
  validationActions: [Deny]
---
# Any other user of our kinds is trusted with all volumes. This one has a role that says otherwise, as in docs/security.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mover-confined-users
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [mover.storage]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [volumemoves, transfers, surveys]
  matchConditions:
    - name: from-a-confined-user
      expression: >-
        authorizer.group('confined.mover.storage').resource('users').check('be').allowed() &&
        !authorizer.group('').resource('pods').check('create').allowed()
  validations:
    - expression: >-
        request.kind.kind != 'VolumeMove' ||
        [request.operation == 'DELETE' ? oldObject : object].all(move,
        authorizer.group('').resource('pods').namespace(move.spec.namespace).check('create').allowed())
      reason: Forbidden
      message: you must be allowed to create pods in the namespace of the move
    - expression: >-
        request.kind.kind != 'VolumeMove' || request.operation != 'CREATE' ||
        !object.spec.?to.?path.hasValue() && !object.spec.?to.?volume.hasValue() &&
        !object.spec.?partner.?claims.orValue([]).exists(claim, claim.?like.?path.hasValue())
      reason: Forbidden
      message: only an administrator may choose a directory or a volume, or make a copy of one that was made by hand
    - expression: >-
        request.kind.kind != 'VolumeMove' || request.operation == 'DELETE' || !has(object.spec.overwrite) ||
        request.operation == 'UPDATE' && object.spec.?overwrite == oldObject.spec.?overwrite
      reason: Forbidden
      message: only an administrator may have a device overwritten
    - expression: >-
        request.kind.kind != 'Transfer' ||
        [request.operation == 'DELETE' ? oldObject : object].all(t,
        (has(t.spec.source.claim) || has(t.spec.destination.claim)) &&
        [t.spec.source, t.spec.destination].all(end, has(end.claim) ?
        authorizer.group('').resource('pods').namespace(end.claim.namespace).check('create').allowed() :
        has(end.remote)))
      reason: Forbidden
      message: you may copy only claims, of namespaces in which you are allowed to create pods
    # The controller finds its own by name, and no name of its begins so.
    - expression: >-
        request.kind.kind == 'VolumeMove' ||
        (request.operation == 'DELETE' ? oldObject : object).metadata.name.matches(
        request.kind.kind == 'Survey' ? '^ask-' : '^(copy-[0-9a-f]{16}|verify-[a-z2-7]{26})$')
      reason: Forbidden
      message: you may use only the names that mover-ctl gives to Transfers and Surveys
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mover-confined-users
spec:
  policyName: mover-confined-users
  validationActions: [Deny]
