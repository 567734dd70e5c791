# One Gateway and two policies. The listener `pay` has a policy of its own, whose ClusterIssuer is missing.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: storefront, namespace: shop}
spec:
  gatewayClassName: outside
  listeners:
    - {name: redirect, protocol: HTTP, port: 80}
    - name: catalog
      protocol: HTTPS
      port: 443
      hostname: catalog.shop.test
      tls: {certificateRefs: [{name: catalog-cert}]}
    - name: pay
      protocol: HTTPS
      port: 443
      hostname: pay.shop.test
      tls: {certificateRefs: [{name: pay-cert}]}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: shop-ca, namespace: shop}
spec: {selfSigned: {}}
---
apiVersion: kuadrant.io/v1
kind: TLSPolicy
metadata: {name: storefront, namespace: shop}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: storefront}
  issuerRef: {name: shop-ca}
---
apiVersion: kuadrant.io/v1
kind: TLSPolicy
metadata: {name: payments, namespace: shop}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: storefront, sectionName: pay}
  issuerRef: {kind: ClusterIssuer, name: audited-ca}
  duration: 720h
  privateKey: {algorithm: ECDSA, size: 384}
