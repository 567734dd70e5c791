version: 1
group: networking.istio.io
status: never
fragments:
  destination:
    - {path: host, to: Service, syntax: host, portFrom: port.number, consequence: cannot serve this route without it}
kinds:
  DestinationRule:
    references:
      - {path: spec.host, to: Service, syntax: host, strength: harmless, consequence: applies to nothing}
      - {path: "spec.subsets[].labels", to: Pod, syntax: labels, namespaces: "*", strength: harmless, consequence: has an empty subset}
      - {path: spec.**.tls.credentialName, to: Secret, namespaces: "*", when: . lacks /}
  EnvoyFilter: {references: []}
  Gateway:
    siblings: Gateway.gateway.networking.k8s.io
    references:
      - {path: spec.selector, to: Pod, syntax: labels, namespaces: "*", strength: harmless, consequence: configures no proxy}
      # Credentials live beside the proxy, which may be in any namespace.
      - {path: "spec.servers[].tls.{credentialName,caCertCredentialName}", to: Secret, namespaces: "*", when: . lacks /}
      - {path: "spec.servers[].tls.credentialNames[]", to: Secret, namespaces: "*", when: . lacks /}
  ProxyConfig: {references: []}
  ServiceEntry:
    references: []
    provides:
      # Routes may name this host as they would a Service.
      - {path: "spec.hosts[]", kind: Service, when: . lacks .}
  Sidecar:
    references:
      - {path: spec.workloadSelector.labels, to: Pod, syntax: labels, strength: harmless, consequence: applies to nothing}
  VirtualService:
    references:
      - path: spec.**.gateways[]
        to: Gateway.networking.istio.io
        syntax: qualified
        when: [. != mesh, . lacks .svc]
        consequence: is not served there without it
      - {path: "spec.{http,tcp,tls}[].route[].destination", use: destination}
      - {path: "spec.http[].mirror", use: destination, strength: degraded}
      - {path: "spec.http[].delegate.name", to: VirtualService.networking.istio.io, namespaceFrom: namespace}
  WorkloadEntry: {references: []}
  WorkloadGroup: {references: []}
