{{/* The name of every resource in the release's namespace. */}}
{{- define "sluice.name" -}}
{{- ternary .Release.Name (printf "%s-sluice" .Release.Name) (contains "sluice" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "sluice.host" -}}
{{ include "sluice.name" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "sluice.selector" -}}
app.kubernetes.io/name: sluice
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sluice.labels" -}}
{{ include "sluice.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* The metadata of a resource in the release's namespace. */}}
{{- define "sluice.metadata" -}}
name: {{ include "sluice.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sluice.labels" . | nindent 2 }}
{{- end -}}

{{/* The metadata of the resource that patches the gateway, which must live in the gateway's namespace. */}}
{{- define "sluice.attachmentMetadata" -}}
name: {{ include "sluice.name" . }}
namespace: {{ .Values.gateway.namespace | quote }}
labels:
  {{- include "sluice.labels" . | nindent 2 }}
{{- end -}}
