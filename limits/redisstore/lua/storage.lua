-- The two keys. STATE is a hash of packed records. TIMERS is a sorted set in which all scores are equal, so that its
-- members sort by their bytes: a class, a big-endian time, and the field of STATE to look at then.
--
-- Writes are gathered and made at the end. That takes few commands, and a run that fails has changed nothing.

local STATE, TIMERS = KEYS[1], KEYS[2]
local call, pack, unpack_from, sub, concat = redis.call, struct.pack, struct.unpack, string.sub, table.concat
local min, max = math.min, math.max

-- The time of this run, in microseconds.
local now

-- The field 'meta', unpacked. It also has, under each class of timers, a time before which none of them is due.
local meta
local META = '>c16ddddddddddd'

-- The keys outlive everything in them by this long.
local LINGER = 3600e6

-- The classes of timers: a lease lapses, a lapsed lease is forgotten, a tombstone ends, a partition may be at rest.
local LAPSE, FORGET, TOMBSTONE, REST = 'a', 'b', 'c', 'd'
local NEVER = 9e15

local records, changed_records, changed_timers = {}, {}, {}
local needed_until = 0

-- Returns a record, or false.
local function get(field)
  local record = records[field]
  if record == nil then
    record = call('HGET', STATE, field)
    records[field] = record
  end
  return record
end

-- Stores a record, or deletes it if that is false.
local function put(field, record)
  records[field], changed_records[field] = record, record
end

local function keep_until(time)
  if time > needed_until then
    needed_until = time
  end
end

local function set_timer(class, time, field)
  changed_timers[pack('>c1dc0', class, time, field)] = true
  meta[class] = min(meta[class], time)
  keep_until(time)
end

local function clear_timer(class, time, field)
  changed_timers[pack('>c1dc0', class, time, field)] = false
end

-- Lua unpacks at most 8,000 values at once.
local function call_with_all(command, key, arguments)
  for first = 1, #arguments, 4000 do
    call(command, key, unpack(arguments, first, min(first + 3999, #arguments)))
  end
end

-- Deletions go first: a Redis that is out of memory lets a script go on only if its first write frees some.
local function write_changes()
  local hdel, hset, zrem, zadd = {}, {}, {}, {}
  for field, record in pairs(changed_records) do
    if record then
      local n = #hset
      hset[n + 1], hset[n + 2] = field, record
    else
      hdel[#hdel + 1] = field
    end
  end
  for timer, set in pairs(changed_timers) do
    if set then
      local n = #zadd
      zadd[n + 1], zadd[n + 2] = '0', timer
    else
      zrem[#zrem + 1] = timer
    end
  end
  call_with_all('ZREM', TIMERS, zrem)
  call_with_all('HDEL', STATE, hdel)
  call_with_all('HSET', STATE, hset)
  call_with_all('ZADD', TIMERS, zadd)
  changed_records, changed_timers = {}, {}
end

-- Returns up to count timers of a class, the earliest first, from one time up to but not including another.
-- It sees only the changes that are written.
local function list_timers(class, from, before, count)
  return call('ZRANGEBYLEX', TIMERS, pack('>c1c1d', '[', class, from), pack('>c1c1d', '(', class, before), 'LIMIT', 0, count)
end

local function count_timers(class)
  return call('ZLEXCOUNT', TIMERS, '[' .. class, '(' .. class .. '\255')
end

local function timer_time(timer)
  return (unpack_from('>d', timer, 2))
end

local function timer_field(timer)
  return sub(timer, 10)
end

-- Reads meta and sets the time. If either key is gone, the other is of no use, and the store starts anew with secret.
local function open_store(secret, clock)
  local record = get('meta')
  if record and call('EXISTS', TIMERS) == 1 then
    local known, time, expires, serial, reports, leases, mean_hold, visitor, lapse, forget, tombstone, rest =
      unpack_from(META, record)
    meta = {
      secret = known, expires = expires, serial = serial, reports = reports, leases = leases,
      mean_hold = mean_hold, visitor = visitor,
      [LAPSE] = lapse, [FORGET] = forget, [TOMBSTONE] = tombstone, [REST] = rest,
    }
    now = max(time, clock)
  else
    call('UNLINK', STATE, TIMERS)
    meta = {
      secret = secret, expires = 0, serial = 0, reports = 0, leases = 0, mean_hold = 0, visitor = 0,
      [LAPSE] = NEVER, [FORGET] = NEVER, [TOMBSTONE] = NEVER, [REST] = NEVER,
    }
    now = clock
    changed_timers[''] = true -- never removed, so that the key always exists
  end
  keep_until(now)
end

local function close_store(clock)
  local prolong = needed_until + LINGER > meta.expires
  if prolong then
    meta.expires = needed_until + 2 * LINGER
  end
  put('meta', pack(META, meta.secret, now, meta.expires, meta.serial, meta.reports, meta.leases,
    meta.mean_hold, meta.visitor, meta[LAPSE], meta[FORGET], meta[TOMBSTONE], meta[REST]))
  write_changes()
  if prolong then
    local milliseconds = string.format('%.0f', (meta.expires - clock) / 1000)
    call('PEXPIRE', STATE, milliseconds)
    call('PEXPIRE', TIMERS, milliseconds)
  end
end
