-- Put in front of every script, after common.lua. The broker is this same Redis, so a script sends a task
-- in the write that makes it due: that saves a round trip and a flush to disk for each round.

local function queue_of(pool) return PREFIX .. pool end

local function new_message_id(id)
  local hex = redis.sha1hex(id .. table.concat(redis.call('TIME'), '.'))
  return (string.gsub(hex, '^(........)(....)(....)(....)(............).*', '%1-%2-%3-%4-%5'))
end

-- `task` is "NAME ARGUMENT...". The message follows Celery's protocol 2, in kombu's envelope for Redis.
local function push(id, pool, task, message_id, root_id, parent_id)
  local arguments, queue = {id}, queue_of(pool)
  local name, rest = string.match(task, '^(%S+)(.*)')
  for word in string.gmatch(rest, '%S+') do arguments[#arguments + 1] = word end
  local listed = cjson.encode(arguments)
  -- Flower shows this in place of the arguments. A turn's first task is round 0.
  local round = name == RUN_TURN and 0 or string.match(task, '^run_round %S+ (%d+)')
  local shown = (fields(id, 'title').title or '') .. (round and ' (round ' .. round .. ') ' or ' ') .. listed
  redis.call('LPUSH', queue, cjson.encode({
    body = '[' .. listed .. ', {}, {}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {
      lang = 'py', task = PREFIX .. name, id = message_id, root_id = root_id, parent_id = parent_id,
      argsrepr = shown, kwargsrepr = '{}',
    },
    properties = {delivery_tag = message_id, delivery_info = {exchange = '', routing_key = queue}},
  }))
end

-- Send the session's next task. Each names the one before as its parent, and each turn starts a new chain.
local function send(id, task, resends)
  if not task then return end
  local last = fields(id, 'pool', 'step', 'message', 'root')
  local message = new_message_id(id)
  local chained = last.message and (last.step or string.match(task, '^%S+') ~= RUN_TURN)
  local root = chained and last.root or message
  push(id, last.pool, task, message, root, chained and last.message or nil)
  set(id, 'sent', task, 'sent_at', now(), 'resends', resends or 0, 'due', '', 'message', message, 'root', root)
end
