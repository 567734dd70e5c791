version: 1
group: gateway.networking.k8s.io
status: always
fragments:
  parent:
    - path: name
      to: [Gateway.gateway.networking.k8s.io, ListenerSet.gateway.networking.k8s.io, Service, "*"]
      kindFrom: kind
      groupFrom: group
      namespaceFrom: namespace
      portFrom: port
      sectionFrom: sectionName
      attaches: true
      consequence: cannot attach without it
  backend:
    - path: name
      to: [Service, "*"]
      kindFrom: kind
      groupFrom: group
      namespaceFrom: namespace
      portFrom: port
      grant: &grant ReferenceGrant.gateway.networking.k8s.io
      consequence: cannot serve this rule without it
  filter:
    - {path: requestMirror.backendRef, use: backend, strength: degraded}
    - {path: extensionRef.name, to: "*", kindFrom: kind, groupFrom: group}
  certificate:
    - path: name
      to: [Secret, "*"]
      kindFrom: kind
      groupFrom: group
      namespaceFrom: namespace
      keys: [tls.crt, tls.key]
      grant: *grant
      consequence: cannot use TLS here without it
kinds:
  BackendTLSPolicy:
    references:
      - {path: "spec.targetRefs[].name", to: [Service, "*"], kindFrom: kind, groupFrom: group, sectionFrom: sectionName}
      - path: spec.validation.caCertificateRefs[].name
        to: [ConfigMap, Secret, "*"]
        kindFrom: kind
        groupFrom: group
        keys: ca.crt
  GRPCRoute: &filtered
    references:
      - &parents {path: "spec.parentRefs[]", use: parent}
      - &backends {path: "spec.rules[].backendRefs[]", use: backend}
      - {path: "spec.rules[].filters[]", use: filter}
      - {path: "spec.rules[].backendRefs[].filters[]", use: filter}
    readiness: &route
      errors:
        - path: status.parents[].conditions[status=False].reason
          when: . == BackendNotFound
          passesWith: Service
        - path: status.parents[].conditions[status=False].reason
          when: . == RefNotPermitted
          passesWith: *grant
        - path: status.parents[].conditions[status=False].reason
          when: . == NoMatchingParent|NotAllowedByListeners|NoMatchingListenerHostname
          passesWith: [Gateway.gateway.networking.k8s.io, ListenerSet.gateway.networking.k8s.io, Namespace]
        - path: status.parents[].conditions[status=False].reason
          when: . == UnsupportedValue|IncompatibleFilters|InvalidKind
  Gateway:
    siblings: Gateway.networking.istio.io
    references:
      - {path: spec.gatewayClassName, to: GatewayClass.gateway.networking.k8s.io, consequence: is not served without it}
      - &certificates {path: "spec.listeners[].tls.certificateRefs[]", use: certificate, when: mode != Passthrough}
      - {path: spec.tls.backend.clientCertificateRef, use: certificate}
      - path: spec.tls.frontend.**.caCertificateRefs[].name
        to: [ConfigMap, Secret, "*"]
        kindFrom: kind
        groupFrom: group
        namespaceFrom: namespace
        keys: ca.crt
        grant: *grant
      - {path: spec.infrastructure.parametersRef.name, to: [ConfigMap, "*"], kindFrom: kind, groupFrom: group}
      - &issuer {path: metadata, use: issuerAnnotations}
    provides: &issued
      - path: spec.listeners[].tls.certificateRefs[].name
        kind: Secret
        keys: [tls.crt, tls.key, ca.crt]
        when: ['$.metadata.annotations["cert-manager.io/cluster-issuer"]', ^.^.hostname]
      - path: spec.listeners[].tls.certificateRefs[].name
        kind: Secret
        keys: [tls.crt, tls.key, ca.crt]
        when: ['$.metadata.annotations["cert-manager.io/issuer"]', ^.^.hostname]
    children: Certificate.cert-manager.io
    readiness:
      errors:
        - path: status.listeners[].conditions[status=False].reason
          when: . == InvalidCertificateRef
          passesWith: Secret
        - path: status.listeners[].conditions[status=False].reason
          when: . == RefNotPermitted
          passesWith: *grant
  GatewayClass:
    scope: Cluster
    otherInstall: "*"
    references:
      - {path: spec.parametersRef.name, to: [ConfigMap, "*"], kindFrom: kind, groupFrom: group, namespaceFrom: namespace}
  HTTPRoute: *filtered
  ListenerSet:
    references:
      - {path: spec.parentRef.name, to: Gateway.gateway.networking.k8s.io, namespaceFrom: namespace}
      - *certificates
      - *issuer
    provides: *issued
  ReferenceGrant:
    references: []
    permits: {from: "spec.from[]", to: "to[]"}
    readiness: {status: never}
  TCPRoute: &plain
    references: [*parents, *backends]
    readiness: *route
  TLSRoute: *plain
  UDPRoute: *plain
