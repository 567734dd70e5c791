version: 1
group: keda.sh
fragments:
  trigger:
    - {path: authenticationRef.name, to: [TriggerAuthentication.keda.sh, ClusterTriggerAuthentication.keda.sh], kindFrom: kind}
  authentication:
    - {path: "secretTargetRef[].name", to: Secret, keysFrom: key}
    - {path: "configMapTargetRef[].name", to: ConfigMap, keysFrom: key}
    - {path: "**.secretKeyRef.name", to: Secret, keysFrom: key}
    - {path: "boundServiceAccountToken[].serviceAccountName", to: ServiceAccount}
kinds:
  ClusterTriggerAuthentication:
    scope: Cluster
    siblings: TriggerAuthentication.keda.sh
    references:
      - {path: spec, use: authentication, namespaces: [keda, "*"]}
    readiness: {status: never}
  ScaledJob:
    podTemplates: spec.jobTargetRef.template
    references:
      - &triggers {path: "spec.triggers[]", use: trigger, consequence: cannot scale without it}
    children: Job.batch
    readiness: &scaler
      states:
        - {state: progressing, when: "status.conditions[type=Fallback].status == True"}
        - {state: progressing, when: "no status.conditions[type=Ready].status", message: it has no Ready condition yet}
  ScaledObject:
    references:
      - path: spec.scaleTargetRef.name
        to: [Deployment.apps, StatefulSet.apps, "*"]
        kindFrom: kind
        groupFrom: apiVersion
        consequence: has nothing to scale without it
      - *triggers
    children: HorizontalPodAutoscaler.autoscaling
    readiness: *scaler
  TriggerAuthentication:
    siblings: ClusterTriggerAuthentication.keda.sh
    references:
      - {path: spec, use: authentication}
    readiness: {status: never}
