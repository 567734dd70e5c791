version: 1
group: discovery.k8s.io
native: true
