version: 1
group: generators.external-secrets.io
status: never
kinds:
  ClusterGenerator: {scope: Cluster}
  Password: {references: []}
