version: 1
group: external-secrets.io
status: always
fragments:
  store:
    - {path: name, to: [SecretStore.external-secrets.io, ClusterSecretStore.external-secrets.io], kindFrom: kind, ready: true}
  provider:
    # Providers name their credentials in many ways, but always with a name and a key.
    - {path: "**.name", to: Secret, namespaceFrom: namespace, keysFrom: key, when: [key, no type, no ^.credConfig, no ^.configMapRef]}
    - {path: "**.caProvider.name", to: [Secret, ConfigMap], kindFrom: type, namespaceFrom: namespace, keysFrom: key}
    - {path: "**.serviceAccountRef.name", to: ServiceAccount, namespaceFrom: namespace}
kinds:
  ClusterExternalSecret:
    scope: Cluster
    references:
      - path: spec.externalSecretSpec.secretStoreRef.name
        to: ClusterSecretStore.external-secrets.io
        when: kind == ClusterSecretStore
        ready: true
    provides:
      - path: metadata.name
        kind: Secret
        name: [<$.spec.externalSecretSpec.target.name>, <$.spec.externalSecretName>, <.>]
  ClusterPushSecret: {scope: Cluster, references: []}
  ClusterSecretStore:
    scope: Cluster
    siblings: SecretStore.external-secrets.io
    references: &provider
      - {path: spec.provider, use: provider}
  ExternalSecret:
    references:
      - {path: spec.secretStoreRef, use: store, consequence: &unsynced cannot sync without it}
      - {path: "spec.{data,dataFrom}[].sourceRef.storeRef", use: store, consequence: *unsynced}
      - {path: "spec.dataFrom[].sourceRef.generatorRef.name", to: [Password.generators.external-secrets.io, "*"], kindFrom: kind, groupFrom: apiVersion}
      - {path: "spec.target.template.templateFrom[].configMap.name", to: ConfigMap, keysFrom: "items[].key"}
      - {path: "spec.target.template.templateFrom[].secret.name", to: Secret, keysFrom: "items[].key"}
    provides:
      - path: metadata.name
        kind: Secret
        name: [<$.spec.target.name>, <.>]
        when: $.spec.target.creationPolicy != None
        keysFrom: $.spec.data[].secretKey
        keysOf: $.spec.target.template.data
        anyKeysIf: [$.spec.dataFrom, $.spec.target.template.templateFrom]
  PushSecret:
    references:
      - {path: "spec.secretStoreRefs[]", use: store}
      - {path: spec.selector.secret.name, to: Secret, keysFrom: "$.spec.data[].match.secretKey", when: no $.spec.template}
  SecretStore:
    siblings: ClusterSecretStore.external-secrets.io
    references: *provider
