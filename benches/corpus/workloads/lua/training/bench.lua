-- Trains a profile. It shares no code with the script that is timed.
local seed = 7
local function draw(limit)
  seed = (seed * 48271) % 2147483647
  return seed % limit + 1
end

local function ackermann(m, n)
  if m == 0 then return n + 1 end
  if n == 0 then return ackermann(m - 1, 1) + 0 end
  return ackermann(m - 1, ackermann(m, n - 1)) + 0
end
local total = 0
for _ = 1, 6 do total = total + ackermann(3, 6) end
print("ackermann", total)

local bodies = {}
for i = 1, 6 do bodies[i] = { x = draw(90) / 7, y = draw(90) / 7, vx = 0.0, vy = 0.0 } end
for _ = 1, 4000 do
  for i, a in ipairs(bodies) do
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx, dy = a.x - b.x, a.y - b.y
      local pull = 0.01 / math.sqrt(dx * dx + dy * dy + 1) ^ 3
      a.vx, a.vy, b.vx, b.vy = a.vx - dx * pull, a.vy - dy * pull, b.vx + dx * pull, b.vy + dy * pull
    end
    if a.x < 1e6 then a.x, a.y = a.x + a.vx, a.y + a.vy end
  end
end
print("bodies", string.format("%.3f", bodies[1].x))

local length = 0
for _ = 1, 60 do
  local list
  for i = 1, 3000 do list = { i, list } end
  while list do length, list = length + 1, list[2] end
end
print("lists", length)

local composite, primes = {}, 0
for n = 2, 150000 do
  if not composite[n] then
    primes = primes + 1
    for multiple = n * n, 150000, n do composite[multiple] = true end
  end
end
print("primes", primes)

local lines, stock = {}, {}
for i = 1, 25000 do lines[i] = ("item%d=%d"):format(draw(3000), draw(99)) end
for name, amount in table.concat(lines, ";"):gmatch("(%w+)=(%d+)") do
  stock[name] = (stock[name] or 0) + tonumber(amount)
end
table.sort(lines, function(a, b) return #a < #b or (#a == #b and a < b) end)
print("stock", lines[1], stock.item1, (lines[#lines]:gsub("%d", "#")):upper())
