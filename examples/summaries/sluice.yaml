identities:
  user:
    - header: x-user # callers without one share a single count

limits:
  per-user: # every request
    by: user
    fixed_window: {limit: 100, window: 1m}

  summaries: # routes that name this policy in envoy.yaml
    match: {policy: summaries}
    by: user
    fixed_window: {limit: 10, window: 1m}
