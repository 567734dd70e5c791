version: 1
group: storage.k8s.io
native: true
kinds:
  CSIDriver: {scope: Cluster, otherInstall: "*"}
  CSINode: {scope: Cluster}
  StorageClass:
    scope: Cluster
    otherInstall: "*"
    references:
      - path: parameters["csi.storage.k8s.io/provisioner-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/provisioner-secret-namespace"]
        # The driver fills variables in for each claim.
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/provisioner-secret-namespace"] lacks ${']
      - path: parameters["csi.storage.k8s.io/controller-publish-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/controller-publish-secret-namespace"]
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/controller-publish-secret-namespace"] lacks ${']
      - path: parameters["csi.storage.k8s.io/node-stage-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/node-stage-secret-namespace"]
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/node-stage-secret-namespace"] lacks ${']
      - path: parameters["csi.storage.k8s.io/node-publish-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/node-publish-secret-namespace"]
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/node-publish-secret-namespace"] lacks ${']
      - path: parameters["csi.storage.k8s.io/controller-expand-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/controller-expand-secret-namespace"]
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/controller-expand-secret-namespace"] lacks ${']
        strength: degraded
      - path: parameters["csi.storage.k8s.io/node-expand-secret-name"]
        to: Secret
        namespaceFrom: $.parameters["csi.storage.k8s.io/node-expand-secret-namespace"]
        when: [". lacks ${", '$.parameters["csi.storage.k8s.io/node-expand-secret-namespace"] lacks ${']
        strength: degraded
  VolumeAttachment:
    scope: Cluster
    references:
      - {path: spec.nodeName, to: Node}
      - {path: spec.source.persistentVolumeName, to: PersistentVolume}
    readiness:
      states:
        - {state: ready, when: status.attached}
        - {state: progressing, message: [<status.attachError.message>, it is not attached yet]}
  VolumeAttributesClass: {scope: Cluster, otherInstall: "*"}
