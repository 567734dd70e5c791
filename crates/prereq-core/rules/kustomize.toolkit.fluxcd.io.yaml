version: 1
group: kustomize.toolkit.fluxcd.io
status: always
kinds:
  Kustomization:
    otherInstall: flux-system/flux-system
    references:
      - {path: spec.sourceRef, use: fluxSource}
      - {path: "spec.dependsOn[].name", to: Kustomization.kustomize.toolkit.fluxcd.io, namespaceFrom: namespace, ready: true}
      - {path: spec.decryption.secretRef.name, to: Secret}
      - {path: spec.kubeConfig, use: fluxRemoteCluster}
      - {path: spec.serviceAccountName, to: ServiceAccount, when: no kubeConfig}
      - {path: "spec.postBuild.substituteFrom[].name", to: [ConfigMap, Secret], kindFrom: kind, optionalIf: optional}
