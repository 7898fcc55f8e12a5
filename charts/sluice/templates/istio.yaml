{{- if eq .Values.gateway.type "istio" -}}
{{- $gateway := .Values.gateway -}}
# A filter patch, because an AuthorizationPolicy with action CUSTOM runs before JWTs are verified, and a second
# provider on one workload makes Istio deny requests.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  {{- include "sluice.attachmentMetadata" . | nindent 2 }}
spec:
  workloadSelector:
    labels:
      {{- toYaml $gateway.istio.selector | nindent 6 }}
  configPatches:
    {{- range include "sluice.envoy.clusters" . | fromYamlArray }}
    - applyTo: CLUSTER
      match: {context: GATEWAY}
      patch:
        operation: ADD
        value:
          {{- toYaml . | nindent 10 }}
    {{- end }}

    {{- range include "sluice.envoy.filters" . | fromYamlArray }}
    - applyTo: HTTP_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter:
              name: envoy.filters.network.http_connection_manager
              subFilter: {name: envoy.filters.http.router}
      patch:
        operation: INSERT_BEFORE
        value:
          {{- toYaml . | nindent 10 }}
    {{- end }}
    - applyTo: NETWORK_FILTER
      match:
        context: GATEWAY
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager}
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            access_log_options:
              access_log_flush_interval: {{ include "sluice.envoy.flushInterval" . }}
            access_log:
              - {{ include "sluice.envoy.logger" . | indent 16 | trim }}

    {{- with include "sluice.envoy.otherRoutes" . }}
    - applyTo: ROUTE_CONFIGURATION
      match: {context: GATEWAY}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            sluice:
              {{- . | nindent 14 }}
    {{- end }}

    {{- range $gateway.routes }}
    - applyTo: HTTP_ROUTE
      match:
        context: GATEWAY
        routeConfiguration:
          vhost:
            route: {name: {{ quote .name }}}
      patch:
        operation: MERGE
        value:
          typed_per_filter_config:
            sluice:
              {{- include "sluice.envoy.route" (list $ .) | nindent 14 }}
    {{- end }}
{{- end }}
