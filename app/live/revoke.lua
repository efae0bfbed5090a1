-- Take a lease away, unless it has shown life since it was surveyed. Returns whether it did.
local id, token, beat = unpack(ARGV)
local live = fields(id, 'lease', 'beat', 'step', 'task', 'folder', 'ticket')
if live.lease ~= token or (live.beat or '') ~= beat then return 0 end
unset(id, 'lease')
local task = live.step or live.task
if task then redis.call('HINCRBY', key(id, 'live'), 'crashes', 1) else leave_line(id, live) end
send(id, task)
return 1
