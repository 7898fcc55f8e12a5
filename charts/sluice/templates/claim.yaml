{{- $state := .Values.stateFile -}}
{{- if and $state.enabled (not $state.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
  annotations:
    # Uninstalling must not hand every caller a new budget.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with $state.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ $state.size }}}
{{- end }}
