-- Bring Redis up to a version of the session in SQL. Safe to repeat, and to run out of order.
-- With `ending`, the lease's holder also drops the turn's state and lets go.
local id, token, ending, version, task, announced, ceiling, archived, cancelled, generation, title = unpack(ARGV, 1, 11)
local live = fields(id, 'seq', 'ceiling', 'version', 'relayed', 'lease', 'step', 'task', 'sent', 'folder', 'ticket')
if not live.seq then return {'missing'} end
local seq, fresh, holds = tonumber(live.seq), announced - live.relayed, token == live.lease
if seq < tonumber(archived) or fresh > #ARGV - 11 then return {'missing'} end

if tonumber(version) > tonumber(live.version) then
  ceiling = math.max(ceiling, live.ceiling)
  if seq + fresh > ceiling then return {'full', seq + fresh} end
  if tonumber(cancelled) > number_at(id, 'cancel') then unset(id, 'crashes') end -- it need not wait its turn
  redis.call('MSET', key(id, 'cancel'), cancelled, key(id, 'plan_generation'), generation)
  set(id, 'version', version, 'relayed', announced, 'ceiling', ceiling, 'task', task, 'title', title)
  append(id, seq, ARGV, #ARGV - fresh + 1)
  redis.call('XTRIM', key(id, 'frames'), 'MINID', archived + 1)
  for index = #ARGV - fresh + 1, #ARGV do
    local frame = cjson.decode(ARGV[index])
    if frame.type == 'turn_finished' then redis.call('HINCRBY', 'autopilot:outcomes', frame.data.outcome, 1) end
  end

  live.task = task ~= '' and task or nil
  local due = live.step or live.task
  if live.lease and not holds then
    set(id, 'poked', 1)
    redis.call('PUBLISH', CHANNEL .. string.match(live.lease, '^%w+'), live.lease .. ' ' .. cancelled)
  elseif not live.lease then
    if not due then leave_line(id, live) elseif due ~= live.sent then send(id, due) end
  end
end

if holds and ending == '1' then
  unset(id, 'state', 'step', 'crashes', 'lease')
  leave_line(id, live)
  send(id, live.task)
end
return {(holds or token == '') and 'ok' or 'lost'}
