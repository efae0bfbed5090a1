-- For each pair of session and token: -1 if the lease is lost, else the session's cancel flag.
local answers = {}
for index = 1, #ARGV, 2 do
  local id = ARGV[index]
  if fields(id, 'lease').lease == ARGV[index + 1] then
    redis.call('HINCRBY', key(id, 'live'), 'beat', 1)
    answers[#answers + 1] = number_at(id, 'cancel')
  else
    answers[#answers + 1] = -1
  end
end
return answers
