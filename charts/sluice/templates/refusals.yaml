{{- /* Values that would install cleanly and then not limit as the policy says. This file renders nothing. */ -}}
{{- $needs := include "sluice.needs" . | fromJson -}}
{{- $gateway := .Values.gateway -}}
{{- $redis := .Values.redis.secretName -}}
{{- $several := gt (int .Values.replicaCount) 1 -}}

{{- if and .Values.stateFile.enabled $redis -}}
  {{- fail "stateFile.enabled and redis.secretName exclude each other: with Redis, the counters are kept there" -}}
{{- end -}}
{{- if and .Values.stateFile.enabled $several -}}
  {{- fail "stateFile.enabled needs replicaCount 1: two processes cannot share one file. For more replicas, use redis.secretName" -}}
{{- end -}}
{{- if and $several (not $redis) -}}
  {{- if $needs.leased -}}
    {{- fail (printf "replicaCount above 1 needs redis.secretName: the log entries that settle %s could reach the wrong replica" (join ", " $needs.leased)) -}}
  {{- else if not .Values.perReplicaLimits -}}
    {{- fail "replicaCount above 1 needs redis.secretName, or perReplicaLimits=true to let every replica admit the whole limit" -}}
  {{- end -}}
{{- end -}}

{{- if and (ne $gateway.type "none") (not $gateway.namespace) -}}
  {{- fail (printf "gateway.type %s needs gateway.namespace" $gateway.type) -}}
{{- end -}}
{{- if and (ne $gateway.type "envoy-gateway") (or $gateway.envoyGateway.name $gateway.envoyGateway.listeners) -}}
  {{- fail "gateway.envoyGateway has no effect without gateway.type envoy-gateway" -}}
{{- end -}}
{{- if and (ne $gateway.type "istio") $gateway.istio.selector -}}
  {{- fail "gateway.istio has no effect without gateway.type istio" -}}
{{- end -}}

{{- if has $gateway.type (list "envoy-gateway" "istio") -}}
  {{- if and $needs.body (not (include "sluice.envoy.sendsBodies" .)) -}}
    {{- fail "the policy limits by model, which is in the request's body: set requestBody: true on those gateway.routes, or gateway.requestBody=true for all" -}}
  {{- end -}}
  {{- $names := list }}{{ range $gateway.routes }}{{ $names = append $names .name }}{{ end -}}
  {{- if ne (len $names) (len (uniq $names)) }}{{ fail "gateway.routes names a route twice" }}{{ end -}}
{{- else if or $gateway.routes $gateway.requestBody (ne $gateway.onFailure "auto") -}}
  {{- fail "gateway.routes, gateway.requestBody and gateway.onFailure have no effect without gateway.type envoy-gateway or istio" -}}
{{- end -}}

{{- if eq $gateway.type "envoy-gateway" -}}
  {{- if not (and $gateway.envoyGateway.name $gateway.envoyGateway.listeners) -}}
    {{- fail "gateway.type envoy-gateway needs gateway.envoyGateway.name and gateway.envoyGateway.listeners" -}}
  {{- end -}}
  {{- range $gateway.envoyGateway.listeners -}}
    {{- if not (regexMatch "^([^/]+/[^/]+/[^/]+|(tcp|udp)-[0-9]+.*)$" .) -}}
      {{- fail (printf "gateway.envoyGateway.listeners: %s is not NAMESPACE/GATEWAY/LISTENER" .) -}}
    {{- end -}}
  {{- end -}}
  {{- range $gateway.routes -}}
    {{- if not (regexMatch "^[a-z0-9-]+/[a-z0-9.-]+$" .name) -}}
      {{- fail (printf "gateway.routes: %s is not NAMESPACE/HTTPROUTE" .name) -}}
    {{- end -}}
  {{- end -}}
{{- else if eq $gateway.type "istio" -}}
  {{- if not $gateway.istio.selector -}}
    {{- fail "gateway.type istio needs gateway.istio.selector, the labels of the gateway's pods" -}}
  {{- end -}}
  {{- range $gateway.routes -}}
    {{- if .routeTables }}{{ fail "gateway.routes: routeTables has no effect with gateway.type istio" }}{{ end -}}
  {{- end -}}
{{- else if eq $gateway.type "contour" -}}
  {{- with $needs.leased -}}
    {{- fail (printf "Contour cannot tell Sluice that a request ended, so it cannot serve these limits: %s" (join ", " .)) -}}
  {{- end -}}
  {{- if $needs.namespaces -}}
    {{- fail "Contour passes on no JWT claims or other metadata, so the policy's jwt and metadata sources would always be absent" -}}
  {{- end -}}
{{- end -}}
