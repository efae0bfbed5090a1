-- Take the lease, if `task` is what comes next. A workspace job's task is '': it runs only while nothing else does.
local id, token, task, needs_folder, suspect_after = unpack(ARGV)
local live = fields(id, 'seq', 'lease', 'state', 'step', 'task', 'crashes', 'lost_turn', 'folder', 'ticket')
if not live.seq or (live.step or live.task or '') ~= task then return {'stale'} end
if live.lease and live.lease ~= token then return {'held'} end
local crashes = tonumber(live.crashes) or 0

if live.folder and not live.state and needs_folder == '1' then
  if not live.ticket then
    live.ticket = redis.call('INCR', 'autopilot:tickets')
    set(id, 'ticket', live.ticket)
    redis.call('ZADD', FOLDERS, 0, live.folder .. '\1' .. id)
  end
  if must_queue(id, live.folder, live.ticket) then
    if task == '' then leave_line(id, live) end
    unset(id, 'sent')
    return {'folder_busy'}
  end
end

-- Steps on their last attempt start a minute apart, so one that kills its worker takes no other with it.
if crashes == tonumber(suspect_after) then
  local suspect = redis.call('GET', 'autopilot:suspect')
  local theirs = suspect and suspect ~= id and fields(suspect, 'lease', 'crashes')
  if theirs and theirs.lease and theirs.crashes == suspect_after then return {'held'} end
  redis.call('SET', 'autopilot:suspect', id, 'EX', 60)
end

set(id, 'lease', token, 'serial', 0, 'poked', '', 'sent', '', 'due', '')
return {'ok', live.state or '', crashes, tonumber(live.lost_turn), number_at(id, 'cancel'), number_at(id, 'plan_generation')}
