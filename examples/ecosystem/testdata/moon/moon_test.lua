local function phase(day) return ({ "new", "waxing", "full", "waning" })[day % 28 // 7 + 1] end

return {
  new = function() assert(phase(0) == "new") end,
  full = function() assert(phase(14) == "full") end,
}
