# Five failed logins in 15 minutes from one address. Each attempt is counted before it runs and given back
# if it succeeds, so guesses sent in parallel cannot outrun the count.
limits:
  failed-logins:
    match: {method: POST, path: /login}
    by: client_ip
    fixed_window: {limit: 5, window: 15m}
    refund_on: [2xx, 3xx]
    rejection:
      message: Too many failed logins.
