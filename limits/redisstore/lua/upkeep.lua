-- What time ends. Every run serves the timers that are due before it decides anything.

-- The most timers of one class that a run serves, which bounds how long it keeps Redis busy.
local TIMERS_PER_RUN = 200

local function serve_timers(class, serve)
  if meta[class] > now then
    return
  end
  local due = list_timers(class, 0, now + 1, TIMERS_PER_RUN)
  if #due < TIMERS_PER_RUN then
    local following = list_timers(class, now + 1, EXACT, 1)[1]
    meta[class] = following and timer_time(following) or NEVER
  end
  for _, timer in ipairs(due) do
    changed_timers[timer] = false
    serve(timer_field(timer))
  end
end

local function end_tombstone(field)
  put(field, false)
end

local function rest_partition(field)
  put_partition(get_partition(field))
end

-- Classes that set timers of other classes come last, so that no new timer is left out of meta.
local function serve_all_timers()
  serve_timers(REST, rest_partition)
  serve_timers(TOMBSTONE, end_tombstone)
  serve_timers(FORGET, current_lease)
  serve_timers(LAPSE, current_lease)
end

local function timers_are_due()
  return min(meta[LAPSE], meta[FORGET], meta[TOMBSTONE], meta[REST]) <= now and 1 or 0
end

-- Each replica visits twice a second, under a number of its own, and learns whose turn it was before.
local function visit(request, at)
  local previous = meta.visitor
  meta.visitor = unpack_from('>d', request, at)
  return pack('>Bdd', timers_are_due(), previous, meta.mean_hold)
end

-- The request lists counters.
local function stats(request, at)
  write_changes()
  local reply = { pack('>Bdd', timers_are_due(), count_timers(LAPSE), meta.reports) }
  for id_at = at, #request, 8 do
    reply[#reply + 1] = pack(TOTALS, get_totals('c' .. sub(request, id_at, id_at + 7)))
  end
  return concat(reply)
end

-- Asked here, INFO describes the very server that has the keys. A user may lack the permission.
local function describe_server()
  local info = redis.pcall('INFO', 'memory', 'persistence')
  return type(info) == 'string' and info or MISSING
end
