apiVersion: v2
name: prereq
description: Admission warnings, Events and metrics for missing dependencies, whoever wrote the operators
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhook's matchConditions need it.
kubeVersion: ">=1.28.0-0"
keywords: [dependencies, admission, events]
