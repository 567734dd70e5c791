version: 1
group: bitnami.com
status: always
kinds:
  SealedSecret:
    references: []
    provides:
      - {path: metadata.name, kind: Secret, keysOf: $.spec.encryptedData, anyKeysIf: [$.spec.template.data, $.spec.data]}
