from inlet import flow


def test_ebb():
    assert flow(20, 3, -2) == -120
