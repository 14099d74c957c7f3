package php

import (
	"cmp"
	_ "embed" // the hooks
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"deps.dev/util/semver"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// finish has the system's Composer, which conda-forge lacks, run on this PHP. A runner's PHP has no limit on memory either.
const finish = `printf '%s\n' '#!/bin/sh' '[ -e /usr/bin/composer ] || { echo "sag: composer is not installed" >&2; exit 127; }' ` +
	`"exec $home/bin/php -d include_path=/usr/share/php -d error_reporting=8191 /usr/bin/composer \"\$@\"" >"$home/bin/composer"; chmod +x "$home/bin/composer"; ` +
	`[ ! -d "$home/path" ] || ln -sf ../bin/composer "$home/path"; echo memory_limit=-1 >"$home/lib/php.ini"`

var toolchain = tooling.Toolchain{
	Name: "php", Programs: []string{"php", "composer", "phpdbg", "phpize", "php-config"}, OnlyPrograms: true, Conda: []string{"php=V"}, Finish: finish, Probe: "php --version",
	Env: map[string]string{"COMPOSER_HOME": sandbox.Home + "/.composer", "COMPOSER_NO_INTERACTION": "1", "COMPOSER_PROCESS_TIMEOUT": "0", "COMPOSER_NO_AUDIT": "1"},
	Bin: ".composer/vendor/bin", Caches: []string{".composer/cache"},
	Export:   func(_, home string) ([]string, map[string]string) { return []string{"home=" + home, finish}, nil },
	Releases: tooling.Releases{Prefix: "8.", First: 1, Date: "2021-11-25", Days: 365.25, Available: []int{5, 4, 3, 2, 1, 0}, Ranges: semver.NPM, Significant: `^\d+(?:\.\d+)?`},
	VersionFiles: []tooling.VersionFile{
		{Name: "composer.json", Range: true, Patterns: []tooling.Pattern{`"require"\s*:\s*\{[^}]*"php"\s*:\s*"([^"]+)"`}},
	},
	Input: true, Image: `(?:^|/)php:(\d[\d.]*|latest)`,
}

const testers tooling.Pattern = `(?:simple-)?phpunit(?:\.phar)?|paratest|pest`

const ownCommands = `i|install|u|update|upgrade|require|remove|config|validate|dump-?autoload|show|info|outdated|audit|global|self-?update|clear-?cache|diagnose|create-project`

//go:embed hooks.php
var hooks string

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Mirrors:    []func(tooling.Host){mirrors},
		Runners: []tooling.Runner{
			{
				Name: "phpunit", Configuration: `phpunit[\w.-]*\.xml(?:\.dist)?`, Variables: `PHPUNIT|PEST_|PARATEST|SYMFONY_`, Hooked: true,
				Calls: []tooling.Rule{
					{Program: testers, Query: tooling.Word(`--version|--help|-h|--list-\S+|--migrate-configuration|install`), Tests: tooling.Always},
					{Program: `artisan`, Only: `^ test `, Tests: tooling.Always},
				},
				Selector: func(o ledger.Outcome) string { return strings.ReplaceAll(o.Class, ".", `\`) + "::" + o.Name },
				Dialect: tooling.Dialect{WordFirst: true, Phrases: []tooling.Phrase{
					{Starts: "O", Means: tooling.Totals, Pattern: `^OK \((?P<total>\d+) tests?, \d+ assertions?\)$`},
					{Starts: "T", Means: tooling.Totals, Pattern: `^Tests: (?P<total>\d+), Assertions: \d+(?:, [\w ]+: \d+)*\.$`},
				}},
			},
			{
				Name: "composer", Configuration: `composer\.json|\.?composer/(?:config|auth)\.json|php\.ini|\.user\.ini`, Variables: `COMPOSER|PHP_|PHPRC|XDEBUG_`,
				Calls: []tooling.Rule{{
					Program: `composer(?:\.phar)?`, Query: tooling.Word(`--version|-V|--help`), Maybe: tooling.Always,
					Skips: `^ (?:-\S+ )*(?:(?:` + ownCommands + `|(?:run(?:-script)? )?` + tooling.Chores + `) |$)`,
					Tests: tooling.First(`(?:-\S+ )*(?:run(?:-script)? (?:-\S+ )*)?(?:tests?|phpunit)(?:[:_-]\S+)?`),
				}},
				Inspect: inspectScript, Prints: []string{"phpunit"},
			},
		},
		Launchers: []tooling.Launcher{{Program: `php[\d.]*|phpdbg`, Valued: "-d -c", Unless: "-r -l -S"}, {Program: `composer`, Verbs: "exec"}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^(?:php -[mi]|composer (?:show|info|diagnose))(?: |$)`},
			{Purpose: tooling.Provides, Starts: `composer (?:self-?update|config (?:-g |--global )?(?:github-oauth|repos?\.packagist)\S*)|phpenv`, Line: `^(?:curl|wget) .*getcomposer\.org`},
			{Purpose: tooling.Publishes, Starts: `php-coveralls(?:\.phar)?|ocular(?:\.phar)?`},
			{Purpose: tooling.Installs, Starts: `composer(?:\.phar)? (?:-\S+ )*(?:i|install|u|update|require|remove|config|dump-?autoload|global)`},
			{Purpose: tooling.Lints, Starts: `phpstan|psalm|phpcs|php-cs-fixer|pint|phpmd|parallel-lint|rector|ecs|composer (?:validate|audit|normalize|outdated)`},
		},
		Amend:   []func(*tooling.Edit){useProvided},
		Scripts: []tooling.Script{{Interpreter: `php`}},
		Plain:   tooling.Plain{Commands: `composer install(?: --(?:no-(?:progress|interaction|scripts)|prefer-dist|quiet))*`, Unsafe: `^composer (?:config|global|exec|require|remove)|--(?:bootstrap|prepend)`},
		Files: tooling.Files{
			Code: []string{".php", ".phar", ".phpt"}, Installed: `\.composer`, Generated: `vendor|\.phpunit\.cache`, Harmless: `(?:^|/)\.phpunit\.result\.cache$`, Locks: []string{"composer.lock"},
		},
		Reuse:     reuse,
		Variables: tooling.Variables{Certificates: []string{"COMPOSER_CAFILE"}},
		Instrument: []func(*tooling.Launch){func(l *tooling.Launch) {
			if l.HasSource(".php") {
				l.Files["lib/hooks.php"], l.Files["lib/hooks.ini"] = hooks, "auto_prepend_file=${SAG_PHP_HOOKS}\n"
				l.Shell = append(l.Shell, `[[ $PHP_INI_SCAN_DIR == *"$folder/lib"* ]] || export PHP_INI_SCAN_DIR=$PHP_INI_SCAN_DIR:$folder/lib SAG_PHP_HOOKS=$folder/lib/hooks.php`)
			}
		}},
		Errors: []tooling.ErrorLine{
			{Hint: " error:", Pattern: `^(?:PHP )?(?:Fatal|Parse) error: `},
			{Hint: "Problem ", Pattern: `^  Problem \d+$`, Follows: 1},
			{Rank: 1, Hint: "::", Pattern: `^\d+\) [\w\\]+::`, Follows: 1},
		},
		Actions: []tooling.Action{
			{Names: "shivammathur/setup-php nanasess/setup-php", Toolchain: "php"},
			{
				Names: "ramsey/composer-install", Cwd: "inputs.working-directory",
				Run: `format('composer {0} --no-progress {1}', inputs.dependency-versions == 'lowest' && 'update --prefer-lowest --prefer-stable' || ` +
					`inputs.dependency-versions == 'highest' && 'update' || 'install', inputs.composer-options)`,
			},
			{Names: "php-actions/composer", Toolchain: "php", Cwd: "inputs.working_dir", Run: `format('composer {0} {1}', inputs.command || 'install', inputs.args)`},
			{Names: "php-actions/phpunit", Toolchain: "php", Run: `format('vendor/bin/phpunit {0} {1}', inputs.configuration && format('-c {0}', inputs.configuration) || '', inputs.args)`},
		},
		Cells:      tooling.Cells{Subset: `^(?:phpunit|pest|paratest) (?:.* )?--(?:testsuite|group)(?: |=|$)`},
		Prefetches: []tooling.Prefetch{{Toolchain: "php", Files: []string{"composer.json", "composer.lock"}, Command: "composer install --no-scripts --no-autoloader || true"}},
		Extras:     []tooling.Extra{{Purpose: tooling.Lints, File: "composer.json", Shows: `"(lint|analy[sz]e|phpstan)"\s*:\s*["\[]`, Command: "composer run-script $1", Own: true}},
		Apps:       apps,
	}
}

// useProvided has a command call the plan's PHP, where it names the one that a runner has under its version.
func useProvided(e *tooling.Edit) {
	if name, _, _ := strings.Cut(e.Line, " "); len(e.Words) > 0 && tooling.Pattern(`^php\d[\d.]*$`).Match(name) {
		e.Words[0], e.Changes = "php", append(e.Changes, "calls "+name+" as php")
	}
}

// A repository is a source of packages in Composer's settings.
type repository struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

// mirrors carries over the repositories of Composer's global settings, which has them in a table or a list.
func mirrors(h tooling.Host) {
	var settings struct {
		Repositories any
		Config       struct{ CAFile string }
	}
	h.ReadYAML(&settings, h.Path(cmp.Or(h.Getenv("XDG_CONFIG_HOME"), h.Path("~", ".config")), "composer/config.json"), h.Path("~", ".composer/config.json"),
		h.Path(h.Getenv("APPDATA"), "Composer/config.json"), h.Path(h.Getenv("COMPOSER_HOME"), "config.json"))
	h.Trust(settings.Config.CAFile)
	var carried []any
	secure := true
	add := func(name string, entry any) {
		fields, _ := entry.(map[string]any)
		address, _ := fields["url"].(string)
		if own, ok := fields["name"].(string); ok {
			name = own
		}
		if fields["type"] != "composer" {
			return
		}
		if address = h.Mirror("Composer", address); address != "" {
			carried, secure = append(carried, repository{"composer", address}), secure && !strings.HasPrefix(address, "http:")
			if strings.HasPrefix(name, "packagist") {
				carried = append(carried, map[string]bool{"packagist": false})
			}
		}
	}
	table, _ := settings.Repositories.(map[string]any)
	entries, _ := settings.Repositories.([]any)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		add(name, table[name])
		entries = append(entries, map[string]any{name: table[name]})
	}
	for _, entry := range entries {
		add("", entry)
		switched, _ := entry.(map[string]any)
		for name, value := range switched {
			if value == false && strings.HasPrefix(name, "packagist") {
				carried = append(carried, map[string]bool{"packagist": false})
			}
		}
	}
	if carried != nil {
		content, _ := json.Marshal(map[string]any{"repositories": carried, "config": map[string]bool{"secure-http": secure}}) // texts and booleans always encode
		h.Write(".composer/config.json", string(content))
	}
}
