# The App `ledger` can be installed. The App `billing` is valid but held: no config controller has filled in its
# spec.config yet, and `ledger` is not deployed.
apiVersion: v1
kind: Namespace
metadata:
  name: giantswarm
---
apiVersion: v1
kind: Namespace
metadata:
  name: finance
---
apiVersion: application.giantswarm.io/v1alpha1
kind: Catalog
metadata:
  name: in-house
  namespace: giantswarm
spec:
  title: In-house
  description: The charts that we build ourselves
  logoURL: https://helm.example.test/icon.svg
  storage: &repository
    type: helm
    URL: https://helm.example.test/in-house
  repositories: [*repository]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ledger-settings
  namespace: finance
data:
  values.yaml: |
    storage:
      size: 20Gi
---
apiVersion: application.giantswarm.io/v1alpha1
kind: App
metadata:
  name: ledger
  namespace: finance
spec:
  catalog: in-house
  name: postgres
  version: 3.2.0
  namespace: finance
  kubeConfig:
    inCluster: true
  userConfig:
    configMap:
      name: ledger-settings
      namespace: finance
---
apiVersion: application.giantswarm.io/v1alpha1
kind: App
metadata:
  name: billing
  namespace: finance
  annotations:
    app-operator.giantswarm.io/depends-on: ledger
    config.giantswarm.io/version: 2.x.x
spec:
  catalog: in-house
  name: invoicer
  version: 0.9.1
  namespace: finance
  kubeConfig:
    inCluster: true
