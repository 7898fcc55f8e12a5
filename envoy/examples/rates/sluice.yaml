# envoy.yaml: sluice envoy-config --config sluice.yaml
# parts.yaml: sluice envoy-config --config sluice.yaml --parts
limits:
  per-address:
    by: client_ip
    fixed_window: {limit: 100, window: 1m}
