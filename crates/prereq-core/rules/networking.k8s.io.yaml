version: 1
group: networking.k8s.io
native: true
fragments:
  backend:
    - {path: service.name, to: Service, portFrom: "port.{number,name}", when: port.name != use-annotation}
    - {path: resource.name, to: "*", kindFrom: kind, groupFrom: apiGroup}
kinds:
  IPAddress: {scope: Cluster}
  Ingress:
    references:
      - {path: spec.defaultBackend, use: backend, consequence: &unrouted cannot serve this route without it}
      - {path: "spec.rules[].http.paths[].backend", use: backend, consequence: *unrouted}
      - path: spec.tls[].secretName
        to: Secret
        keys: [tls.crt, tls.key]
        strength: degraded
        consequence: will serve a fallback certificate, or none, without it
      - {path: spec.ingressClassName, to: IngressClass.networking.k8s.io, consequence: is not served without it}
      - {path: metadata, use: issuerAnnotations}
    provides:
      - path: spec.tls[].secretName
        kind: Secret
        keys: &issued [tls.crt, tls.key, ca.crt]
        when: $.metadata.annotations["cert-manager.io/cluster-issuer"]
      - {path: "spec.tls[].secretName", kind: Secret, keys: *issued, when: '$.metadata.annotations["cert-manager.io/issuer"]'}
      - {path: "spec.tls[].secretName", kind: Secret, keys: *issued, when: '$.metadata.annotations["kubernetes.io/tls-acme"] == true'}
    children: Certificate.cert-manager.io
    readiness:
      states:
        - {state: ready, when: status.loadBalancer.ingress}
        - {state: progressing, message: it has no address yet}
  IngressClass:
    scope: Cluster
    otherInstall: "*"
    implicit: [gce, gce-internal, gce-multi-cluster]
    references:
      - {path: spec.parameters.name, to: "*", kindFrom: kind, groupFrom: apiGroup, namespaceFrom: namespace, strength: degraded}
  NetworkPolicy:
    references:
      - {path: spec.podSelector, to: Pod, syntax: selector, strength: harmless, consequence: applies to nothing}
  ServiceCIDR:
    scope: Cluster
    builtIn: {kubernetes: []}
