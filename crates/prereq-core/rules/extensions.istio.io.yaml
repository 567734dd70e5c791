version: 1
group: extensions.istio.io
status: never
kinds:
  WasmPlugin:
    references:
      - {path: spec.imagePullSecret, to: Secret}
