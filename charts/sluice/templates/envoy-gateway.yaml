{{- if eq .Values.gateway.type "envoy-gateway" -}}
{{- $gateway := .Values.gateway -}}
{{- $eg := $gateway.envoyGateway -}}
{{- $tables := default $eg.listeners $eg.routeTables -}}
{{- $manager := "..filters[?(@.name=='envoy.filters.network.http_connection_manager')].typed_config" -}}
# A patch, because only one SecurityPolicy applies to a route: ours would displace the one that authenticates.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  {{- include "sluice.attachmentMetadata" . | nindent 2 }}
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: {{ $eg.kind }}, name: {{ quote $eg.name }}}
  type: JSONPatch
  jsonPatches:
    {{- range include "sluice.envoy.clusters" . | fromYamlArray }}
    - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
      name: {{ .name }}
      operation:
        op: add
        path: ""
        value:
          {{- toYaml . | nindent 10 }}
    {{- end }}

    {{- range $listener := $eg.listeners }}
    {{- /* Adding at a filter's index inserts before that filter. */}}
    {{- range include "sluice.envoy.filters" $ | fromYamlArray }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ quote $listener }}
      operation:
        op: add
        jsonPath: "..http_filters[?(@.name=='{{ $eg.insertBefore }}')]"
        value:
          {{- toYaml . | nindent 10 }}
    {{- end }}
    {{- if $eg.quietAccessLogs }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ quote $listener }}
      operation:
        op: add
        jsonPath: "{{ $manager }}.access_log[?(@.filter exists false)]"
        path: filter
        value:
          log_type_filter: {types: [DownstreamPeriodic], exclude: true}
    {{- end }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ quote $listener }}
      operation:
        op: add
        jsonPath: {{ quote $manager }}
        path: access_log/-
        value:
          {{- include "sluice.envoy.logger" $ | nindent 10 }}
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: {{ quote $listener }}
      operation:
        op: add
        jsonPath: {{ quote $manager }}
        path: access_log_options/access_log_flush_interval
        value: {{ include "sluice.envoy.flushInterval" $ }}
    {{- end }}

    {{- with include "sluice.envoy.otherRoutes" . }}
    {{- $settings := . }}
    {{- range $tables }}
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: {{ quote . }}
      operation:
        op: add
        path: /typed_per_filter_config/sluice
        value:
          {{- $settings | nindent 10 }}
    {{- end }}
    {{- end }}

    {{- range $route := $gateway.routes }}
    {{- range default $tables $route.routeTables }}
    - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
      name: {{ quote . }}
      operation:
        op: add
        jsonPath: "..routes[?(@.name =~ '^httproute/{{ replace "." "[.]" $route.name }}/')]"
        path: typed_per_filter_config/sluice
        value:
          {{- include "sluice.envoy.route" (list $ $route) | nindent 10 }}
    {{- end }}
    {{- end }}
{{- end }}
