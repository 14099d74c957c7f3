<?php

require __DIR__ . '/pier.php';

$right = piles(9) === 6;
echo "1..1\n", $right ? 'ok' : 'not ok', " 1 - two piles for three metres\n";
exit($right ? 0 : 1);
