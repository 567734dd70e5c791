version: 1
group: source.extensions.fluxcd.io
status: always
kinds:
  ArtifactGenerator:
    references:
      - {path: "spec.sources[]", use: fluxSource}
    provides:
      - {path: "spec.artifacts[].name", kind: ExternalArtifact.source.toolkit.fluxcd.io}
