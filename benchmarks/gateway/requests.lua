-- wrk script. Arguments: a file with one request body a line, the path, text that only a whole
-- answer holds, and optionally a prefix of stream names, which gives every request its own stream.
-- @NUMBER@ in a body becomes a new number each time.
local first = os.time() % 10000 * 100000
local bodies, count, path, ending, prefix = {}, 0, nil, nil, nil
local threads = {}
answered, refused, failed = 0, 0, 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  for line in io.lines(args[1]) do
    local from, to = line:find("@NUMBER@", 1, true)
    table.insert(bodies, from and { line:sub(1, from - 1), line:sub(to + 1) } or { line })
  end
  path, ending, prefix = args[2], args[3], args[4]
end

function request()
  count = count + 1
  local headers = { ["Content-Type"] = "application/json" }
  if prefix then headers["x-veroic-stream"] = prefix .. count end
  return wrk.format("POST", path, headers, table.concat(bodies[count % #bodies + 1], first + count))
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
