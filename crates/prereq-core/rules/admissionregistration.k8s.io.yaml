version: 1
group: admissionregistration.k8s.io
native: true
fragments:
  webhook:
    - path: clientConfig.service
      use: serviceReference
      when: ^.failurePolicy != Ignore
      consequence: rejects every matching request without it
    - path: clientConfig.service
      use: serviceReference
      when: ^.failurePolicy == Ignore
      strength: degraded
      consequence: is skipped without it
kinds:
  MutatingAdmissionPolicy: {scope: Cluster}
  MutatingAdmissionPolicyBinding:
    scope: Cluster
    references:
      - path: spec.policyName
        to: MutatingAdmissionPolicy.admissionregistration.k8s.io
        strength: degraded
        consequence: changes nothing without it
  MutatingWebhookConfiguration: &configuration
    scope: Cluster
    references:
      - {path: "webhooks[]", use: webhook}
      - {path: metadata, use: caInjection}
  ValidatingAdmissionPolicy: {scope: Cluster}
  ValidatingAdmissionPolicyBinding:
    scope: Cluster
    references:
      - path: spec.policyName
        to: ValidatingAdmissionPolicy.admissionregistration.k8s.io
        strength: degraded
        consequence: enforces nothing without it
  ValidatingWebhookConfiguration: *configuration
