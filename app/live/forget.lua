-- Remove a deleted session's keys. A message without frames tells its listeners.
local id = ARGV[1]
leave_line(id, fields(id, 'folder', 'ticket'))
redis.call('DEL', key(id, 'live'), key(id, 'frames'), key(id, 'cancel'), key(id, 'plan_generation'))
redis.call('PUBLISH', CHANNEL .. 'frames', id)
