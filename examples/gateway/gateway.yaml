# Each object comes before what it needs. `prereq apply -f` takes them in any order.
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: gateway, namespace: shop}
spec:
  virtualhost:
    fqdn: shop.example.test
    tls: {passthrough: true}
  tcpproxy:
    services: [{name: front, port: 443}]
  includes:
    - name: front
      conditions: [{prefix: /}]
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: front, namespace: shop}
spec:
  routes:
    - services: [{name: front, port: 443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: front, namespace: shop}
spec:
  selector:
    matchLabels: {app: front}
  template:
    metadata:
      labels: {app: front}
    spec:
      containers:
        - name: front
          image: front:1.0
          ports: [{containerPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: front, namespace: shop}
spec:
  selector: {app: front}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
