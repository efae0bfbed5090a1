-- Create a session's keys, if they are missing or older than the archive.
local id, archived, ceiling, relayed, lost_turn, pool, folder, gap = unpack(ARGV)
local live = fields(id, 'seq', 'relayed')
if live.seq and live.seq - archived >= 0 and live.relayed - relayed >= 0 then return end

redis.call('DEL', key(id, 'live'), key(id, 'frames'))
set(id, 'seq', ceiling, 'ceiling', ceiling, 'version', -1, 'relayed', relayed)
set(id, 'lost_turn', lost_turn, 'pool', pool, 'folder', folder)
if ceiling - archived > 0 then append(id, ceiling - 1, {gap}, 1) end
