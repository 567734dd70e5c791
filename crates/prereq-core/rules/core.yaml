version: 1
group: ""
native: true
kinds:
  ComponentStatus: {scope: Cluster}
  ConfigMap:
    siblings: Secret
    builtIn:
      kube-root-ca.crt: [ca.crt]
      kube-system/extension-apiserver-authentication: []
      kube-system/kube-apiserver-legacy-service-account-token-tracking: []
    otherInstall: [kube-public/cluster-info, kube-system/coredns, openshift-service-ca.crt, istio-ca-root-cert]
  Endpoints:
    builtIn: {default/kubernetes: []}
  Namespace:
    scope: Cluster
    builtIn: {default: [], kube-system: [], kube-public: [], kube-node-lease: []}
    otherInstall: "*"
  Node:
    scope: Cluster
    otherInstall: "*"
    readiness: {status: always}
  PersistentVolume:
    scope: Cluster
    references:
      - path: spec.csi.{controllerPublishSecretRef,nodeStageSecretRef,nodePublishSecretRef}.name
        to: Secret
        namespaceFrom: namespace
        consequence: &unmountable cannot be mounted without it
      - path: spec.csi.{controllerExpandSecretRef,nodeExpandSecretRef}.name
        to: Secret
        namespaceFrom: namespace
        strength: degraded
        consequence: cannot be expanded without it
      - path: spec.{cephfs,cinder,flexVolume,iscsi,rbd,scaleIO,storageos}.secretRef.name
        to: Secret
        namespaceFrom: namespace
        consequence: *unmountable
      - {path: spec.azureFile.secretName, to: Secret, namespaceFrom: secretNamespace, consequence: *unmountable}
      - {path: spec.glusterfs.endpoints, to: Endpoints, namespaceFrom: endpointsNamespace, consequence: *unmountable}
      - {path: spec.volumeAttributesClassName, to: VolumeAttributesClass.storage.k8s.io}
      - {path: spec.claimRef.name, to: PersistentVolumeClaim, namespaceFrom: namespace, strength: optional}
    provides:
      # A claim binds to a free volume with its class name, whether or not there is such a class.
      - {path: spec.storageClassName, kind: StorageClass.storage.k8s.io, when: no claimRef.uid}
    readiness:
      states:
        - {state: ready, when: status.phase == Available|Bound}
        - {state: suspended, when: status.phase == Released, message: its claim is gone}
  PersistentVolumeClaim:
    references:
      - {path: spec, use: claimSpec, optionalIf: $.status.phase == Bound, consequence: cannot be bound without it}
    readiness:
      states:
        - {state: ready, when: status.phase == Bound}
        - {state: failed, when: status.phase == Lost, message: its volume is gone}
  Pod:
    references:
      - {path: spec, use: podSpec, consequence: cannot start without it}
    readiness: {status: always}
  PodTemplate:
    references:
      - {path: template, use: podTemplate}
  ReplicationController:
    podTemplates: spec.template
    children: Pod
    readiness: {status: always}
  Secret:
    siblings: ConfigMap
    mentions: kubernetes.io/service-account-token
    references:
      - path: metadata.annotations["kubernetes.io/service-account.name"]
        to: ServiceAccount
        when: $.type == kubernetes.io/service-account-token
        strength: before
        consequence: will be deleted without it
    provides:
      - path: metadata.name
        kind: Secret
        keys: [token, ca.crt, namespace]
        when: $.type == kubernetes.io/service-account-token
  Service:
    builtIn: {default/kubernetes: []}
    otherInstall: [kube-system/kube-dns, kube-system/metrics-server]
    references:
      - path: spec.selector
        to: Pod
        syntax: labels
        portFrom: ports[].targetPort
        when:
          - type != ExternalName
          # Controllers add these to single Pods, so no template has them.
          - no selector["statefulset.kubernetes.io/pod-name"]
          - no selector["apps.kubernetes.io/pod-index"]
          - no selector.rollouts-pod-template-hash
        strength: degraded
        consequence: has no endpoints without it
    readiness:
      states:
        - {state: ready, when: spec.type != LoadBalancer}
        - {state: ready, when: status.loadBalancer.ingress}
        - {state: progressing, message: its load balancer has no address yet}
  ServiceAccount:
    builtIn: {default: []}
    references:
      - path: imagePullSecrets[].name
        to: Secret
        strength: degraded
        consequence: lets its Pods try to pull their images without it
      - {path: "secrets[].name", to: Secret, strength: optional}
