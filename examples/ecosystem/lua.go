package main

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// lua is an ecosystem whose projects carry their own runner, check.lua.
type lua struct{}

func (lua) Name() string        { return "lua" }
func (lua) Manifests() []string { return []string{"check.lua"} }

func (lua) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	version, _ := p.Pinned("lua")
	return ledger.Plan{Toolchains: []ledger.Toolchain{version}}, program == "lua"
}

func (l lua) Plan(p tooling.Project) ledger.Plan {
	plan, _ := l.Needs(p, "lua")
	plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, "lua check.lua", p.Source("check.lua"))}
	return plan
}

func (lua) Failures() []tooling.Failure {
	return []tooling.Failure{{
		Name: "lua-module", Signatures: []string{`module '([\w.]+)' not found`},
		Cause: "The Lua module $1 is not installed", Next: "Add $1 to the repository.",
	}}
}

func (lua) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{{
			Name: "lua", Programs: []string{"lua", "luac"}, OnlyPrograms: true, Conda: []string{"lua=V"}, Default: "5.4", Probe: "lua -v",
		}},
		Runners: []tooling.Runner{{
			Name:  "check",
			Calls: []tooling.Rule{{Program: `lua`, Only: tooling.First(`check\.lua`), Tests: tooling.Always}},
			// An Actor that adds this file gets partial at best, and cannot set these variables.
			Configuration: `\.checkrc`, Variables: `LUA_`,
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Means: tooling.Result, Pattern: `^(?P<status>pass|fail|skip): (?P<name>.+)$`},
				{Means: tooling.Totals, Pattern: `^checked: \d+ passed, \d+ failed, \d+ skipped$`},
			}},
		}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Publishes, Starts: `luarocks upload`},
			{Purpose: tooling.Lints, Starts: `luacheck`},
		},
		Files: tooling.Files{Code: []string{".lua"}},
	}
}
