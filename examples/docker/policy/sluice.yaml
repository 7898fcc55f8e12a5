# The limits are tiny, so that a few calls reach them. Edits apply while the demo runs.
identities:
  user:
    - header: x-user # a real service would use `jwt: sub`, which a caller cannot make up

reveal: [user] # the status page shows names in full

limits:
  per-address:
    by: client_ip
    token_bucket: {limit: 50, refill: 10, period: 1s}
    queue: {limit: 50, max_wait: 10s} # a burst is slowed down before it is refused

  searches: # how often
    match: {path: /search}
    by: user
    fixed_window: {limit: 3, window: 1m}

  chats-at-once: # how many at once
    match: &chat {method: POST, path_prefix: /v1/chat}
    by: user
    concurrency: {limit: 2}

  chat-tokens: # how much is spent
    match: *chat
    by: user
    counts: tokens
    reserve: 100
    fixed_window: {limit: 350, window: 1h}
