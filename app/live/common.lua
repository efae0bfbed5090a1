-- Put in front of every script, after a line that defines CHANNEL, and PREFIX and RUN_TURN from app/core/tasks.py.
--
-- A session's `live` hash:
--   seq, ceiling             the last frame number, and the highest that SQL has reserved
--   version, relayed, task   what was last relayed from SQL: its version, frame count and next task
--   lost_turn                the turn that had started when Redis lost its data
--   state, step              the running turn's saved state, and the task that goes on from it
--   lease, beat, serial      the fencing token, its sign of life, and its last write
--   poked                    SQL changed while the lease was held
--   crashes                  leases revoked since the last finished step
--   due                      the end of a wait
--   sent, sent_at, resends   the message that should be on its way
--   message, root            the ids of the last message, and of the first in its chain
--   pool                     the workers that share the session's disk
--   folder, ticket           the workspace, and this session's place in the line for it

local FOLDERS = 'autopilot:folders'

local function key(id, name) return 'autopilot:{' .. id .. '}:' .. name end

local function number_at(id, name) return tonumber(redis.call('GET', key(id, name))) or 0 end

local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1000000
end

local function fields(id, ...)
  local names, found = {...}, {}
  for index, value in ipairs(redis.call('HMGET', key(id, 'live'), ...)) do
    if value ~= '' then found[names[index]] = value or nil end
  end
  return found
end

local function set(id, ...) redis.call('HSET', key(id, 'live'), ...) end

local function unset(id, ...) redis.call('HDEL', key(id, 'live'), ...) end

-- Number, store and publish bodies[first..], each a JSON object.
local function append(id, seq, bodies, first)
  if first > #bodies then return end
  local lines = {id}
  for index = first, #bodies do
    seq = seq + 1
    local line = '{"seq":' .. string.format('%d', seq) .. ',' .. string.sub(bodies[index], 2)
    redis.call('XADD', key(id, 'frames'), string.format('%d-0', seq), 'f', line)
    lines[#lines + 1] = line
  end
  set(id, 'seq', seq)
  redis.call('PUBLISH', CHANNEL .. 'frames', table.concat(lines, '\n'))
end

-- Whether a session on the same, an outer or an inner folder joined the line earlier.
local function must_queue(id, folder, ticket)
  local function earlier(from, to)
    for _, member in ipairs(redis.call('ZRANGEBYLEX', FOLDERS, '[' .. from, '(' .. to)) do
      local other = string.match(member, '\1(%w+)$')
      local theirs = tonumber(redis.call('HGET', key(other, 'live'), 'ticket'))
      if other ~= id and theirs and theirs < tonumber(ticket) then return true end
    end
  end
  for slash in string.gmatch(string.sub(folder, 1, -2), '()/') do
    local outer = string.sub(folder, 1, slash)
    if earlier(outer .. '\1', outer .. '\2') then return true end
  end
  return earlier(folder, string.sub(folder, 1, -2) .. '0') -- '0' sorts right after '/'
end

local function leave_line(id, live)
  if live.ticket then
    redis.call('ZREM', FOLDERS, live.folder .. '\1' .. id)
    unset(id, 'ticket')
  end
end
