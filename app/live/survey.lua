-- For each pair of session and queue: how it stands, and the task to send if one is overdue.
local time, answers = now(), {}

local function overdue(id, queue, live, task)
  if not task or live.lease or time < (tonumber(live.due) or 0) then return false end
  if live.ticket and not live.step and must_queue(id, live.folder, live.ticket) then return false end
  if live.sent ~= task then return true end
  -- While the queue holds messages, this one is more likely waiting there than lost.
  local patience = redis.call('LLEN', queue) == 0 and 1.5 or 5 * 2 ^ live.resends
  return time - live.sent_at > patience
end

for index = 1, #ARGV, 2 do
  local id = ARGV[index]
  local live = fields(id, 'seq', 'version', 'lease', 'beat', 'step', 'task', 'due', 'sent', 'sent_at', 'resends', 'folder', 'ticket')
  local task, send = live.step or live.task, ''
  if overdue(id, ARGV[index + 1], live, task) then
    send = to_send(id, task, live.sent == task and live.resends + 1 or 0)
  end
  local idle = not (task or live.lease)
  answers[#answers + 1] = {tonumber(live.version) or -1, tonumber(live.seq) or 0, idle, live.lease or '', live.beat or '', send}
end
return cjson.encode(answers)
