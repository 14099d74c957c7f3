module Coral
  def self.bleached?(celsius) = celsius > 30
end
