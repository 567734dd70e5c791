version: 1
group: policy
native: true
kinds:
  PodDisruptionBudget:
    references:
      - {path: spec.selector, to: Pod, syntax: selector, strength: harmless, consequence: protects nothing}
    readiness:
      states:
        - {state: progressing, when: "status.conditions[type=DisruptionAllowed].reason == SyncFailed"}
        - {state: ready, when: status.observedGeneration}
        - {state: progressing, message: it has no status yet}
