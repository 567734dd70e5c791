version: 1
group: projectcontour.io
fragments:
  service:
    - {path: name, to: Service, portFrom: port, protocol: TCP}
    - {path: validation.caSecret, <<: &delegable {to: Secret, syntax: qualified, grant: TLSCertificateDelegation.projectcontour.io}, keys: ca.crt}
kinds:
  ExtensionService:
    references:
      - {path: "spec.services[].name", to: Service, portFrom: port}
      - {path: spec.validation.caSecret, <<: *delegable, keys: ca.crt}
    readiness: {status: always}
  HTTPProxy:
    references:
      - {path: "spec.routes[].services[]", use: service, consequence: &invalid is invalid without it}
      - {path: "spec.tcpproxy.services[]", use: service, consequence: *invalid}
      - {path: "spec.includes[].name", <<: &child {to: HTTPProxy.projectcontour.io, namespaceFrom: namespace, consequence: *invalid}}
      - {path: "spec.tcpproxy.{include,includes}.name", <<: *child}
      - {path: spec.virtualhost.tls.secretName, <<: *delegable, keys: [tls.crt, tls.key], consequence: *invalid}
      - {path: spec.virtualhost.tls.clientValidation.caSecret, <<: *delegable, keys: ca.crt}
      - {path: spec.virtualhost.tls.clientValidation.crlSecret, <<: *delegable, keys: crl.pem}
      - {path: spec.virtualhost.authorization.extensionRef.name, to: ExtensionService.projectcontour.io, namespaceFrom: namespace}
    readiness:
      status: always
      errors:
        - path: &error status.conditions[type=Valid].errors[].reason
          when: . == ServiceUnresolvedReference
          passesWith: Service
        - {path: *error, when: . == IncludeNotFound, passesWith: HTTPProxy.projectcontour.io}
        - {path: *error, when: . == Orphaned, passesWith: HTTPProxy.projectcontour.io, referrer: true}
        - {path: *error, when: . == SecretNotValid, passesWith: Secret}
        - {path: *error}
  TLSCertificateDelegation:
    references:
      - {path: "spec.delegations[].secretName", to: Secret, strength: harmless}
    permits: {from: "spec.delegations[].targetNamespaces[]", to: secretName}
    readiness: {status: never}
