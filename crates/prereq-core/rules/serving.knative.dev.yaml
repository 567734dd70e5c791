version: 1
group: serving.knative.dev
status: always
kinds:
  Configuration:
    podTemplates: spec.template
    children: Revision.serving.knative.dev
  DomainMapping:
    references:
      - {path: spec.ref.name, to: [Service.serving.knative.dev, Service, "*"], kindFrom: kind, groupFrom: apiVersion, namespaceFrom: namespace}
      - {path: spec.tls.secretName, to: Secret, keys: [tls.crt, tls.key]}
  Revision:
    references:
      - {path: spec, use: podSpec, strength: required, consequence: cannot start without it}
    children: Deployment.apps
  Route:
    references:
      - {path: "spec.traffic[].configurationName", to: Configuration.serving.knative.dev}
    provides:
      - &address {path: metadata.name, kind: Service}
  Service:
    podTemplates: spec.template
    siblings: Service
    provides:
      - *address
      - {path: metadata.name, kind: Configuration.serving.knative.dev}
    children: [Configuration.serving.knative.dev, Route.serving.knative.dev]
