version: 1
group: monitoring.coreos.com
status: never
fragments:
  # The operator's key selectors go by many names, and only those for ConfigMaps by one.
  keySelectors:
    - {path: "**.name", to: Secret, keysFrom: key, optionalIf: optional, when: [key, no ^.configMap, no ^.configMapKeyRef]}
    - {path: "**.configMap", use: configMapKey, when: .key}
  server:
    - {path: serviceAccountName, to: ServiceAccount}
    - {path: priorityClassName, to: PriorityClass.scheduling.k8s.io}
    - {path: "imagePullSecrets[].name", to: Secret, strength: degraded}
    - {path: "volumes[]", use: volume}
    - {path: storage.volumeClaimTemplate.spec, use: claimSpec}
    - {path: "{containers,initContainers}[]", use: container}
    - {path: web, use: keySelectors}
  mounts:
    - {path: "secrets[]", to: Secret}
    - {path: "configMaps[]", to: ConfigMap}
kinds:
  Alertmanager:
    references:
      - &server {path: spec, use: server, consequence: cannot start without it}
      - &mounts {path: spec, use: mounts, consequence: cannot start without it}
      - {path: spec.configSecret, to: Secret, strength: degraded, consequence: drops every alert without it}
      - {path: spec.alertmanagerConfiguration.name, to: AlertmanagerConfig.monitoring.coreos.com}
    provides:
      - {path: metadata.name, kind: Service, name: alertmanager-operated}
    podLabelsFrom: &labels spec.podMetadata.labels
    podLabels: {alertmanager: <metadata.name>, app.kubernetes.io/name: alertmanager, app.kubernetes.io/instance: <metadata.name>}
    children: StatefulSet.apps
    readiness: {status: always}
  AlertmanagerConfig:
    references:
      - {path: "spec.receivers[]", use: keySelectors, consequence: &rejected is ignored without it}
  PodMonitor:
    references:
      - &selected
        path: spec.selector
        to: Pod
        syntax: selector
        namespaceFrom: namespaceSelector.matchNames[]
        portFrom: podMetricsEndpoints[].port
        when: no namespaceSelector.any
        strength: harmless
        consequence: scrapes nothing
      - {<<: *selected, namespaceFrom: null, namespaces: "*", when: namespaceSelector.any}
      - {path: "spec.podMetricsEndpoints[]", use: keySelectors, consequence: *rejected}
  Probe:
    references:
      - {path: spec, use: keySelectors, consequence: *rejected}
  Prometheus:
    references:
      - *server
      - *mounts
      - {path: "spec.{additionalScrapeConfigs,additionalAlertManagerConfigs,additionalAlertRelabelConfigs}", use: secretKey}
      - {path: "spec.{remoteWrite,remoteRead,thanos,alerting}", use: keySelectors}
      - path: spec.alerting.alertmanagers[].name
        to: Service
        namespaceFrom: namespace
        strength: degraded
        consequence: sends no alerts without it
    provides:
      - {path: metadata.name, kind: Service, name: prometheus-operated}
    podLabelsFrom: *labels
    podLabels:
      prometheus: <metadata.name>
      operator.prometheus.io/name: <metadata.name>
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/instance: <metadata.name>
    children: StatefulSet.apps
    readiness: {status: always}
  PrometheusAgent:
    references:
      - *server
      - *mounts
      - {path: spec.additionalScrapeConfigs, use: secretKey}
      - {path: spec.remoteWrite, use: keySelectors}
    podLabelsFrom: *labels
    podLabels: {app.kubernetes.io/name: prometheus-agent, app.kubernetes.io/instance: <metadata.name>}
    children: [StatefulSet.apps, DaemonSet.apps]
    readiness: {status: always}
  PrometheusRule: {references: []}
  ScrapeConfig:
    references:
      - {path: spec, use: keySelectors, consequence: *rejected}
  ServiceMonitor:
    references:
      - {<<: *selected, to: Service, portFrom: "endpoints[].port"}
      - {<<: *selected, to: Service, portFrom: "endpoints[].port", namespaceFrom: null, namespaces: "*", when: namespaceSelector.any}
      - {path: "spec.endpoints[]", use: keySelectors, consequence: *rejected}
  ThanosRuler:
    references:
      - *server
      - {path: "spec.{objectStorageConfig,queryConfig,alertmanagersConfig,alertRelabelConfigs}", use: secretKey}
    podLabelsFrom: *labels
    podLabels: {thanos-ruler: <metadata.name>, app.kubernetes.io/name: thanos-ruler, app.kubernetes.io/instance: <metadata.name>}
    children: StatefulSet.apps
    readiness: {status: always}
