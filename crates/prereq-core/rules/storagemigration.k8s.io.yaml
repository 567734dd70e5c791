version: 1
group: storagemigration.k8s.io
native: true
kinds:
  StorageVersionMigration: {scope: Cluster}
