version: 1
group: argoproj.io
status: always
fragments:
  analysis:
    - {path: templateName, to: AnalysisTemplate.argoproj.io, when: no clusterScope}
    - {path: templateName, to: ClusterAnalysisTemplate.argoproj.io, when: clusterScope}
kinds:
  AnalysisRun:
    references: []
    readiness: &run
      states:
        - {state: ready, when: status.phase == Successful}
        - {state: failed, when: status.phase == Failed|Error, message: &phase ["<status.phase>: <status.message>", <status.phase>]}
        - {state: unknown, when: status.phase == Inconclusive, message: *phase}
        - {state: progressing, message: *phase}
  AnalysisTemplate:
    siblings: ClusterAnalysisTemplate.argoproj.io
    references:
      - {path: "spec.args[].valueFrom.secretKeyRef.name", to: Secret, keysFrom: key}
    readiness: {status: never}
  AppProject:
    builtIn: {default: []}
    references: []
    readiness: {status: never}
  Application:
    references:
      # Projects live in Argo CD's own namespace, and Applications need not.
      - {path: spec.project, to: AppProject.argoproj.io, namespaces: "*", consequence: cannot sync without it}
    readiness:
      states:
        - {state: progressing, when: "status.conditions[].type contains Error", message: "<status.conditions[].message>"}
        - {state: suspended, when: status.health.status == Suspended, message: &health "<status.health.status>, <status.sync.status>"}
        - {state: ready, when: [status.health.status == Healthy, status.sync.status == Synced]}
        - {state: progressing, message: *health}
  ApplicationSet:
    references:
      - {path: spec.template.spec.project, to: AppProject.argoproj.io, when: ". lacks {{"}
      - {path: "spec.generators[].**.tokenRef.secretName", to: Secret, keysFrom: key}
      - {path: "spec.generators[].**.plugin.configMapRef.name", to: ConfigMap}
    children: Application.argoproj.io
  ClusterAnalysisTemplate:
    scope: Cluster
    siblings: AnalysisTemplate.argoproj.io
    references: []
    readiness: {status: never}
  CronWorkflow:
    readiness: {status: sometimes}
  Experiment:
    readiness: *run
  Rollout:
    podTemplates: spec.template
    siblings: Deployment.apps
    children: [ReplicaSet.apps, AnalysisRun.argoproj.io]
    references:
      - {path: spec.workloadRef.name, to: [Deployment.apps, ReplicaSet.apps, PodTemplate], kindFrom: kind, groupFrom: apiVersion}
      - {path: "spec.strategy.**.{activeService,previewService,canaryService,stableService,pingService,pongService}", to: Service}
      - {path: "spec.strategy.**.{analysis,prePromotionAnalysis,postPromotionAnalysis}.templates[]", use: analysis}
      - {path: "spec.strategy.canary.steps[].experiment.analyses[]", use: analysis}
      - {path: "spec.strategy.canary.trafficRouting.{nginx,alb}.{stableIngress,ingress}", to: Ingress.networking.k8s.io}
      # A name with a dot carries a namespace.
      - {path: spec.strategy.canary.trafficRouting.istio.virtualService.name, to: VirtualService.networking.istio.io, when: . lacks .}
      - {path: "spec.strategy.canary.trafficRouting.istio.virtualServices[].name", to: VirtualService.networking.istio.io, when: . lacks .}
      - {path: spec.strategy.canary.trafficRouting.istio.destinationRule.name, to: DestinationRule.networking.istio.io}
    readiness:
      states:
        - {state: suspended, when: status.pauseConditions, message: "<status.pauseConditions[].reason>"}
        - {state: failed, when: status.abort, message: [<status.message>, it was aborted]}
        - {state: failed, when: status.phase == Degraded}
        - state: progressing
          when:
            - status.workloadObservedGeneration
            - status.workloadObservedGeneration < $.metadata.annotations["rollout.argoproj.io/workload-generation"]
          message: its status is for an older generation of its workload
        - state: progressing
          when: [status.updatedReplicas < $.status.replicas, no spec.paused, "status.conditions[type=Progressing].status != False"]
          message: not all replicas are updated
