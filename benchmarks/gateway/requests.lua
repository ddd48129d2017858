-- wrk script. Arguments: a file with one request body a line, the path, text that only a whole
-- answer holds, and optionally a prefix of stream names, which gives every request its own stream.
local bodies, count, path, ending, prefix = {}, 0, nil, nil, nil
local threads = {}
answered, refused, failed = 0, 0, 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  for line in io.lines(args[1]) do table.insert(bodies, line) end
  path, ending, prefix = args[2], args[3], args[4]
end

function request()
  count = count + 1
  local headers = { ["Content-Type"] = "application/json" }
  if prefix then headers["x-veroic-stream"] = prefix .. count end
  return wrk.format("POST", path, headers, bodies[count % #bodies + 1])
end

function response(status, headers, body)
  if status == 200 and body:find(ending, 1, true) then answered = answered + 1
  elseif status == 429 then refused = refused + 1
  else failed = failed + 1 end
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  io.stderr:write(string.format(
    '{"seconds": %f, "answered": %d, "refused": %d, "failed": %d, "p50_ms": %f, "p99_ms": %f}',
    summary.duration / 1e6, thread:get("answered"), thread:get("refused"),
    thread:get("failed") + errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
