version: 1
group: apiregistration.k8s.io
native: true
kinds:
  APIService:
    scope: Cluster
    references:
      - path: spec.service
        use: serviceReference
        consequence: is unavailable without it, which also hangs the deletion of namespaces
      - {path: metadata, use: caInjection}
    readiness: {status: always}
