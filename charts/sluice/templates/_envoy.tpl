{{/*
The pieces of Envoy's configuration. They are those of `sluice envoy-config --parts`, whose output explains each
setting, and a test holds the two equal.
*/}}

{{- define "sluice.envoy.clusters" -}}
{{- range $name := list "sluice" "sluice_log" }}
- name: {{ $name }}
  cluster_type:
    name: envoy.cluster.dns
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.clusters.dns.v3.DnsCluster
      dns_lookup_family: V4_PREFERRED
      dns_refresh_rate: 1s
  load_assignment:
    cluster_name: {{ $name }}
    endpoints:
      - lb_endpoints:
          - endpoint: {address: {socket_address: {address: {{ include "sluice.host" $ | quote }}, port_value: 9001}}}
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config: {http2_protocol_options: {}}
  ignore_health_on_host_removal: true
  connect_timeout: 1s
  circuit_breakers:
    thresholds: [{max_pending_requests: 20000, max_requests: 20000, max_retries: 20000}]
  health_checks:
    - {grpc_health_check: {}, interval: 0.5s, no_traffic_interval: 0.5s, timeout: 3s, unhealthy_threshold: 2, healthy_threshold: 1}
  common_lb_config:
    healthy_panic_threshold: {value: 1}
  {{- if eq $name "sluice_log" }}
  close_connections_on_host_health_failure: true
  {{- end }}
{{- end }}
{{- end -}}

{{- define "sluice.envoy.filters" -}}
{{- $needs := include "sluice.needs" . | fromJson -}}
{{- $onFailure := .Values.gateway.onFailure -}}
{{- $timeout := include "sluice.envoy.timeout" . -}}
- name: sluice
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
    transport_api_version: V3
    grpc_service:
      envoy_grpc: {cluster_name: sluice, skip_envoy_headers: true}
      timeout: {{ $timeout }}
      retry_policy:
        retry_on: connect-failure,refused-stream
        num_retries: 2
        retry_back_off: {base_interval: 0.01s, max_interval: {{ $timeout }}}
        host_selection_retry_max_attempts: 5
        retry_host_predicate:
          - name: envoy.retry_host_predicates.previous_hosts
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
    {{- if or (eq $onFailure "deny") (and (eq $onFailure "auto") $needs.enforcesBudget) }}
    failure_mode_allow: false
    status_on_error: {code: ServiceUnavailable}
    {{- else }}
    failure_mode_allow: true
    {{- end }}
    encode_raw_headers: true
    metadata_context_namespaces: {{ append $needs.namespaces "envoy.filters.http.jwt_authn" | uniq | sortAlpha | toJson }}
    {{- if and $needs.body (include "sluice.envoy.sendsBodies" .) }}
    with_request_body: {max_request_bytes: {{ int64 .Values.gateway.maxBodyBytes }}, pack_as_bytes: true}
    {{- end }}
{{- if $needs.usageInBody }}
- name: sluice_usage
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
    default_source_code:
      inline_string: {{ .Files.Get "files/usage.lua" | toJson }}
{{- end }}
{{- end -}}

{{- define "sluice.envoy.logger" -}}
name: sluice
filter:
  metadata_filter:
    match_if_key_not_found: true
    matcher: {filter: envoy.filters.http.ext_authz, path: [{key: sluice_report}], value: {bool_match: true}}
typed_config:
  "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
  common_config:
    log_name: sluice
    transport_api_version: V3
    buffer_size_bytes: 0
    grpc_service:
      envoy_grpc: {cluster_name: sluice_log}
    grpc_stream_retry_policy:
      num_retries: 40
      retry_back_off: {base_interval: 0.05s, max_interval: 0.5s}
  {{- with (include "sluice.needs" . | fromJson).usageHeaders }}
  additional_response_headers_to_log: {{ toJson . }}
  {{- end }}
{{- end -}}

{{- define "sluice.envoy.timeout" -}}
{{ divf (add (include "sluice.needs" . | fromJson).longestWait 1000) 1000 }}s
{{- end -}}

{{- define "sluice.envoy.flushInterval" -}}
{{ divf (div (include "sluice.needs" . | fromJson).shortestLease 3 | min 10000 | max 1) 1000 }}s
{{- end -}}

{{/* Not empty if the values let Sluice see the bodies of any route. */}}
{{- define "sluice.envoy.sendsBodies" -}}
{{- range prepend .Values.gateway.routes .Values.gateway }}{{ if .requestBody }}yes{{ end }}{{ end -}}
{{- end -}}

{{/* The settings of one of gateway.routes. It takes a list: the chart's context, and the route. */}}
{{- define "sluice.envoy.route" -}}
{{- $gateway := (first .).Values.gateway }}{{ $route := last . -}}
"@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
check_settings:
  context_extensions: {{ default dict $route.context | toJson }}
  disable_request_body_buffering: {{ dig "requestBody" $gateway.requestBody $route | not }}
{{- end -}}

{{/*
The settings of all other routes, if they need any. Envoy sends whole bodies only if the filter asks for them, so it
asks everywhere, and the route table takes that back.
*/}}
{{- define "sluice.envoy.otherRoutes" -}}
{{- if and (include "sluice.envoy.sendsBodies" .) (not .Values.gateway.requestBody) -}}
{{- include "sluice.envoy.route" (list . dict) -}}
{{- end -}}
{{- end -}}
