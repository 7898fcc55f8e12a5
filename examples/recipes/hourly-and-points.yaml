# An API in the manner of GitHub's: a small allowance for strangers, a large one for members, and points against bursts.
# Envoy needs jwt_authn before Sluice, set to let requests without a token pass.
identities:
  user:
    - jwt: sub
  caller:
    - jwt: sub
    - client_ip

limits:
  per-address:
    by: client_ip
    fixed_window: {limit: 5000, window: 1m}

  hourly:
    by: caller
    fixed_window: {limit: 60, window: 1h}
    refund_on: [304] # a conditional request that finds no change is free
    overrides:
      - match: {identities: {user: "*"}}
        limit: 5000

  points:
    by: caller
    fixed_window: {limit: 900, window: 1m}
    cost: 5
    overrides:
      - match: {method: [GET, HEAD, OPTIONS]}
        cost: 1
