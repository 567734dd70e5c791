version: 1
group: authorization.k8s.io
native: true
kinds:
  SelfSubjectAccessReview: {scope: Cluster}
  SelfSubjectRulesReview: {scope: Cluster}
  SubjectAccessReview: {scope: Cluster}
