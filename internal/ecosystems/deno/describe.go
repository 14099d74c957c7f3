package deno

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/node"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger/tooling"
)

const configuration = `deno\.(?:jsonc?|lock)|import_map\.json`

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{
			{
				Name: "deno:test", Configuration: configuration, Variables: `DENO_|JSR_`, OwnNames: true,
				Calls: []tooling.Rule{{Program: `deno`, Only: tooling.First(`(?:-\S+ )*test`), Query: tooling.Help, Skips: ` --no-run `, Tests: tooling.Always}},
				// A task calls Deno by its whole path, and so without a report.
				Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
					{Starts: "r", Means: tooling.Heading, Pattern: `^running \d+ tests? from (?P<class>\S+)$`},
					{Means: tooling.Totals, Starts: "oFt", Pattern: `^(?:ok \||FAILED \||test result: \w+\.) \d+ passed(?: \(\d+ steps?\))?(?: \| \d+ failed|; \d+ failed.*\(\d+m?s\)$)`},
					{Pattern: `^(?P<name>\S.*) \.\.\. (?P<status>ok|FAILED|ignored)(?: \(due to .*?\))? \(\d+\w+\)$`},
				}},
			},
			{
				Name: "deno", Configuration: configuration, Variables: `DENO_|JSR_`,
				Calls: []tooling.Rule{{
					Program: `deno`, Only: tooling.First(`(?:-\S+ )*task`), Skips: `^ task ` + tooling.Chores + ` `, Maybe: tooling.Always, Builds: ` build `,
					Tests: ` task (?:-\S+ )*tests?(?:[:_-]\S+)? `,
				}},
				Inspect: inspectTask, Prints: append(node.Runners(), "deno:test"),
			},
		},
		Mirrors: []func(tooling.Host){func(h tooling.Host) {
			if address := h.Mirror("Deno", h.Getenv("JSR_URL")); address != "" {
				h.Setenv("JSR_URL", address)
			}
		}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Provides, Starts: `deno upgrade`, Line: `^(?:curl|wget) .*deno\.land/(?:x/install/)?install\.sh`},
			{Purpose: tooling.Publishes, Starts: `deno (?:publish|deploy)|deployctl`},
			{Purpose: tooling.Installs, Starts: `deno (?:install|i|ci|add|cache)`},
			{Purpose: tooling.Lints, Starts: `deno (?:fmt|lint|check|audit|outdated)`},
			{Purpose: tooling.Documents, Starts: `deno (?:doc|coverage|bench)`},
			{Purpose: tooling.Builds, Starts: `deno (?:compile|bundle)`},
		},
		Plain:     tooling.Plain{Commands: `deno install`, Unsafe: `^deno .*(?:--eval|--preload|--update| -u\b)`},
		Reuse:     tooling.Reuse{Unaffected: `deno (?:install|i|ci)(?: --frozen\S*)?`},
		Files:     tooling.Files{Installed: `\.cache/deno`, Locks: []string{"deno.lock"}},
		Variables: tooling.Variables{Certificates: []string{"DENO_CERT"}, Mirrors: `JSR_URL`},
		Instrument: []func(*tooling.Launch){func(l *tooling.Launch) {
			// Its reports count a test's steps as tests, and its summary does not. So that a task's counts agree with a call's, both are the summary's.
			if l.HasSource(".ts", ".js", ".tsx", ".mjs") {
				l.Intercept("deno", "deno:test", `[[ $1 == test ]] || pass`)
			}
		}},
		Actions:    []tooling.Action{{Names: "denoland/setup-deno denolib/setup-deno maximousblk/setup-deno", Toolchain: "deno"}},
		Prefetches: []tooling.Prefetch{{Toolchain: "deno", Files: []string{"deno.json", "deno.lock", "package.json"}, Command: "deno install || true"}},
		Extras:     []tooling.Extra{{Purpose: tooling.Lints, File: "deno.json", Shows: `\{`, Command: "deno lint"}},
		Apps:       apps,
	}
}

// inspectTask looks into the task that a call names, and those that it depends on.
func inspectTask(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	p, names := c.In(c.Path(call.Option("--cwd"))), call.Operands("--cwd -c --config --filter -f")
	if len(names) < 2 {
		return d
	}
	own := tasks(p)[names[1]]
	var scripts []string
	for _, other := range own.Dependencies {
		scripts = append(scripts, "deno task "+other)
	}
	if own.Command != "" {
		scripts = append(scripts, own.Command+" "+strings.Join(call.Argv[slices.Index(call.Argv, names[1])+1:], " "))
	}
	within := c.Within(p.Dir, scripts...)
	within.Programs = lists.AppendNew(within.Programs, d.Programs...)
	return d.ForTask(call, names[1:2], within)
}
