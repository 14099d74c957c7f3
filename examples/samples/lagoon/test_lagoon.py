from lagoon import salinity


def test_sea_water():
    assert salinity(35, 1000) == 35
