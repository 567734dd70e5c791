version: 1
group: events.k8s.io
native: true
