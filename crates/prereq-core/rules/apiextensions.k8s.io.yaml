version: 1
group: apiextensions.k8s.io
native: true
kinds:
  CustomResourceDefinition:
    scope: Cluster
    otherInstall: "*"
    mentions: ['"Webhook"', cert-manager.io/inject-ca-from]
    references:
      - path: spec.conversion.webhook.clientConfig.service
        use: serviceReference
        strength: degraded
        consequence: cannot convert between its versions without it
      - {path: metadata, use: caInjection, strength: degraded}
    readiness:
      states:
        - {state: failed, when: "status.conditions[type=NamesAccepted].status == False"}
        - {state: terminating, when: "status.conditions[type=Terminating].status == True"}
        - {state: ready, when: "status.conditions[type=Established].status == True"}
        - {state: progressing, message: it is not established yet}
