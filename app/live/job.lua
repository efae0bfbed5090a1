-- Send a workspace job, with a ticket that one worker can take.
local id, pool, task, ticket, lasts_s = unpack(ARGV)
local message = new_message_id(id)
if redis.call('SET', ticket, 1, 'EX', lasts_s, 'NX') then push(id, pool, task, message, message) end
