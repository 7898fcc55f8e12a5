-- The arithmetic of the Go package meter, to which a differential test holds it equal.
--
-- p is a partition. Its meter is p.kind, p.span and p.segments; for a calendar, p.span is the end of the window that is
-- open now. Its State is p.used, p.time and the other words, packed in p.tail, which leaves out zeros at its end.

local ZERO = pack('>d', 0)

local function clear(p)
  p.used, p.time, p.tail = 0, 0, ''
end

local function is_bucket(p)
  return p.kind == SMOOTH or p.kind == STEPPED
end

-- Segments are numbered from 0, the newest.
local function segment(p, age)
  return age * 8 < #p.tail and unpack_from('>d', p.tail, age * 8 + 1) or 0
end

local function add_to_segment(p, age, amount)
  p.tail = sub(p.tail, 1, age * 8) .. pack('>d', segment(p, age) + amount) .. sub(p.tail, age * 8 + 9)
end

local function slide(p)
  local elapsed = now - p.time
  if elapsed < p.span then
    return
  end
  local passed = (elapsed - elapsed % p.span) / p.span
  local kept = max(p.segments - passed, 0)
  for age = kept, #p.tail / 8 - 1 do
    p.used = p.used - segment(p, age)
  end
  p.tail = string.rep(ZERO, p.segments - kept) .. sub(p.tail, 1, kept * 8)
  p.time = p.time + passed * p.span
end

local function drain(p)
  local refill, credit = unpack_from('>dd', p.tail)
  local elapsed = now - p.time
  if p.kind == STEPPED then
    elapsed = elapsed - elapsed % p.span
  end
  local tokens, short = mul_add_div(elapsed, refill, credit, p.span)
  p.used, p.time, p.tail = max(p.used - tokens, 0), p.time + elapsed, pack('>dd', refill, short)
end

-- Gives back what time has returned. The other functions expect an advanced partition.
local function advance(p)
  if p.used == 0 then
    return
  elseif p.kind == SLIDING then
    slide(p)
  elseif is_bucket(p) then
    drain(p)
  elseif now >= p.time then
    p.used = 0
  end
  if p.used == 0 then
    clear(p)
  end
end

-- Makes a bucket refill at this rate from now on, and returns whether that changed it.
local function set_refill(p, refill)
  if p.used == 0 or not is_bucket(p) then
    return false
  end
  local old, credit = unpack_from('>dd', p.tail)
  if old == refill then
    return false
  end
  p.tail = pack('>dd', refill, credit)
  return true
end

-- Adds an amount above 0, whatever the limit.
local function charge(p, amount, refill)
  amount = min(amount, MAX_USED - p.used)
  if p.used > 0 then
    set_refill(p, refill)
  elseif p.kind == FIXED then
    p.time = now + p.span
  elseif p.kind == SLIDING then
    p.time = now
  elseif is_bucket(p) then
    p.time, p.tail = now, pack('>dd', refill, 0)
  else
    p.time = p.span
  end
  p.used = p.used + amount
  if p.kind == SLIDING then
    add_to_segment(p, 0, amount)
  end
end

-- Returns the time and level that mark a reservation, once it is charged.
local function mark(p, amount)
  local before = p.used - amount
  if is_bucket(p) and unpack_from('>d', p.tail, 9) > 0 then
    before = before - 1
  end
  return p.time, amount + max(before, 0)
end

-- Takes back up to amount of the charge with this mark, but nothing that time has returned already.
local function refund(p, amount, mark_at, mark_level)
  if p.used == 0 then
    return
  end
  local age = p.time - mark_at
  if p.kind == SLIDING then
    if age < 0 or age % p.span ~= 0 then
      return
    end
    amount = min(amount, segment(p, age / p.span))
    if amount > 0 then
      add_to_segment(p, age / p.span, -amount)
    end
  elseif is_bucket(p) then
    local refill, credit = unpack_from('>dd', p.tail)
    local refilled, fraction = mul_add_div(max(age, 0), refill, 0, p.span)
    local undrained = max(mark_level - refilled, 0)
    if amount >= undrained and undrained > 0 then
      credit = credit - fraction
      if credit < 0 then
        credit, undrained = credit + p.span, undrained - 1
      end
      p.tail = pack('>dd', refill, credit)
    end
    amount = min(amount, undrained)
  elseif age ~= 0 then
    return
  end
  p.used = p.used - amount
  if p.used <= 0 then
    clear(p)
  end
end

-- Returns the first time at which nothing is used.
local function rest_time(p)
  if p.used == 0 then
    return 0
  elseif p.kind == SLIDING then
    local age = 0
    while age < p.segments and segment(p, age) == 0 do
      age = age + 1
    end
    return p.time + (p.segments - age) * p.span
  elseif not is_bucket(p) then
    return p.time
  end
  local refill, credit = unpack_from('>dd', p.tail)
  local wait
  if p.kind == STEPPED then
    wait = mul_add_div(p.used, 1, refill - 1, refill) * p.span
  else
    wait = mul_add_div(p.used - 1, p.span, p.span - credit + refill - 1, refill)
  end
  return min(p.time + wait, NEVER)
end
