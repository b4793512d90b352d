-- Spends a second in LuaJIT's traces: loops with side exits, spills, and calls into C.
local function mix(t, n)
  local a, b, c, d, e, f, g, h = 1, 2, 3, 4, 5, 6, 7, 8
  for i = 1, n do
    if i % 3 == 0 then a = a + math.sin(i) * b elseif i % 7 == 0 then b = b + #tostring(i) else c = c + d * e - f end
    d, e, f, g, h = e + 1, f + 2, g + 3, h + 4, (a + i) % 11
    t[i % 512] = { a, b }
  end
  return a + b + c + d
end

while os.clock() < 1 do mix({}, 100000) end
