def flow(width, depth, speed):
    return width * depth * speed
