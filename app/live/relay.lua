-- Bring Redis up to a version of the session in SQL. Safe to repeat, and to run out of order.
local id, token, version, task, announced, ceiling, archived, cancelled, generation = unpack(ARGV, 1, 9)
local live = fields(id, 'seq', 'ceiling', 'version', 'relayed', 'lease', 'step', 'sent', 'folder', 'ticket')
if not live.seq then return {'missing'} end
local seq, fresh = tonumber(live.seq), announced - live.relayed
if seq < tonumber(archived) or fresh > #ARGV - 9 then return {'missing'} end
local fine = (token == '' or token == live.lease) and 'ok' or 'lost'
if tonumber(version) <= tonumber(live.version) then return {fine} end

ceiling = math.max(ceiling, live.ceiling)
if seq + fresh > ceiling then return {'full', seq + fresh} end
redis.call('MSET', key(id, 'cancel'), cancelled, key(id, 'plan_generation'), generation)
set(id, 'version', version, 'relayed', announced, 'ceiling', ceiling, 'task', task)
append(id, seq, ARGV, #ARGV - fresh + 1)
redis.call('XTRIM', key(id, 'frames'), 'MINID', archived + 1)

task = live.step or task
if not live.lease then
  if task == '' then leave_line(id, live) elseif task ~= live.sent then send(id, task) end
elseif live.lease ~= token then
  set(id, 'poked', 1)
  redis.call('PUBLISH', CHANNEL .. string.match(live.lease, '^%w+'), live.lease .. ' ' .. cancelled)
end
return {fine}
