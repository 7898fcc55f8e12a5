# envoy.yaml: sluice envoy-config --config sluice.yaml --upstream https://llm.example.com
limits:
  in-flight:
    by: client_ip
    concurrency: {limit: 4}
    queue: {limit: 16, max_wait: 5s}

  tokens-per-model:
    by: [client_ip, model]
    counts: tokens
    reserve: 2000
    sliding_window: {limit: 200000, window: 1h}
