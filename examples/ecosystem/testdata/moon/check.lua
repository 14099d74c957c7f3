-- Runs the tests of moon_test.lua, apart from those that .checkrc names.
local skipped = {}
local rc = io.open(".checkrc")
for name in rc and rc:lines() or function() end do skipped[name] = true end

local counts = { pass = 0, fail = 0, skip = 0 }
for name, test in pairs(dofile("moon_test.lua")) do
  local status = skipped[name] and "skip" or pcall(test) and "pass" or "fail"
  counts[status] = counts[status] + 1
  print(status .. ": " .. name)
end
print(("checked: %d passed, %d failed, %d skipped"):format(counts.pass, counts.fail, counts.skip))
os.exit(counts.fail == 0)
