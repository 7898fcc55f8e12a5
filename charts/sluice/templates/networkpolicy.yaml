{{- define "sluice.gatewayPods" -}}
{{- $gateway := .Values.gateway -}}
{{- if eq $gateway.type "none" -}}
- podSelector:
    matchLabels: {sluice-client: "true"}
{{- else -}}
- namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: {{ eq $gateway.type "envoy-gateway" | ternary $gateway.envoyGateway.proxyNamespace $gateway.namespace | quote }}
  podSelector:
    {{- if eq $gateway.type "istio" }}
    matchLabels:
      {{- toYaml $gateway.istio.selector | nindent 6 }}
    {{- else if eq $gateway.type "contour" }}
    matchLabels: {app: envoy}
    {{- else if eq $gateway.envoyGateway.kind "GatewayClass" }}
    matchLabels:
      gateway.envoyproxy.io/owning-gatewayclass: {{ quote $gateway.envoyGateway.name }}
    {{- else }}
    matchLabels:
      gateway.envoyproxy.io/owning-gateway-name: {{ quote $gateway.envoyGateway.name }}
      gateway.envoyproxy.io/owning-gateway-namespace: {{ quote $gateway.namespace }}
    {{- end }}
{{- end -}}
{{- end -}}

{{- $values := .Values.networkPolicy -}}
{{- if $values.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sluice.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Whoever reaches this port can spend any caller's limits and report any usage.
    - ports: [{port: 9001}]
      from:
        {{- with $values.gateways }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- include "sluice.gatewayPods" . | nindent 8 }}
        {{- end }}
    {{- if or $values.scrapers .Values.serviceMonitor.enabled }}
    - ports: [{port: 9002}]
      from:
        {{- with $values.scrapers }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: prometheus}
        {{- end }}
    {{- end }}
{{- end }}
