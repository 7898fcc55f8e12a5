# A company's gateway to LLM providers: money by team and by person, each month.
# Envoy needs jwt_authn before Sluice. `sluice serve --usage-log FILE` records who spent what.
identities:
  person:
    - jwt: sub
  team:
    - jwt: team
  group:
    - jwt: groups # a list, from single sign-on

reveal: [person, team]

limits:
  per-address:
    by: client_ip
    fixed_window: {limit: 5000, window: 1m}

  in-flight: # bounds how far calls that are still running can overshoot the budgets
    by: person
    concurrency: {limit: 10}

  team-spend:
    match: {method: POST, path_prefix: /v1}
    by: team
    counts: money
    reserve: 0.10
    fixed_window: {limit: 500, calendar: month}
    overrides: # the first that matches
      - match: {identities: {team: "*"}}
        limit: {jwt: quota} # a tenant's own budget, if its token names one
      - match: {identities: {group: research}}
        limit: 5000

  large-model-spend:
    match: {method: POST, path_prefix: /v1, model: large-*}
    by: person
    counts: money
    reserve: 0.50
    fixed_window: {limit: 200, calendar: month}

prices: # per million tokens
  small-*: {input: 0.15, output: 0.60}
  large-*: {input: 15, output: 75, cached_input: 1.50}
