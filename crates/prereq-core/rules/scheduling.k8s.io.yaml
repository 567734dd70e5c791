version: 1
group: scheduling.k8s.io
native: true
kinds:
  PodGroup: {}
  PriorityClass:
    scope: Cluster
    otherInstall: "*"
    builtIn: {system-cluster-critical: [], system-node-critical: []}
