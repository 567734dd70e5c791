version: 1
group: "*"
# Any rule file may use these fragments.
fragments:
  secretKey:
    - {path: name, to: Secret, keysFrom: key, optionalIf: optional}
  configMapKey:
    - {path: name, to: ConfigMap, keysFrom: key, optionalIf: optional}
  container:
    - {path: "env[].valueFrom.secretKeyRef", use: secretKey}
    - {path: "env[].valueFrom.configMapKeyRef", use: configMapKey}
    - {path: "envFrom[].secretRef.name", to: Secret, optionalIf: optional}
    - {path: "envFrom[].configMapRef.name", to: ConfigMap, optionalIf: optional}
  projection:
    - {path: secret.name, to: Secret, keysFrom: "items[].key", optionalIf: optional}
    - {path: configMap.name, to: ConfigMap, keysFrom: "items[].key", optionalIf: optional}
    - {path: clusterTrustBundle.name, to: ClusterTrustBundle.certificates.k8s.io, optionalIf: optional}
  volume:
    - {path: secret.secretName, to: Secret, keysFrom: "items[].key", optionalIf: optional}
    - {path: configMap.name, to: ConfigMap, keysFrom: "items[].key", optionalIf: optional}
    - {path: "projected.sources[]", use: projection}
    - {path: persistentVolumeClaim.claimName, to: PersistentVolumeClaim}
    - {path: ephemeral.volumeClaimTemplate.spec, use: claimSpec}
    - {path: csi.driver, to: CSIDriver.storage.k8s.io}
    - {path: csi.nodePublishSecretRef.name, to: Secret}
    - path: csi.volumeAttributes.secretProviderClass
      to: SecretProviderClass.secrets-store.csi.x-k8s.io
    - {path: azureFile.secretName, to: Secret}
    - {path: "{cephfs,cinder,flexVolume,iscsi,rbd,scaleIO,storageos}.secretRef.name", to: Secret}
    - {path: glusterfs.endpoints, to: Endpoints}
  podSpec:
    - {path: serviceAccountName, to: ServiceAccount, strength: before}
    - {path: serviceAccount, to: ServiceAccount, strength: before, when: no serviceAccountName}
    - {path: priorityClassName, to: PriorityClass.scheduling.k8s.io, strength: before}
    - {path: runtimeClassName, to: RuntimeClass.node.k8s.io, strength: before}
    - {path: nodeName, to: Node}
    - path: imagePullSecrets[].name
      to: Secret
      strength: degraded
      consequence: will try to pull its images without it
    - {path: "{initContainers,containers,ephemeralContainers}[]", use: container}
    - path: volumes[]
      use: volume
      # A StatefulSet's claim template replaces the volume of its name.
      when: .name != $.spec.volumeClaimTemplates[].metadata.name
    - {path: "resourceClaims[].resourceClaimName", to: ResourceClaim.resource.k8s.io}
    - {path: "resourceClaims[].resourceClaimTemplateName", to: ResourceClaimTemplate.resource.k8s.io}
    - {path: schedulingGroup.podGroupName, to: PodGroup.scheduling.k8s.io}
    - path: securityContext.windowsOptions.gmsaCredentialSpecName
      to: GMSACredentialSpec.windows.k8s.io
    - path: "{initContainers,containers}[].securityContext.windowsOptions.gmsaCredentialSpecName"
      to: GMSACredentialSpec.windows.k8s.io
  # What would reject a Pod only delays the object that makes it.
  podTemplate:
    - {path: spec, use: podSpec, strength: required, consequence: cannot start without it}
  claimSpec:
    # With a volume named, the class is only a label.
    - {path: storageClassName, to: StorageClass.storage.k8s.io, when: no volumeName}
    - {path: volumeName, to: PersistentVolume}
    - {path: volumeAttributesClassName, to: VolumeAttributesClass.storage.k8s.io}
    - path: dataSourceRef.name
      to: &sources [PersistentVolumeClaim, VolumeSnapshot.snapshot.storage.k8s.io, "*"]
      kindFrom: kind
      groupFrom: apiGroup
      namespaceFrom: namespace
      grant: ReferenceGrant.gateway.networking.k8s.io
    - {path: dataSource.name, to: *sources, kindFrom: kind, groupFrom: apiGroup, when: no ^.dataSourceRef.name}
  # A webhook or an aggregated API, as the API server calls it.
  serviceReference:
    - {path: name, to: Service, namespaceFrom: namespace, portFrom: port, port: 443}
  issuerReference:
    - path: name
      to: [Issuer.cert-manager.io, ClusterIssuer.cert-manager.io, "*"]
      kindFrom: kind
      groupFrom: group
      ready: true
  # The metadata of an Ingress or Gateway for which cert-manager makes Certificates.
  issuerAnnotations:
    - path: annotations["cert-manager.io/issuer"]
      to: [Issuer.cert-manager.io, ClusterIssuer.cert-manager.io, "*"]
      kindFrom: $.metadata.annotations["cert-manager.io/issuer-kind"]
      groupFrom: $.metadata.annotations["cert-manager.io/issuer-group"]
      ready: true
      consequence: &unissued gets no certificate without it
    - path: annotations["cert-manager.io/cluster-issuer"]
      to: ClusterIssuer.cert-manager.io
      ready: true
      consequence: *unissued
  # The metadata of an object into which cert-manager injects a CA bundle.
  caInjection:
    - path: annotations["cert-manager.io/inject-ca-from"]
      to: Certificate.cert-manager.io
      syntax: qualified
      consequence: &untrusted gets no CA bundle without it
    - path: annotations["cert-manager.io/inject-ca-from-secret"]
      to: Secret
      syntax: qualified
      consequence: *untrusted
  fluxSource:
    - path: name
      to:
        - GitRepository.source.toolkit.fluxcd.io
        - OCIRepository.source.toolkit.fluxcd.io
        - Bucket.source.toolkit.fluxcd.io
        - HelmRepository.source.toolkit.fluxcd.io
        - HelmChart.source.toolkit.fluxcd.io
        - ExternalArtifact.source.toolkit.fluxcd.io
      kindFrom: kind
      namespaceFrom: namespace
      ready: true
  fluxRemoteCluster:
    - {path: secretRef.name, to: Secret, keysFrom: key}
    - {path: configMapRef.name, to: ConfigMap}
kinds:
  # The conventions, for kinds whose references no rule states.
  "*":
    mentions: ['"containers"', KeyRef", '"envFrom"']
    podTemplates: spec.**.*
    references:
      - {path: spec, use: podSpec, when: .containers, strength: required, guessed: true}
      - {path: spec.**.secretKeyRef, use: secretKey, when: no .namespace, guessed: true}
      - {path: spec.**.configMapKeyRef, use: configMapKey, when: no .namespace, guessed: true}
      - {path: "spec.**.envFrom[].secretRef.name", to: Secret, optionalIf: optional, guessed: true}
      - {path: "spec.**.envFrom[].configMapRef.name", to: ConfigMap, optionalIf: optional, guessed: true}
