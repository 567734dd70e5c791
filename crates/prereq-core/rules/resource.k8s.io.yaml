version: 1
group: resource.k8s.io
native: true
fragments:
  request:
    - {path: "**.deviceClassName", to: DeviceClass.resource.k8s.io, consequence: cannot be allocated without it}
kinds:
  DeviceClass: {scope: Cluster, otherInstall: "*"}
  DeviceTaintRule: {scope: Cluster}
  ResourceClaim:
    references:
      - {path: "spec.devices.requests[]", use: request}
  ResourceClaimTemplate:
    references:
      - {path: "spec.spec.devices.requests[]", use: request}
  ResourceSlice: {scope: Cluster}
