-- Leases, under 'l' + ID; the ID of a ref's newest lease, under 'r' + ref; and tombstones, under 't' + ref.

-- open, settled, ends, granted, term, ref, holds; then a description that only Go reads. ends is when an open lease
-- lapses, or a lapsed one is forgotten.
local LEASE = '>BBdddc16I4'
-- the claim's number, field, the partition's serial, amount, limit, refill, the mark's time and level.
local HOLD = '>I4c25dddddd'
local HOLD_SIZE = struct.size(HOLD)
local NO_NAME = string.rep('\0', 16)

local lapsed_count = 0

local function get_lease(field)
  local record = get(field)
  if not record then
    return nil
  end
  local open, settled, ends, granted, term, ref, size, at = unpack_from(LEASE, record)
  return {
    field = field, open = open, settled = settled, ends = ends, granted = granted, term = term, ref = ref,
    holds = sub(record, at, at + size - 1), description = sub(record, at + size),
  }
end

local function timer_class(lease)
  return lease.open == 1 and LAPSE or FORGET
end

local function put_lease(lease, open, ends)
  if lease.ends then
    clear_timer(timer_class(lease), lease.ends, lease.field)
  end
  lease.open, lease.ends = open, ends
  set_timer(timer_class(lease), ends, lease.field)
  keep_until(ends + open * lease.settled * SETTLE_WITHIN)
  put(lease.field, pack(LEASE, open, lease.settled, ends, lease.granted, lease.term, lease.ref, #lease.holds)
    .. lease.holds .. lease.description)
end

local function grant_lease(id, ref, term, settled, holds, description)
  local field = 'l' .. id
  meta.leases = meta.leases + 1
  put_lease({
    field = field, settled = settled, granted = now, term = term, ref = ref, holds = holds, description = description,
  }, 1, now + term)
  if ref ~= NO_NAME then
    put('r' .. ref, field)
  end
end

local function delete_lease(lease)
  meta.leases = meta.leases - 1
  clear_timer(timer_class(lease), lease.ends, lease.field)
  put(lease.field, false)
  if lease.ref ~= NO_NAME and get('r' .. lease.ref) == lease.field then
    put('r' .. lease.ref, false)
  end
end

-- Returns whether the lease is still known afterwards.
local function lapse(lease)
  lapsed_count = lapsed_count + 1
  for at = 1, #lease.holds, HOLD_SIZE do
    local _, field, serial, amount = unpack_from(HOLD, lease.holds, at)
    local p = get_partition(field)
    if p.serial == serial then -- or else it was reset
      hold(p, -amount)
      announce(p)
      put_partition(p)
    end
  end
  if lease.settled == 1 and lease.ends + SETTLE_WITHIN > now then
    put_lease(lease, 0, lease.ends + SETTLE_WITHIN)
    return true
  end
  delete_lease(lease)
  return false
end

-- Returns a lease as it is now, even if its timer has yet to be served.
local function current_lease(field)
  local lease = field and get_lease(field)
  if not lease or lease.ends > now then
    return lease
  elseif lease.open == 0 then
    delete_lease(lease)
  elseif lapse(lease) then
    return lease
  end
end

local function find_lease(id, ref)
  if id ~= NO_NAME then
    return current_lease('l' .. id)
  end
  return current_lease(get('r' .. ref))
end

local function room_for_lease()
  if meta.leases < MAX_LEASES then
    return true
  end
  write_changes()
  local timer = list_timers(FORGET, 0, EXACT, 1)[1]
  if timer then
    delete_lease(get_lease(timer_field(timer)))
  end
  return timer ~= nil
end

local function has_tombstone(ref)
  local record = ref ~= NO_NAME and get('t' .. ref)
  return record and unpack_from('>d', record) > now
end

-- Tombstones are bounded as leases are. Without one, a lease that comes too late just lapses.
local function leave_tombstone(ref)
  local field = 't' .. ref
  local old = get(field)
  if old then
    clear_timer(TOMBSTONE, unpack_from('>d', old), field)
  elseif count_timers(TOMBSTONE) >= MAX_LEASES then
    return
  end
  put(field, pack('>d', now + TOMBSTONE_LIFE))
  set_timer(TOMBSTONE, now + TOMBSTONE_LIFE, field)
end

local function renew(request, at)
  local lease = find_lease(unpack_from('>c16c16', request, at))
  if not lease then
    return pack('B', UNKNOWN)
  end
  meta.reports = meta.reports + 1
  if lease.open == 1 then
    put_lease(lease, 1, now + lease.term)
    return pack('B', RENEWED)
  end
  put_lease(lease, 0, now + SETTLE_WITHIN)
  return pack('B', LAPSED)
end

-- The first half of a settlement: tells what a lease holds.
local function read_lease(request, at)
  local id, ref = unpack_from('>c16c16', request, at)
  local lease = find_lease(id, ref)
  if lease then
    return OK .. lease.field .. pack('>dI4', lease.granted, #lease.holds) .. lease.holds .. lease.description
  elseif id == NO_NAME and ref ~= NO_NAME then
    leave_tombstone(ref)
  end
  return MISSING
end

-- The second half. The request has each hold's meter and final amount, and the reply what its partition has used.
local function settle(request, at)
  local lease = current_lease(sub(request, at, at + 16))
  if not lease then
    return MISSING
  end
  meta.reports, at = meta.reports + 1, at + 17
  local reply = OK
  for hold_at = 1, #lease.holds, HOLD_SIZE do
    local _, field, serial, amount, _, refill, mark_at, mark_level = unpack_from(HOLD, lease.holds, hold_at)
    local kind, span, segments, final
    kind, span, segments, final, at = unpack_from('>BdHd', request, at)
    local p = get_partition(field, kind, span, segments)
    if lease.open == 1 and p.serial == serial then
      hold(p, -amount)
    end
    if kind ~= SLOTS and final < amount and p.serial == serial then
      refund(p, amount - final, mark_at, mark_level)
    elseif final > amount then
      charge(p, final - amount, refill)
    end
    if kind == SLOTS then
      local age = now - lease.granted
      meta.mean_hold = meta.mean_hold == 0 and age or meta.mean_hold + (age - meta.mean_hold) / 16
    end
    announce(p)
    put_partition(p)
    reply = reply .. pack('>d', p.used)
  end
  delete_lease(lease)
  return reply
end
