version: 1
group: secrets-store.csi.x-k8s.io
status: never
kinds:
  SecretProviderClass:
    references: []
    provides:
      - {path: "spec.secretObjects[].secretName", kind: Secret, keysFrom: "data[].key"}
