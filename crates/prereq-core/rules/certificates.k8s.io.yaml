version: 1
group: certificates.k8s.io
native: true
kinds:
  CertificateSigningRequest: {scope: Cluster}
  ClusterTrustBundle: {scope: Cluster, otherInstall: "*"}
