version: 1
group: helm.toolkit.fluxcd.io
status: always
kinds:
  HelmRelease:
    references:
      - {path: spec.chart.spec.sourceRef, use: fluxSource}
      - {path: spec.chartRef, use: fluxSource}
      - {path: "spec.dependsOn[].name", to: HelmRelease.helm.toolkit.fluxcd.io, namespaceFrom: namespace, ready: true}
      - {path: spec.kubeConfig, use: fluxRemoteCluster}
      - {path: spec.serviceAccountName, to: ServiceAccount, when: no kubeConfig}
      - path: spec.valuesFrom[].name
        to: [ConfigMap, Secret]
        kindFrom: kind
        keysFrom: valuesKey
        keys: values.yaml
        optionalIf: optional
