{{- $name := include "prereq.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "prereq.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "prereq.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "prereq.labels" . | nindent 8 }}
      annotations:
        # Rules are read once, so new ones need new Pods.
        checksum/rules: {{ .Values.rules | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prereq
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --leader-elect
            - --grace={{ .Values.grace }}
            - --metrics-listen=0.0.0.0:8080
            {{- if .Values.webhook.enabled }}
            - --listen=0.0.0.0:8443
            - --tls-cert=/etc/prereq/tls/tls.crt
            - --tls-key=/etc/prereq/tls/tls.key
            - --token-file=/etc/prereq/token/token
            {{- end }}
            {{- if not .Values.watchSecrets }}
            - --no-secrets
            {{- end }}
            {{- if .Values.rules }}
            - --rules=/etc/prereq/rules/rules.yaml
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhook, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 6
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if .Values.webhook.enabled }}
            - {name: tls, mountPath: /etc/prereq/tls, readOnly: true}
            - {name: token, mountPath: /etc/prereq/token, readOnly: true}
            {{- end }}
            {{- if .Values.rules }}
            - {name: rules, mountPath: /etc/prereq/rules, readOnly: true}
            {{- end }}
      volumes:
        {{- if .Values.webhook.enabled }}
        - {name: tls, secret: {secretName: {{ $name }}-tls}}
        - {name: token, secret: {secretName: {{ $name }}-token}}
        {{- end }}
        {{- if .Values.rules }}
        - {name: rules, configMap: {name: {{ $name }}-rules}}
        {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "prereq.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "prereq.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "prereq.selector" . | nindent 6 }}
{{- end }}
{{- with .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "prereq.metadata" (list $ "-rules") | nindent 2 }}
data:
  rules.yaml: {{ toJson . }}
{{- end }}
