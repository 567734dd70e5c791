{{- define "prereq.name" -}}
{{ ternary .Release.Name (printf "%s-prereq" .Release.Name) (contains "prereq" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "prereq.selector" -}}
app.kubernetes.io/name: prereq
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "prereq.labels" -}}
{{ include "prereq.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. Takes the root and a suffix for the name. */}}
{{- define "prereq.metadata" -}}
{{- $root := first . -}}
name: {{ include "prereq.name" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- include "prereq.labels" $root | nindent 2 }}
{{- end }}

{{/* One list of rules from `prereq serve --print-access`. Takes the root and the list's name. */}}
{{- define "prereq.access" -}}
{{- $root := first . -}}
{{- $rules := list -}}
{{- range get ($root.Values.access | default ($root.Files.Get "access.json") | mustFromJson) (last .) -}}
  {{- if and (not $root.Values.watchSecrets) (has "" .apiGroups) -}}
    {{- $_ := set . "resources" (without .resources "secrets") -}}
  {{- end -}}
  {{- if .resources }}{{ $rules = append $rules . }}{{ end -}}
{{- end -}}
{{ toYaml $rules }}
{{- end }}
