version: 1
group: telemetry.istio.io
status: never
kinds:
  Telemetry: {references: []}
