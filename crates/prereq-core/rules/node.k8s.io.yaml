version: 1
group: node.k8s.io
native: true
kinds:
  RuntimeClass: {scope: Cluster, otherInstall: "*"}
