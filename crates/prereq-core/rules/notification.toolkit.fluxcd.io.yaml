version: 1
group: notification.toolkit.fluxcd.io
kinds:
  Alert:
    references:
      - {path: spec.providerRef.name, to: Provider.notification.toolkit.fluxcd.io, consequence: sends nothing without it}
    readiness: {status: sometimes}
  Provider:
    references:
      - {path: "spec.{secretRef,certSecretRef,proxySecretRef}.name", to: Secret}
      - {path: spec.serviceAccountName, to: ServiceAccount}
    readiness: {status: sometimes}
  Receiver:
    references:
      - {path: spec.secretRef.name, to: Secret, keys: token}
    readiness: {status: always}
