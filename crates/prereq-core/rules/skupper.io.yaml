version: 1
group: skupper.io
status: always
kinds:
  Connector:
    references:
      - {path: spec.tlsCredentials, to: Secret, keys: &mutual [ca.crt, tls.crt, tls.key], when: useClientCert}
      - {path: spec.tlsCredentials, to: Secret, keys: ca.crt, when: no useClientCert}
      - {path: spec.selector, to: Pod, syntax: selector, consequence: has nothing to connect to}
      - &site {path: metadata.name, to: Site.skupper.io, syntax: any, consequence: is not configured without one}
    readiness: &status
      states:
        - {state: failed, when: ["status.conditions[type=Ready].reason == Error", "status.conditions[type=Ready].status == False"]}
  Link:
    references:
      - &credentials {path: spec.tlsCredentials, to: Secret, keys: *mutual}
      - {path: spec.settings.proxy-configuration, to: Secret, keys: [host, port]}
      - *site
    readiness: *status
  Listener:
    references: [*credentials, *site]
    provides:
      - {path: spec.host, kind: Service}
    readiness: *status
  RouterAccess:
    references: [*credentials, *site]
    provides:
      - {path: metadata.name, kind: Service}
    children: Service
    readiness: *status
  Site:
    references:
      - {path: spec.serviceAccount, to: ServiceAccount}
    provides:
      - {path: metadata.name, kind: ConfigMap, name: skupper-router}
    readiness: *status
