# An LLM provider's plans: requests, uncached input tokens and output tokens a minute, for each family of models.
# Envoy needs jwt_authn before Sluice. The limits are the free plan's, and the overrides the pro plan's.
identities:
  org:
    - jwt: org
  plan:
    - jwt: plan

limits:
  per-address:
    by: client_ip
    fixed_window: {limit: 5000, window: 1m}

  in-flight: # bounds how far calls that are still running can overshoot the token limits
    by: org
    concurrency: {limit: 20}

  small-requests:
    match: &small {model: small-*}
    by: org
    sliding_window: {limit: 50, window: 1m}
    overrides: [{match: &pro {identities: {plan: pro}}, limit: 1000}]
  small-input:
    match: *small
    by: org
    counts: uncached_input_tokens
    reserve: 500
    sliding_window: {limit: 50000, window: 1m}
    overrides: [{match: *pro, limit: 450000}]
  small-output:
    match: *small
    by: org
    counts: output_tokens
    reserve: 200
    sliding_window: {limit: 10000, window: 1m}
    overrides: [{match: *pro, limit: 90000}]

  large-requests:
    match: &large {model: large-*}
    by: org
    sliding_window: {limit: 10, window: 1m}
    overrides: [{match: *pro, limit: 200}]
  large-input:
    match: *large
    by: org
    counts: uncached_input_tokens
    reserve: 500
    sliding_window: {limit: 20000, window: 1m}
    overrides: [{match: *pro, limit: 200000}]
  large-output:
    match: *large
    by: org
    counts: output_tokens
    reserve: 200
    sliding_window: {limit: 4000, window: 1m}
    overrides: [{match: *pro, limit: 40000}]
