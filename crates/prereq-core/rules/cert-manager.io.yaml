version: 1
group: cert-manager.io
status: always
fragments:
  issuerSpec:
    - {path: ca.secretName, to: Secret, keys: [tls.crt, tls.key]}
    - {path: acme.externalAccountBinding.keySecretRef.name, to: Secret, keysFrom: key}
    - path: acme.privateKeySecretRef.name
      to: Secret
      keysFrom: key
      when: ^.disableAccountKeyGeneration
    - path: "acme.solvers[].dns01.*.{accountSecretRef,accessTokenSecretRef,clientSecretSecretRef,\
        clientTokenSecretRef,serviceAccountSecretRef,apiKeySecretRef,apiTokenSecretRef,tokenSecretRef,\
        tsigSecretSecretRef,accessKeyIDSecretRef,secretAccessKeySecretRef}.name"
      to: Secret
      keysFrom: key
      consequence: cannot solve DNS challenges without it
    - path: "{vault,venafi}.**.{secretRef,tokenSecretRef,caBundleSecretRef,clientCertSecretRef,\
        clientKeySecretRef,apiTokenSecretRef}.name"
      to: Secret
      keysFrom: key
    - {path: vault.auth.clientCertificate.secretName, to: Secret, keys: [tls.crt, tls.key]}
    - {path: vault.auth.*.serviceAccountRef.name, to: ServiceAccount}
    - {path: venafi.*.credentialsRef.name, to: Secret}
kinds:
  Certificate:
    references:
      - {path: spec.issuerRef, use: issuerReference, consequence: cannot be issued without it}
      - {path: "spec.keystores.{jks,pkcs12}.passwordSecretRef.name", to: Secret, keysFrom: key, when: ^.create}
    provides:
      - path: spec.secretName
        kind: Secret
        keys: [tls.crt, tls.key, ca.crt]
        anyKeysIf: [keystores, additionalOutputFormats]
    children: CertificateRequest.cert-manager.io
    readiness:
      errors:
        - path: &reason status.conditions[type=Ready].reason
          when: . == DoesNotExist
          passesWith: [Issuer.cert-manager.io, ClusterIssuer.cert-manager.io]
  CertificateRequest:
    references:
      - {path: spec.issuerRef, use: issuerReference, consequence: cannot be signed without it}
    children: Order.acme.cert-manager.io
    readiness:
      states:
        - {state: failed, when: "status.conditions[type=Denied].status == True"}
        - {state: failed, when: "status.conditions[type=InvalidRequest].status == True"}
        - {state: failed, when: "status.conditions[type=Ready].reason == Failed|Denied"}
        - {state: progressing, when: "no status.conditions[type=Ready].status", message: it has not been signed yet}
  ClusterIssuer:
    scope: Cluster
    siblings: Issuer.cert-manager.io
    references:
      # Its Secrets are in whichever namespace cert-manager was told to use.
      - {path: spec, use: issuerSpec, namespaces: [cert-manager, "*"]}
    readiness: &issuer
      errors:
        - {path: *reason, when: . == ErrGetKeyPair, passesWith: Secret}
  Issuer:
    siblings: ClusterIssuer.cert-manager.io
    references:
      - {path: spec, use: issuerSpec}
    provides:
      - {path: spec.acme.privateKeySecretRef.name, kind: Secret, when: no ^.disableAccountKeyGeneration}
    readiness: *issuer
