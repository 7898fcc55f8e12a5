{{- if eq .Values.gateway.type "contour" -}}
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  protocol: h2c
  services:
    - {name: {{ include "sluice.name" . }}, port: 9001}
  timeoutPolicy:
    response: {{ include "sluice.envoy.timeout" . }}
  # Every waiter holds a request, and Envoy's default allows 1,024.
  circuitBreakerPolicy: {maxRequests: 20000, maxPendingRequests: 20000}
{{- end }}
