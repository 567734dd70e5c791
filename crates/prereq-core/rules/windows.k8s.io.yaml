version: 1
group: windows.k8s.io
status: never
kinds:
  GMSACredentialSpec: {scope: Cluster, references: []}
