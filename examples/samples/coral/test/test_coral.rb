require "coral"
require "minitest/autorun"

class CoralTest < Minitest::Test
  def test_warm_water = assert(Coral.bleached?(32))
end
