//! The record that Redis keeps, and the scripts that read and change it.
//!
//! Format 1 is one string, which every later release must read:
//!
//! | State | Bytes |
//! | --- | --- |
//! | Running | 1, `R`, the fingerprint (32), the owner (16), the lease's end in Unix milliseconds (16 digits). |
//! | Finished | 1, `F`, the fingerprint (32), the answer. |
//!
//! Each script takes the record's key, and then the fingerprint and the owner. It is sent whole with
//! `EVAL`, so a server that has never seen it costs no second round trip.
//!
//! At `maxmemory`, Redis refuses a script's write only if it is the first and can take memory. So a
//! claim starts with `SET`, and is refused, while the rest start with a write that takes none.

macro_rules! script {
    ($body:literal) => {
        concat!(
            r"
local key, fingerprint, owner = KEYS[1], ARGV[1], ARGV[2]
local record = redis.pcall('GET', key)
if type(record) == 'table' then
  if not record.err:find('WRONGTYPE') then return record end
  record = ''
end
local running = record and #record == 66 and record:sub(1, 2) == '\1R' and record:find('^%d+$', 51)
local mine = running and record:sub(35, 50) == owner
local function after(ms)
  local time = redis.call('TIME')
  return string.format('%016.0f', time[1] * 1000 + math.floor(time[2] / 1000) + ms)
end",
            $body
        )
    };
}

/// Then the lease, the record's life, 1 if it takes over, and the route. It gives a word, or a list of the answer.
pub(super) const CLAIM: &str = script!(
    r"
if record then
  if not running and (#record < 34 or record:sub(1, 2) ~= '\1F') then return {ok = 'unreadable'} end
  if record:sub(3, 34) ~= fingerprint then return {ok = 'mismatch'} end
  if not running then return {record:sub(35)} end
  if tonumber(record:sub(51)) == 0 then
    if record:sub(35, 50) ~= ARGV[6] then return {ok = 'mismatch'} end
  elseif not mine then
    if tonumber(record:sub(51)) > tonumber(after(0)) then return {ok = 'running'} end
    if ARGV[5] ~= '1' then return {ok = 'lapsed'} end
  end
end
redis.call('SET', key, '\1R' .. fingerprint .. owner .. after(ARGV[3]), 'PX', ARGV[4])
return {ok = record and 'regranted' or 'granted'}"
);

/// Then the lease.
pub(super) const RENEW: &str = script!(
    r"
if mine then
  local left = redis.call('PTTL', key)
  if left > 0 then
    redis.call('PEXPIRE', key, string.format('%.0f', left))
    redis.call('SET', key, record:sub(1, 50) .. after(ARGV[3]), 'PX', string.format('%.0f', left))
  end
end"
);

/// Then the record's life, and the answer.
pub(super) const COMPLETE: &str = script!(
    r"
if mine or not record then
  redis.call('PEXPIRE', key, ARGV[3])
  redis.call('SET', key, '\1F' .. fingerprint .. ARGV[4], 'PX', ARGV[3])
end"
);

/// It writes even if there is no record, so that a replica that lags refuses, and does not agree.
pub(super) const RELEASE: &str = script!(
    r"
if mine or not record then redis.call('DEL', key) end"
);

/// Then the record's life, and the route.
pub(super) const REOPEN: &str = script!(
    r"
if mine or not record then
  redis.call('PEXPIRE', key, ARGV[3])
  redis.call('SET', key, '\1R' .. fingerprint .. ARGV[4] .. string.rep('0', 16), 'PX', ARGV[3])
end"
);
