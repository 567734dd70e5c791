version: 1
group: image.toolkit.fluxcd.io
status: always
kinds:
  ImagePolicy:
    references:
      - {path: spec.imageRepositoryRef.name, to: ImageRepository.image.toolkit.fluxcd.io, namespaceFrom: namespace, ready: true}
  ImageRepository:
    references:
      - {path: "spec.{secretRef,certSecretRef,proxySecretRef}.name", to: Secret}
      - {path: spec.serviceAccountName, to: ServiceAccount}
  ImageUpdateAutomation:
    references:
      - {path: spec.sourceRef, use: fluxSource}
      - {path: spec.git.commit.signingKey.secretRef.name, to: Secret}
