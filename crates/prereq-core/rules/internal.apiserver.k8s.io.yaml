version: 1
group: internal.apiserver.k8s.io
native: true
kinds:
  StorageVersion: {scope: Cluster}
