image:
  # No image is published: build the Dockerfile, and name it here.
  repository: prereq
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# All replicas answer the webhook. One of them publishes Events and gauges.
replicas: 2

# How long a resource is held before it gets a Warning Event.
grace: 2m

# Watching Secrets needs list rights on all of them, which give their values too.
# With false the chart grants nothing on Secrets, and references to them are unknown.
watchSecrets: true

# More catalog rules, as text: --set-file rules=rules.yaml
rules: ""
# What `prereq serve --rules rules.yaml --print-access` prints, if they add kinds: --set-file access=access.json
access: ""

webhook:
  enabled: true
  timeoutSeconds: 2
  # Namespaces to leave out, besides the release's own and kube-system.
  excludedNamespaces: []
  # The secret part of its path: at least 16 lower-case letters, digits or dashes.
  # By default one is generated, and kept across upgrades.
  token: ""

tls:
  # Addresses that the certificate is valid for, besides the Service's names.
  ipAddresses: []
  certManager:
    # With false the chart generates the certificate, and keeps it across upgrades.
    enabled: false
    # The default is a self-signed Issuer of the chart's own.
    issuerRef: {}

metrics:
  # These two need the CRDs of the Prometheus operator.
  podMonitor: false
  prometheusRule: false
  # Labels by which a Prometheus selects them.
  labels: {}

extraArgs: []
resources:
  requests: {cpu: 50m, memory: 128Mi}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
