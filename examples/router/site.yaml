# A site whose public access waits for the Secret `site-tls`. Everything else can be configured at once.
apiVersion: v1
kind: Namespace
metadata:
  name: west
---
apiVersion: skupper.io/v2alpha1
kind: Site
metadata:
  name: west
  namespace: west
spec: {}
---
apiVersion: skupper.io/v2alpha1
kind: RouterAccess
metadata:
  name: peers
  namespace: west
spec:
  accessType: local
  tlsCredentials: site-tls
  roles:
    - name: inter-router
---
apiVersion: skupper.io/v2alpha1
kind: Listener
metadata:
  name: orders
  namespace: west
spec:
  routingKey: orders
  host: orders
  port: 8080
---
apiVersion: skupper.io/v2alpha1
kind: Connector
metadata:
  name: stock
  namespace: west
spec:
  routingKey: stock
  host: stock.example.test
  port: 5432
