version: 1
group: traefik.io
status: never
fragments:
  # A name with `@` belongs to another provider.
  middleware:
    - {path: name, to: Middleware.traefik.io, namespaceFrom: namespace, when: . lacks @}
  service:
    - {path: name, to: [Service, TraefikService.traefik.io], kindFrom: kind, namespaceFrom: namespace, portFrom: port, when: . lacks @}
    - {path: serversTransport, to: ServersTransport.traefik.io, when: . lacks @}
  tls:
    - {path: secretName, to: Secret, keys: [tls.crt, tls.key], strength: degraded, consequence: will serve the default certificate without it}
    - {path: options.name, to: TLSOption.traefik.io, namespaceFrom: namespace, when: [. lacks @, . != default]}
  transport:
    - {path: "{certificatesSecrets,rootCAsSecrets}[]", to: Secret}
    - {path: "rootCAs[].secret", to: Secret}
    - {path: "rootCAs[].configMap", to: ConfigMap}
kinds:
  IngressRoute:
    references:
      - {path: "spec.routes[].services[]", use: service, consequence: &unrouted cannot serve this route without it}
      - {path: "spec.routes[].**.middlewares[]", use: middleware, consequence: *unrouted}
      - {path: "spec.parentRefs[].name", to: IngressRoute.traefik.io, namespaceFrom: namespace}
      - &tls {path: spec.tls, use: tls}
  IngressRouteTCP:
    references:
      - {path: "spec.routes[].services[].name", to: Service, namespaceFrom: namespace, portFrom: port}
      - {path: "spec.routes[].services[].serversTransport", to: ServersTransportTCP.traefik.io, when: . lacks @}
      - {path: "spec.routes[].middlewares[].name", to: MiddlewareTCP.traefik.io, namespaceFrom: namespace, when: . lacks @}
      - *tls
  IngressRouteUDP:
    references:
      - {path: "spec.routes[].services[].name", to: Service, namespaceFrom: namespace, portFrom: port}
  Middleware:
    references:
      - {path: "spec.{basicAuth,digestAuth}.secret", to: Secret}
      - {path: "spec.forwardAuth.tls.{caSecret,certSecret}", to: Secret}
      - {path: "spec.chain.middlewares[]", use: middleware}
      - {path: spec.errors.service, use: service}
  MiddlewareTCP: {references: []}
  ServersTransport:
    references:
      - {path: spec, use: transport}
  ServersTransportTCP:
    references:
      - {path: spec.tls, use: transport}
  TLSOption:
    references:
      - {path: "spec.clientAuth.secretNames[]", to: Secret}
  TLSStore:
    references:
      - {path: spec.**.secretName, to: Secret, keys: [tls.crt, tls.key]}
  TraefikService:
    references:
      - {path: "spec.{weighted,highestRandomWeight}.services[]", use: service}
      - {path: spec.mirroring, use: service}
      - {path: "spec.mirroring.mirrors[]", use: service, strength: degraded}
      - {path: "spec.failover.{service,fallback}", use: service}
