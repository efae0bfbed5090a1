-- For each session: send its task if that is overdue, and say how it stands.
local time, answers = now(), {}

local function overdue(id, live, task)
  if not task or live.lease or time < (tonumber(live.due) or 0) then return false end
  if live.ticket and not live.step and must_queue(id, live.folder, live.ticket) then return false end
  if live.sent ~= task then return true end
  -- While the queue holds messages, this one is more likely waiting there than lost.
  local patience = redis.call('LLEN', queue_of(live.pool)) == 0 and 1.5 or 5 * 2 ^ live.resends
  return time - live.sent_at > patience
end

for _, id in ipairs(ARGV) do
  local live = fields(
    id, 'seq', 'version', 'lease', 'beat', 'step', 'task', 'due', 'sent', 'sent_at', 'resends', 'pool', 'folder', 'ticket'
  )
  local task = live.step or live.task
  local late = overdue(id, live, task)
  if late then send(id, task, live.sent == task and live.resends + 1 or 0) end
  answers[#answers + 1] = {
    tonumber(live.version) or -1, tonumber(live.seq) or 0, not (task or live.lease), live.lease or '', live.beat or '',
    late and task or '',
  }
end
return cjson.encode(answers)
