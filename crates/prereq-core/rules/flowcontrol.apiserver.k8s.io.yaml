version: 1
group: flowcontrol.apiserver.k8s.io
native: true
kinds:
  FlowSchema:
    scope: Cluster
    references:
      - path: spec.priorityLevelConfiguration.name
        to: PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io
        consequence: is ignored without it
  PriorityLevelConfiguration:
    scope: Cluster
    builtIn:
      {exempt: [], catch-all: [], global-default: [], system: [], node-high: [], leader-election: [],
       workload-high: [], workload-low: []}
