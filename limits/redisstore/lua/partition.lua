-- Partitions, under 'p' + counter + key, and each counter's totals, under 'c' + counter.
--
-- A partition has a record while something is used or held. Its timer, at p.due, is never later than p.rest, when
-- nothing is used any more. A charge leaves the timer alone, and one that fires too early is set again.

-- kind, due, rest, serial, held, wanted, used, time; then the tail.
local PARTITION = '>BddddBdd'
local TOTALS = '>dd'
local OVERFLOW = string.rep('\0', 14)

-- The fields of the partitions that gained room while somebody wanted it.
local released = {}

local function totals_field(field)
  return 'c' .. sub(field, 2, 9)
end

-- Returns the number of partitions, without overflow buckets, and what open leases hold of them all.
local function get_totals(field)
  local record = get(field)
  if not record then
    return 0, 0
  end
  local partitions, held = unpack_from(TOTALS, record)
  return partitions, held
end

local function add_to_totals(p, more_partitions, more_held)
  if sub(p.field, 10, 23) == OVERFLOW then
    more_partitions = 0
  end
  local field = totals_field(p.field)
  local partitions, held = get_totals(field)
  partitions, held = partitions + more_partitions, held + more_held
  put(field, (partitions > 0 or held > 0) and pack(TOTALS, partitions, max(held, 0)))
end

local function overflow_field(field, bucket)
  return sub(field, 1, 9) .. OVERFLOW .. bucket
end

-- Returns a copy of a partition, advanced if its meter is given. One with no record has the serial number 0.
local function get_partition(field, kind, span, segments)
  local record = get(field)
  local due, rest, serial, held, wanted, used, time, tail = 0, 0, 0, 0, 0, 0, 0, ''
  if record then
    kind, due, rest, serial, held, wanted, used, time, tail = unpack_from(PARTITION, record)
    tail = sub(record, tail)
  end
  local p = {
    field = field, kind = kind, span = span, segments = segments,
    due = due, rest = rest, serial = serial, held = held, wanted = wanted, used = used, time = time, tail = tail,
  }
  if span then
    advance(p)
  end
  return p
end

-- Returns 1 for a partition that counts against max_partitions, or else 0. A reservation that time has returned does not.
local function room_taken(p)
  return (p.due > 0 or p.kind == SLOTS and p.serial > 0) and 1 or 0
end

-- Stores a partition, or deletes it if nothing is used or held.
local function put_partition(p)
  local had_room = room_taken(p)
  if p.span then
    p.rest = rest_time(p)
  end
  if p.due > 0 and (p.due <= now or p.due > p.rest) then
    clear_timer(REST, p.due, p.field)
    p.due = 0
  end
  if p.due == 0 and p.rest > now then
    set_timer(REST, p.rest, p.field)
    p.due = p.rest
  end
  keep_until(p.rest)

  if p.due > 0 or p.held > 0 then
    if p.serial == 0 then
      meta.serial = meta.serial + 1
      p.serial = meta.serial
    end
    put(p.field, pack(PARTITION, p.kind, p.due, p.rest, p.serial, p.held, p.wanted, p.used, p.time) .. p.tail)
  elseif p.serial > 0 then
    p.serial = 0
    put(p.field, false)
  end
  if room_taken(p) ~= had_room then
    add_to_totals(p, 1 - 2 * had_room, 0)
  end
end

local function hold(p, amount)
  p.held = p.held + amount
  add_to_totals(p, 0, amount)
end

-- Tells the replicas that a partition gained room, if it has refused a claim since they were last told.
local function announce(p)
  if p.wanted == 1 then
    p.wanted = 0
    released[#released + 1] = p.field
  end
end

local function reset(request, at)
  local p = get_partition(sub(request, at))
  p.rest = 0
  hold(p, -p.held)
  announce(p)
  put_partition(p)
  return OK
end
