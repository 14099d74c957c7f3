def salinity(salt, water):
    return 1000 * salt / water
