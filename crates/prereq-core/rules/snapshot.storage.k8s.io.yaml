version: 1
group: snapshot.storage.k8s.io
kinds:
  VolumeSnapshot:
    references:
      - {path: spec.volumeSnapshotClassName, to: VolumeSnapshotClass.snapshot.storage.k8s.io}
      - {path: spec.source.persistentVolumeClaimName, to: PersistentVolumeClaim, optionalIf: $.status.readyToUse}
      - {path: spec.source.volumeSnapshotContentName, to: VolumeSnapshotContent.snapshot.storage.k8s.io}
    readiness:
      states:
        - {state: ready, when: status.readyToUse}
        - {state: progressing, message: [<status.error.message>, it is not ready to use yet]}
  VolumeSnapshotClass: {scope: Cluster, otherInstall: "*", references: [], readiness: {status: never}}
  VolumeSnapshotContent: {scope: Cluster, references: []}
