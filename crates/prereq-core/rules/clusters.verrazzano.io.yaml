version: 1
group: clusters.verrazzano.io
kinds:
  VerrazzanoManagedCluster:
    references:
      - {path: metadata.name, to: Secret, name: verrazzano-cluster-<.>-agent, keys: [admin-kubeconfig, managed-cluster-name]}
      - {path: metadata.name, to: Secret, name: verrazzano-cluster-<.>-registration, keys: managed-cluster-name}
      - {path: spec.caSecret, to: Secret, keys: cacrt, strength: degraded}
    provides:
      - {path: metadata.name, kind: Secret, name: verrazzano-cluster-<.>-manifest, keys: [yaml, rancher-yaml]}
      - {path: metadata.name, kind: Secret, name: ca-secret-<.>, keys: cacrt}
    readiness:
      states:
        - {state: progressing, when: "no status.conditions[type=Ready].status", message: it has no Ready condition yet}
