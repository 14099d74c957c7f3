<?php

function piles(int $metres): int
{
    return 2 * intdiv($metres, 3);
}
