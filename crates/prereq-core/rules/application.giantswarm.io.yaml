version: 1
group: application.giantswarm.io
fragments:
  values:
    - {path: configMap.name, to: ConfigMap, namespaceFrom: namespace}
    - {path: secret.name, to: Secret, namespaceFrom: namespace}
kinds:
  App:
    references:
      - {path: spec.catalog, to: Catalog.application.giantswarm.io, namespaceFrom: catalogNamespace, namespaces: [default, giantswarm]}
      - {path: "spec.{config,userConfig}", use: values}
      - {path: "spec.extraConfigs[].name", to: [ConfigMap, Secret], kindFrom: kind, namespaceFrom: namespace}
      - {path: spec.kubeConfig.secret.name, to: Secret, namespaceFrom: namespace, when: no ^.inCluster}
      - path: metadata.annotations["app-operator.giantswarm.io/depends-on"]
        to: App.application.giantswarm.io
        syntax: list
        ready: true
    readiness:
      states:
        - {state: ready, when: [status.release.status == deployed, status.version == $.spec.version]}
        - state: progressing
          when: status.release.status == deployed
          message: [version <status.version> is deployed, its version is not deployed yet]
        - state: failed
          when: status.release.status == invalid|unsupported
          message: &release ["<status.release.status>: <status.release.reason>", <status.release.status>]
        - {state: progressing, message: *release}
  Catalog:
    references: &config
      - {path: spec.config, use: values}
    readiness: {status: never}
  Chart:
    references: *config
    readiness:
      states:
        - {state: ready, when: status.release.status == deployed}
        - {state: progressing, message: ["<status.release.status>: <status.reason>", <status.release.status>]}
