-- A line on how the session stands, then up to `count` frames after `after`, one a line.
local id, after, count = unpack(ARGV)
local live = fields(id, 'seq', 'version', 'relayed', 'lease', 'step', 'task')
local idle = not (live.lease or live.step or live.task)
local lines = {cjson.encode({tonumber(live.seq) or -1, tonumber(live.version) or -1, tonumber(live.relayed) or 0, idle})}
for _, entry in ipairs(redis.call('XRANGE', key(id, 'frames'), '(' .. after .. '-0', '+', 'COUNT', count)) do
  lines[#lines + 1] = entry[2][2]
end
return table.concat(lines, '\n')
