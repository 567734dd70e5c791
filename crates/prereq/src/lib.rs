//! Dependency-aware reconciliation for Kubernetes operators.
