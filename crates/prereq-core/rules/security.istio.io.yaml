version: 1
group: security.istio.io
status: never
kinds:
  AuthorizationPolicy: &policy
    references:
      - &workloads {path: spec.selector, to: Pod, syntax: selector, strength: harmless, consequence: applies to nothing}
      - path: spec.targetRefs[].name
        to: [Service, Gateway.gateway.networking.k8s.io, "*"]
        kindFrom: kind
        groupFrom: group
        strength: degraded
        consequence: is not enforced there without it
  PeerAuthentication:
    references: [*workloads]
  RequestAuthentication: *policy
