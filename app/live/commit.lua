-- Write a state and its frames together, or nothing. With `due`, also give up the lease.
local id, token, serial, turn, generation, state, step, progressed, ceiling, due = unpack(ARGV, 1, 10)
local live = fields(id, 'lease', 'serial', 'seq', 'ceiling', 'step', 'task', 'poked', 'folder', 'ticket')
if live.lease ~= token then return {'lost'} end
if live.serial == serial then return {'ok'} end -- its first reply went missing
if turn ~= '' and number_at(id, 'cancel') >= tonumber(turn) then return {'cancelled'} end
if generation ~= '' and number_at(id, 'plan_generation') ~= tonumber(generation) then return {'superseded'} end
local last = live.seq + #ARGV - 10
ceiling = math.max(ceiling, live.ceiling)
if last > ceiling then return {'full', last} end

append(id, tonumber(live.seq), ARGV, 11)
set(id, 'serial', serial, 'ceiling', ceiling)
if progressed == '1' then unset(id, 'crashes') end
if state == 'none' then
  unset(id, 'state', 'step')
  live.step = nil
elseif state ~= '' then
  set(id, 'state', state, 'step', step)
  live.step = step
end
if due == '' then return {'ok'} end

unset(id, 'lease')
if not live.step then leave_line(id, live) end
if tonumber(due) > 0 and not live.poked then set(id, 'due', due) else send(id, live.step or live.task) end
return {'ok'}
