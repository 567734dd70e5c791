version: 1
group: apps
native: true
kinds:
  DaemonSet:
    podTemplates: spec.template
    children: Pod
    readiness: {status: always}
  Deployment:
    podTemplates: spec.template
    siblings: StatefulSet.apps
    children: ReplicaSet.apps
    readiness: {status: always}
  ReplicaSet:
    podTemplates: spec.template
    children: Pod
    readiness: {status: always}
  StatefulSet:
    podTemplates: spec.template
    siblings: Deployment.apps
    children: Pod
    references:
      - {path: spec.serviceName, to: Service, strength: harmless, consequence: gives its Pods no DNS names without it}
      - {path: "spec.volumeClaimTemplates[].spec", use: claimSpec, consequence: cannot start without it}
    provides:
      - path: spec.volumeClaimTemplates[].metadata.name
        kind: PersistentVolumeClaim
        name: <.>-<$.metadata.name>-*
    readiness: {status: always}
