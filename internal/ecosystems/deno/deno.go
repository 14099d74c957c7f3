// Package deno describes Deno. It takes npm's packages from the registry in npm's settings.
package deno

import (
	"encoding/json"
	"slices"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Deno.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "deno" }

// Language implements [tooling.Sibling].
func (Ecosystem) Language() string { return "node" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"deno.json", "deno.jsonc"} }

var toolchain = tooling.Toolchain{
	Name: "deno", Programs: []string{"deno"}, OnlyPrograms: true, Conda: []string{"deno=V"}, Probe: "deno --version",
	Env: map[string]string{"DENO_NO_UPDATE_CHECK": "1", "DENO_TLS_CA_STORE": "mozilla,system"}, Bin: ".deno/bin", Caches: []string{".cache/deno/npm", ".cache/deno/remote", ".cache/deno/deps"},
	VersionFiles: []tooling.VersionFile{{Name: ".dvmrc", Pins: true}},
	Input:        true, Image: `(?:^|/)denoland/deno:(?:[a-z]+-)?(\d[\d.]*|latest)`,
}

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	tool, pinned := toolchain.Pinned(p)
	if !pinned && p.Day().Format("2006-01") < "2024-10" { // when Deno 2 came out
		tool.Version = "1"
	}
	return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, program == "deno"
}

// Plan implements [tooling.Ecosystem].
func (d Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := d.Needs(p, "deno")
	source := p.Source(d.Manifests()...)
	const test = "*[._]test.*[jt]s*"
	switch {
	case tasks(p)["test"].Command != "" || tasks(p)["test"].Dependencies != nil:
		plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, "deno task test", source)}
	case p.Glob("test.[jt]s", test, "*/"+test, "*/*/"+test) != nil:
		plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, "deno test --allow-all", source, "deno:test")}
	default:
		plan.Steps = []ledger.Step{p.Step(ledger.RoleInstall, "deno install", source)}
	}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "deno-too-old", Signatures: []string{`Unsupported lockfile version`},
			Cause: "The lock file was written by a newer Deno", Next: "Name that Deno in .dvmrc.", Repair: tooling.UseNewest(toolchain.Name),
		},
		{
			Name: "deno-too-new", Signatures: []string{`Import assertions are deprecated`, `window is not defined`, `Deno\.(?:run|Buffer|readAll|writeAll|copy|close|serveHttp) is not a`},
			Cause: "The project uses what Deno 2 has removed", Next: "Name Deno 1 in .dvmrc.",
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Use(toolchain.Name, "1") },
		},
	}
}

// A task is written as its command, or as a table.
type task struct {
	Command      string
	Dependencies []string
}

func (t *task) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &t.Command) == nil {
		return nil
	}
	type table task
	return json.Unmarshal(data, (*table)(t))
}

// notJSON matches a string, which is its group, or else a comment or a last comma.
const notJSON tooling.Pattern = `("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/|,\s*([}\]])`

// tasks returns what it can: Deno itself reports a broken file. The scripts of package.json are tasks too.
func tasks(p tooling.Project) map[string]task {
	all := map[string]task{}
	for _, name := range slices.Backward(append(Ecosystem{}.Manifests(), "package.json")) {
		// A comma is seen to be the last only once the comment after it has gone.
		text := notJSON.Regexp().ReplaceAllString(notJSON.Regexp().ReplaceAllString(p.Read(name), "$1$2"), "$1$2")
		_ = json.Unmarshal([]byte(text), &struct{ Tasks, Scripts map[string]task }{all, all})
	}
	return all
}
