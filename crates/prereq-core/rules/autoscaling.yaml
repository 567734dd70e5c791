version: 1
group: autoscaling
native: true
kinds:
  HorizontalPodAutoscaler:
    references:
      - path: spec.scaleTargetRef.name
        to: [Deployment.apps, StatefulSet.apps, ReplicaSet.apps, ReplicationController, Rollout.argoproj.io, "*"]
        kindFrom: kind
        groupFrom: apiVersion
        consequence: has nothing to scale without it
      - path: spec.metrics[].object.describedObject.name
        to: [Service, Ingress.networking.k8s.io, "*"]
        kindFrom: kind
        groupFrom: apiVersion
        strength: degraded
        consequence: lacks a metric without it
    readiness: {status: always}
