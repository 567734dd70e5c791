# The order API, and a nightly report on its database.
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop}
spec:
  selector: {app: orders}
  ports:
    - {name: http, port: 80, targetPort: http} # Fault: the Ingress asks for 8080, the container's port.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders, namespace: shop}
spec:
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: orders
          image: registry.example.com/shop/orders:2.0.1
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef: {name: db-cerds, key: password} # Fault: a misspelt name.
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec:
  schedule: 15 2 * * *
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: registry.example.com/shop/orders:2.0.1
              args: [report]
              env:
                - name: DB_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: db-creds, key: password}
