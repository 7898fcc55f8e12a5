# What Sluice needs in an Envoy configuration of your own. Written by `sluice envoy-config --parts`.

# In each HTTP connection manager, after authentication and before the router:
http_filters:
# Asks Sluice about each request. Routes address this filter by its name, in typed_per_filter_config.
- name: sluice
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
    transport_api_version: V3
    grpc_service:
      envoy_grpc: {cluster_name: sluice, skip_envoy_headers: true} # two headers fewer, which Sluice does not read
      timeout: 1s # above the policy's longest wait
      retry_policy: # only where Sluice cannot have seen the Check, so nothing counts twice
        retry_on: connect-failure,refused-stream
        num_retries: 2
        # Envoy also ends each try after max_interval, so it must not be below the timeout.
        retry_back_off: {base_interval: 0.01s, max_interval: 1s}
        host_selection_retry_max_attempts: 5
        retry_host_predicate:
        - name: envoy.retry_host_predicates.previous_hosts
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
    failure_mode_allow: true # without Sluice, requests pass uncounted
    encode_raw_headers: true # keeps repeated headers apart
    metadata_context_namespaces: # JWT claims, and what else the policy reads from earlier filters
    - "envoy.filters.http.jwt_authn"

# In the same connection managers. The flush interval makes all their loggers log periodically. To spare yours, give them
#   filter: {log_type_filter: {types: [DownstreamPeriodic], exclude: true}}
# Tells Sluice that a request has ended, which frees its slot and settles its budgets.
access_log:
- name: sluice
  filter:
    metadata_filter: # only requests that Sluice wants to hear of, and those whose Check never finished
      match_if_key_not_found: true
      matcher: {filter: envoy.filters.http.ext_authz, path: [{key: sluice_report}], value: {bool_match: true}}
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig
    common_config:
      log_name: sluice
      transport_api_version: V3
      buffer_size_bytes: 0 # at once: an entry that waits holds a slot
      grpc_service:
        envoy_grpc: {cluster_name: sluice_log}
      grpc_stream_retry_policy: # keeps entries for a few seconds while Sluice cannot be reached
        num_retries: 40
        retry_back_off: {base_interval: 0.05s, max_interval: 0.5s}
access_log_options:
  access_log_flush_interval: 10s # renews the leases of requests that are still running

# Among the clusters:
clusters:
- name: sluice
  type: STATIC
  load_assignment:
    cluster_name: sluice
    endpoints:
    - lb_endpoints:
      - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 9001}}}
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config: {http2_protocol_options: {}}
  connect_timeout: 1s
  circuit_breakers: # each queued request holds one Check open
    thresholds: [{max_pending_requests: 20000, max_requests: 20000, max_retries: 20000}]
  health_checks: # a replica that is about to stop says so, and gets no more requests
  - grpc_health_check: {}
    interval: 0.5s
    no_traffic_interval: 0.5s
    timeout: 3s
    unhealthy_threshold: 2
    healthy_threshold: 1
  common_lb_config:
    healthy_panic_threshold: {value: 1} # try unhealthy replicas only when there is no other

# The access log has its own connections, so that waiting Checks cannot hold up the entries that they wait for.
- name: sluice_log
  type: STATIC
  load_assignment:
    cluster_name: sluice_log
    endpoints:
    - lb_endpoints:
      - endpoint: {address: {socket_address: {address: "127.0.0.1", port_value: 9001}}}
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config: {http2_protocol_options: {}}
  connect_timeout: 1s
  circuit_breakers: # each queued request holds one Check open
    thresholds: [{max_pending_requests: 20000, max_requests: 20000, max_retries: 20000}]
  health_checks: # a replica that is about to stop says so, and gets no more requests
  - grpc_health_check: {}
    interval: 0.5s
    no_traffic_interval: 0.5s
    timeout: 3s
    unhealthy_threshold: 2
    healthy_threshold: 1
  common_lb_config:
    healthy_panic_threshold: {value: 1} # try unhealthy replicas only when there is no other
  close_connections_on_host_health_failure: true # moves the long-lived log streams off a replica that fails or stops
