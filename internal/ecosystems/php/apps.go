package php

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{
		{Files: []string{"artisan"}, Shows: tooling.Always, Command: "php artisan serve"},
		{Files: []string{"public/index.php", "web/index.php", "index.php"}, Shows: tooling.Always, Command: "php -S 127.0.0.1:8000 -t {dir}"},
	},
	Commands: `php (?:artisan serve|-S \S+)|symfony serve`,
	Installs: `composer (?:install|update)`,
}
