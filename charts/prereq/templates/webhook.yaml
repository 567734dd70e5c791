{{- if .Values.webhook.enabled -}}
{{- /* The token and the certificate are generated, so all that use them are in this one file. */ -}}
{{- $name := include "prereq.name" . -}}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace -}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace (printf "%s-token" $name) | default dict -}}
{{- $token := .Values.webhook.token | default (dig "data" "token" "" $stored | b64dec) | default (randAlphaNum 40 | lower) -}}
{{- $tls := dict -}}
apiVersion: v1
kind: Secret
metadata: {{- include "prereq.metadata" (list . "-token") | nindent 2 }}
data:
  token: {{ $token | b64enc | quote }}
---
{{- if .Values.tls.certManager.enabled }}
{{- if not .Values.tls.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "prereq.metadata" (list . "") | nindent 2 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "prereq.metadata" (list . "") | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $host }}]
  {{- with .Values.tls.ipAddresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
  issuerRef: {{ .Values.tls.certManager.issuerRef | default (dict "name" $name) | toJson }}
{{- else }}
{{- $names := prepend .Values.tls.ipAddresses $host | join "," }}
{{- $stored = lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name) | default dict }}
{{- if eq (dig "metadata" "annotations" "prereq/names" "" $stored) $names }}
  {{- $tls = $stored.data }}
{{- else }}
  {{- $ca := genCA (printf "%s-ca" $name) 3650 }}
  {{- $leaf := genSignedCert $name .Values.tls.ipAddresses (list $host) 3650 $ca }}
  {{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "prereq.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    prereq/names: {{ $names | quote }}
type: kubernetes.io/tls
data: {{- toYaml $tls | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "prereq.metadata" (list . "") | nindent 2 }}
spec:
  selector: {{- include "prereq.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "prereq.labels" . | nindent 4 }}
  {{- if .Values.tls.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: warnings.prereq.invalid
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /validate/{{ $token }}}
      {{- with get $tls "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" .Release.Namespace) .Values.webhook.excludedNamespaces | uniq | toJson }}
    matchConditions:
      # Nobody reads their warnings, and they make most of a cluster's writes.
      - name: not-kubernetes-itself
        expression: >-
          !(request.userInfo.username in ['system:kube-controller-manager', 'system:kube-scheduler', 'system:apiserver']) &&
          !request.userInfo.username.startsWith('system:node:') &&
          !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
    rules: {{- include "prereq.access" (list . "webhook") | nindent 6 }}
{{- end }}
