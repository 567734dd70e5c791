version: 1
group: acme.cert-manager.io
status: always
kinds:
  Challenge:
    references: []
    readiness: &acme
      states:
        - {state: failed, when: status.state == invalid|errored|expired}
        - {state: ready, when: status.state == valid}
        - {state: progressing, message: [<status.reason>, <status.state>]}
  Order:
    references: []
    children: Challenge.acme.cert-manager.io
    readiness: *acme
