version: 1
group: source.toolkit.fluxcd.io
status: always
fragments:
  credentials:
    - {path: "{secretRef,proxySecretRef}.name", to: Secret}
    - {path: serviceAccountName, to: ServiceAccount}
kinds:
  Bucket:
    references:
      - &credentials {path: spec, use: credentials}
      - &certificate {path: spec.certSecretRef.name, to: Secret}
      - {path: "spec.sts.{secretRef,certSecretRef}.name", to: Secret}
  ExternalArtifact:
    references: []
  GitRepository:
    siblings: OCIRepository.source.toolkit.fluxcd.io
    # `flux bootstrap` makes it.
    otherInstall: flux-system/flux-system
    references:
      - *credentials
      - &verification {path: spec.verify.secretRef.name, to: Secret}
      - {path: "spec.include[].repository.name", to: GitRepository.source.toolkit.fluxcd.io, ready: true}
  HelmChart:
    references:
      - path: spec.sourceRef.name
        to: [HelmRepository.source.toolkit.fluxcd.io, GitRepository.source.toolkit.fluxcd.io, Bucket.source.toolkit.fluxcd.io]
        kindFrom: kind
        ready: true
      - *verification
  HelmRepository:
    siblings: OCIRepository.source.toolkit.fluxcd.io
    references:
      - {path: "spec.{secretRef,certSecretRef}.name", to: Secret}
    readiness:
      states:
        # No controller looks at an OCI repository.
        - {state: ready, when: spec.type == oci}
  OCIRepository:
    siblings: [GitRepository.source.toolkit.fluxcd.io, HelmRepository.source.toolkit.fluxcd.io]
    otherInstall: flux-system/flux-system
    references:
      - *credentials
      - *certificate
      - {path: "spec.verify.{secretRef,trustedRootSecretRef}.name", to: Secret}
