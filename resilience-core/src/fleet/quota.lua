-- Counts one quota for a fleet, on Redis's clock. Times are in microseconds, and intervals in
-- nanoseconds. The arguments are the fields of a `Question`, and then the rule's numbers. The reply
-- is the fields of an `Answer`, followed by 1 if the record could not be read.
-- It is nil if Redis has no room for a new record.
local key, n = KEYS[1], tonumber
local interval, lead, wanted, patience = n(ARGV[1]), n(ARGV[2]), n(ARGV[3]), n(ARGV[4])
local has_turn, pause, owed = ARGV[5] == '1', n(ARGV[6]), n(ARGV[7])
local stamp, unused, span, has_key = n(ARGV[8]), n(ARGV[9]), n(ARGV[10]), ARGV[11] == '1'
local relapse, slower, most_times_slower = n(ARGV[12]), n(ARGV[13]), n(ARGV[14])
local left, careful, left_later = n(ARGV[15]), n(ARGV[16]), n(ARGV[17])
local HORIZON, EARLY = n(ARGV[18]), n(ARGV[19])
local max, min, floor, ceil = math.max, math.min, math.floor, math.ceil
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]

local record = redis.pcall('GET', key)
if type(record) == 'table' then
  if not record.err:find('WRONGTYPE') then return record end
  record = ''
end
local fields = {(record or ''):match('^(%d+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)$')}
for at = 1, 7 do
  fields[at] = n(fields[at])
  if not fields[at] or fields[at] > (at <= 5 and 1e17 or 1e21) then fields = nil break end
end
local unreadable = record and not fields
local written, spent, turns, paused, old_lead, old, stretched =
  unpack(fields or {now, 0, 0, 0, lead, interval, 0})

-- After a failover the clock may be behind.
local function shift(instant) return max(0, instant - max(0, written - now)) end
spent, turns, paused = shift(spent), shift(turns), shift(paused)
-- During a deploy, members with different settings take turns here, so no change may make quota.
-- It keeps the attempts that are saved up or owed, and the time in which permits may be out.
if old ~= interval or old_lead ~= lead then
  local from, ratio = max(now, paused), old > 0 and interval / old or 1
  local function convert(instant)
    local out = from + min(max(0, instant - from), 2 * HORIZON)
    return min(out + (instant - out) * ratio, max(from, instant) + interval / 1e3)
  end
  spent, turns = max(0, convert(spent - old_lead) + lead), max(0, convert(turns))
  stretched = stretched * ratio
end

-- The slowdown after repeated pauses, as for a single process.
local calm = max(0, now - paused) / 1e6
local step = max(interval, stretched * left ^ min(calm, careful) * left_later ^ max(0, calm - careful))
if spent == stamp then spent = spent - unused * step / 1e3 end
if pause > 0 then
  if paused <= now then
    stretched = (calm < relapse or step > interval) and min(step * slower, interval * most_times_slower) or 0
    step = max(interval, stretched)
  end
  paused = max(paused, now + pause)
end
local gap = step / 1e3
if owed > 0 then spent = max(spent, now) + owed * gap end
if paused > 0 then spent = max(spent, paused + lead) end

local function fit(most, time) return gap > 0 and min(most, 1 + floor(time / gap)) or most end
local first, granted, slack = max(now, spent - lead, paused), 0, 0
-- Quota that is free now goes to anyone, since whoever had the turn has not come.
local is_next = has_turn or turns <= max(first, now + EARLY) and first <= now + patience
if wanted > 0 and (first <= now or is_next and first <= now + HORIZON) then
  spent = max(spent, first)
  slack = first - (spent - lead)
  granted = fit(wanted, slack + max(0, min(span, now + patience - first)))
  spent = spent + granted * gap
end
spent = ceil(spent)
local turn = max(now, spent - lead, paused, turns)
local is_booked = wanted > granted and turn <= now + patience
if is_booked then turns = turn + fit(wanted - granted, span) * gap end

local life = max(spent, turns, now) - now + (paused > 0 and 180e6 or 1e6)
-- Another member's burst may take longer to earn back.
life = string.format('%.0f', max(life / 1e3, fields and redis.call('PTTL', key) or 0))
-- A full Redis refuses only a script's first write, and only if that can take memory. So this gets
-- every record written but a new `per` value's, since nothing bounds the number of those.
if record or not has_key then redis.call('PEXPIRE', key, life) end
record = string.format(('%.0f '):rep(6) .. '%.0f', now, spent, turns, paused, lead, interval, stretched)
local reply = redis.pcall('SET', key, record, 'PX', life)
if reply.err then return not reply.err:find('OOM') and reply end
return {granted, ceil(first - now), floor(slack), min(ceil(step), 9e18), spent, ceil(turn - now),
  is_booked and 1 or 0, max(0, paused - now), unreadable and 1 or 0}
