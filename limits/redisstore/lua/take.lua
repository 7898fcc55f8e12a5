-- One request's claims: all are charged, or none.

-- field, kind, span, segments, leased, shadow, behind, max_partitions, cost, limit, refill.
local CLAIM = '>c25BdHBBBdddd'

-- Returns a claim, with its partition and whether it fits.
local function judge(request, at, bucket)
  local field, kind, span, segments, leased, shadow, behind, room, cost, limit, refill, next_at =
    unpack_from(CLAIM, request, at)
  local p = get_partition(field, kind, span, segments)
  local overflow = room_taken(p) == 0 and get_totals(totals_field(field)) >= room
  if overflow then
    p = get_partition(overflow_field(field, bucket), kind, span, segments)
  end
  local used = kind == SLOTS and p.held or p.used
  return {
    partition = p, overflow = overflow, leased = leased == 1, shadow = shadow == 1,
    cost = cost, limit = limit, refill = refill,
    fits = behind == 0 and used + max(cost, 1) <= limit,
  }, next_at
end

-- Charges a claim if it is to be, and returns whether it was.
local function apply(claim, granted, with_lease)
  local p = claim.partition
  local changed = set_refill(p, claim.refill)
  local charged = granted and claim.fits and claim.cost > 0
  if charged then
    if p.kind ~= SLOTS then
      charge(p, claim.cost, claim.refill)
    end
    if claim.leased and with_lease then
      hold(p, claim.cost)
    end
  elseif not claim.fits and not claim.shadow and p.wanted == 0 then
    p.wanted, changed = 1, true
  end
  if charged or changed then
    put_partition(p)
  end
  return charged
end

local function take(request, at)
  local peek, with_lease, bucket, count
  peek, with_lease, bucket, count, at = unpack_from('>BBc2I4', request, at)

  local claims, granted, needs_lease = {}, true, false
  for i = 1, count do
    local claim
    claim, at = judge(request, at, bucket)
    claims[i] = claim
    if not claim.shadow then
      granted, needs_lease = granted and claim.fits, needs_lease or claim.leased
    end
  end

  local outcome = granted and OK or DENIED
  local id, ref, term
  with_lease = with_lease == 1
  if with_lease then
    id, ref, term, at = unpack_from('>c16c16d', request, at)
    if has_tombstone(ref) then
      outcome, granted = ABANDONED, false
    elseif granted and peek == 0 and not room_for_lease() then
      if needs_lease then
        return NO_ROOM
      end
      outcome, with_lease = NO_LEASE, false
    end
  end

  local reply, holds, settled = outcome, '', 0
  for i = 1, count do
    local claim = claims[i]
    local p = claim.partition
    if peek == 1 then
      set_refill(p, claim.refill)
    elseif apply(claim, granted, with_lease) and claim.leased then
      holds = holds .. pack(HOLD, i - 1, p.field, p.serial, claim.cost, claim.limit, claim.refill, mark(p, claim.cost))
      settled = p.kind == SLOTS and settled or 1
    end
    reply = reply .. pack('>BBdI4ddc0', claim.overflow and 1 or 0, claim.fits and 1 or 0, p.held,
      16 + #p.tail, p.used, p.time, p.tail)
  end
  if granted and with_lease and peek == 0 then
    grant_lease(id, ref, term, settled, holds, sub(request, at))
  end
  return reply
end
