version: 1
group: kuadrant.io
status: always
kinds:
  TLSPolicy:
    references:
      - {path: spec.targetRef.name, to: Gateway.gateway.networking.k8s.io, sectionFrom: sectionName}
      - path: spec.issuerRef.name
        to: [Issuer.cert-manager.io, ClusterIssuer.cert-manager.io]
        kindFrom: kind
        groupFrom: group
        ready: true
        consequence: is not enforced without it
    children: Certificate.cert-manager.io
