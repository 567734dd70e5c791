# Try: cluster-manifest plan clusters.yaml --rancher-url https://rancher.example.test
# Every value is a stand-in.
apiVersion: v1
kind: Namespace
metadata: {name: fleet}
---
apiVersion: v1
kind: Namespace
metadata: {name: cattle-system}
---
apiVersion: v1
kind: Secret
metadata: {name: rancher-admin-secret, namespace: cattle-system}
stringData: {password: stand-in-password}
---
# It has both its Secrets, so its bundle is written whether or not Rancher answers.
apiVersion: clusters.verrazzano.io/v1alpha1
kind: VerrazzanoManagedCluster
metadata: {name: harbour, namespace: fleet}
spec: {}
---
apiVersion: v1
kind: Secret
metadata: {name: verrazzano-cluster-harbour-agent, namespace: fleet}
stringData: {admin-kubeconfig: stand-in-kubeconfig, managed-cluster-name: harbour}
---
apiVersion: v1
kind: Secret
metadata: {name: verrazzano-cluster-harbour-registration, namespace: fleet}
stringData: {managed-cluster-name: harbour}
---
# Rancher has this one already, so it waits for its ID. One of its Secrets lacks a key, and the other is missing.
apiVersion: clusters.verrazzano.io/v1alpha1
kind: VerrazzanoManagedCluster
metadata:
  name: quarry
  namespace: fleet
  labels: {app.kubernetes.io/created-by: verrazzano}
spec: {}
---
apiVersion: v1
kind: Secret
metadata: {name: verrazzano-cluster-quarry-agent, namespace: fleet}
stringData: {managed-cluster-name: quarry}
