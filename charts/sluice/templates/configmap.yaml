apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
data:
  {{- toYaml (dict "policy.yaml" .Values.policy) | nindent 2 }}
