// Package php describes PHP, with Composer and PHPUnit.
package php

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is PHP.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "php" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"composer.json"} }

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !(`php[\d.]*|composer|artisan|` + testers).Whole().Match(program) {
		return ledger.Plan{}, false
	}
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{toolchain.Preferred(p, tooling.NoLimit, "composer.json")}}
	if program == "composer" {
		needs.Packages = []ledger.Package{{Manager: "apt", Name: "composer"}}
	}
	return needs, true
}

var configurations = []string{"phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"}

// Plan implements [tooling.Ecosystem].
func (e Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := e.Needs(p, "composer")
	plan.Steps = []ledger.Step{p.Step(ledger.RoleInstall, "composer install --no-progress", p.Source("composer.lock", "composer.json"))}
	tester := "phpunit"
	if p.Mentions(`"pestphp/pest"`, "composer.json") {
		tester = "pest"
	} else if !p.Mentions(`"phpunit/phpunit"`, "composer.json", "composer.lock") && p.Mentions(`"symfony/phpunit-bridge"`, "composer.json") {
		tester = "simple-phpunit"
	}
	bin, _ := p.Find(`"bin-dir"\s*:\s*"([\w./-]+?)/?"`, "composer.json")
	command, source := cmp.Or(bin, "vendor/bin")+"/"+tester, p.Source(append(configurations, "composer.json")...)
	switch folder := p.First("tests", "test", "Tests"); {
	case p.Has(configurations...):
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, command, source, "phpunit"))
	case scripts(p)["test"] != nil:
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, "composer run-script test", source))
	case folder != "" && p.Mentions(`phpunit|pestphp`, "composer.json"):
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, command+" "+folder, source, "phpunit"))
	}
	return plan
}

// scripts returns the commands of each script that it can read: Composer itself reports a broken file.
func scripts(p tooling.Project) map[string][]string {
	var manifest struct{ Scripts map[string]json.RawMessage }
	_ = json.Unmarshal([]byte(p.Read("composer.json")), &manifest)
	all := map[string][]string{}
	for name, raw := range manifest.Scripts {
		commands := make([]string, 1)
		if json.Unmarshal(raw, &commands[0]) == nil || json.Unmarshal(raw, &commands) == nil {
			all[name] = commands
		}
	}
	return all
}

// inspectScript looks into the script that a call of Composer runs.
func inspectScript(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	p, names := c.In(c.Path(call.Option("-d", "--working-dir"))), call.Operands("-d --working-dir --timeout")
	if len(names) > 1 && (names[0] == "run" || names[0] == "run-script") {
		names = names[1:]
	}
	if len(names) == 0 {
		return d
	}
	var commands []string
	for _, command := range scripts(p)[names[0]] {
		if rest, refers := strings.CutPrefix(command, "@"); refers && !tooling.Pattern(`^(?:php|composer|putenv) `).Match(rest) {
			commands = append(commands, "composer run-script "+rest)
		} else if !strings.HasPrefix(rest, "putenv ") && !tooling.Pattern(`^[\w\\]+::\w+$`).Match(rest) {
			commands = append(commands, rest)
		}
	}
	within := c.Within(p.Dir, commands...)
	within.Programs = append([]string{"composer"}, within.Programs...)
	return d.ForTask(call, names[:1], within)
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "php-required", Signatures: []string{`requires php (\S.*?) (?:but|->) your php version`},
			Cause: "The project or a package requires PHP $1", Next: "Name the PHP that the project needs in .php-version.", Repair: tooling.UseRange(toolchain),
		},
		{
			Name: "php-extension", Signatures: []string{`requires? (?:PHP extension )?ext-([\w-]+) .* missing from your system`}, Outside: true,
			Cause: "The PHP extension $1 is required, and conda-forge's PHP lacks it", Next: "Pin steps that need none with --acceptance-task-file.",
		},
		{
			Name: "php-driver", Signatures: []string{`could not find driver`}, Outside: true,
			Cause: "The tests use a database for which conda-forge's PHP has no driver", Next: "Pin steps that use SQLite or PostgreSQL with --acceptance-task-file.",
		},
		{
			Name: "composer-missing", Signatures: []string{`sag: composer is not installed`},
			Cause: "Composer is not installed", Next: "Name the package composer in .hangar/environment.yaml.",
			Repair: func(tooling.Incident) *ledger.Repair { return tooling.Install("apt:composer") },
		},
	}
}
