version: 1
group: coordination.k8s.io
native: true
