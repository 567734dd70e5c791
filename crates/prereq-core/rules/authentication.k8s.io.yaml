version: 1
group: authentication.k8s.io
native: true
kinds:
  SelfSubjectReview: {scope: Cluster}
  TokenReview: {scope: Cluster}
