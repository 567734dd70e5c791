version: 1
group: rbac.authorization.k8s.io
native: true
fragments:
  roleRef:
    - path: name
      to: [Role.rbac.authorization.k8s.io, ClusterRole.rbac.authorization.k8s.io]
      kindFrom: kind
      strength: before
      consequence: grants nothing without it, and is refused unless its author may bind any role
  subject:
    - path: name
      to: ServiceAccount
      namespaceFrom: namespace
      when: kind == ServiceAccount
      strength: harmless
      consequence: grants this subject nothing until it exists
kinds:
  ClusterRole:
    scope: Cluster
    siblings: Role.rbac.authorization.k8s.io
    # The `system:` roles vary with the version.
    builtIn: {cluster-admin: [], admin: [], edit: [], view: [], "system:*": []}
  ClusterRoleBinding:
    scope: Cluster
    builtIn: {cluster-admin: [], "system:*": []}
    references: &binding
      - {path: roleRef, use: roleRef}
      - {path: "subjects[]", use: subject}
  Role:
    siblings: ClusterRole.rbac.authorization.k8s.io
    builtIn:
      kube-system/extension-apiserver-authentication-reader: []
      "kube-system/system:*": []
      "kube-public/system:*": []
  RoleBinding:
    references: *binding
