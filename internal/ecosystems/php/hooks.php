<?php
// Runs before every script, and has PHPUnit and its kin write a report into a session.
(static function () {
    $folder = getenv('SAG_SESSIONS');
    $given = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    if (!$folder || !preg_match('/^(simple-)?(phpunit(-[\d.]+)?|paratest|pest)(\.phar)?$/', basename($given[0]))
        || preg_grep('/^(--(version|help|list-.*|(check|atleast)-version.*|(migrate|generate)-configuration|warm-coverage-cache|init)|-h|install)$/', $given)) {
        return;
    }
    // These only start PHPUnit, which reports for itself.
    if (strpos(basename($given[0]), 'simple-') === 0 || preg_match('/simple-phpunit/', (string) @file_get_contents($given[0], false, null, 0, 4096))) {
        return;
    }
    $session = sprintf('%s/%F-%d.phpunit', $folder, microtime(true), getmypid());
    putenv('SAG_SESSIONS=');
    $_ENV['SAG_SESSIONS'] = $_SERVER['SAG_SESSIONS'] = '';

    $report = "$session.xml";
    foreach ($given as $i => $word) {
        if (preg_match('/^--log-junit(?:=(.*))?$/', $word, $found)) {
            $report = isset($found[1]) ? $found[1] : $given[$i + 1];
        }
    }
    if ($report === "$session.xml") {
        array_splice($given, 1, 0, ['--log-junit', $report]);
        $GLOBALS['argv'] = $_SERVER['argv'] = $given;
        $GLOBALS['argc'] = $_SERVER['argc'] = count($given);
    } elseif ($report[0] !== '/') {
        $report = getcwd() . "/$report";
    }
    $began = time();
    $pid = getmypid();
    // The report is written at the end, so a run that a test has ended has none.
    file_put_contents("$session.jsonl", "{\"event\":\"begin\"}\n");
    register_shutdown_function(static function () use ($session, $report, $began, $pid) {
        clearstatcache();
        if (getmypid() !== $pid) {
            return;
        }
        if (is_file($report) && filesize($report) > 0 && filemtime($report) >= $began - 1) {
            $report === "$session.xml" || copy($report, "$session.xml");
            file_put_contents("$session.jsonl", "{\"event\":\"end\"}\n", FILE_APPEND);
        } elseif (is_file("$session.xml")) {
            unlink("$session.xml");
        }
    });
})();
