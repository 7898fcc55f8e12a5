-- One run answers a batch of requests, in order.
--
-- ARGV[1] is the channel for releases, ARGV[2] the header, and each further argument a request. The reply is a header
-- and then an answer to each request, or the header alone if the batch was turned away untouched.

local secret, not_after, clock = unpack_from('>c16dd', ARGV[2])
if clock < 0 then
  local time = call('TIME')
  clock = time[1] * 1e6 + time[2]
end
open_store(secret, clock)

local replies = { false }
-- Keys that were hashed with another secret name the wrong partitions. A batch that lay in a stalled server's socket
-- has been answered by the failure mode.
if secret == meta.secret and now <= not_after then
  serve_all_timers()
  local operations = { take, renew, read_lease, settle, reset, stats, visit, describe_server }
  for i = 3, #ARGV do
    -- A request that names the end of a calendar window is good only within that window.
    local operation, from, before, at = unpack_from('>Bdd', ARGV[i])
    replies[i - 1] = from <= now and now < before and operations[operation](ARGV[i], at) or ''
  end
  close_store(clock)
end

if #released > 0 then
  redis.pcall('PUBLISH', ARGV[1], concat(released)) -- waiters also poll, so a user may lack the permission
end
replies[1] = pack('>c16dd', meta.secret, now, lapsed_count)
return replies
