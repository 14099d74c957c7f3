// Package golang describes Go.
package golang

import (
	"cmp"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Go.
type Ecosystem struct{}

const programs tooling.Pattern = `go(?:1\.[0-9.]+)?|richgo`

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "go" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"go.mod", "go.work"} }

// Needs implements [tooling.Ecosystem].
func (g Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !(programs + "|gotestsum").Whole().Match(program) {
		return ledger.Plan{}, false
	}
	tool, ok := toolchain.Pinned(p)
	if !ok {
		// The go line is a minimum. The release of the commit's day builds the module too, and has its fixes.
		t := toolchain.Releases
		spec, source := toolchain.VersionIn(p, p.First(g.Manifests()...))
		tool.Version = t.Version(max(t.Number(spec), t.At(p.Day().AddDate(0, -1, 0)), 16))
		tool.Source = cmp.Or(source, p.Source(g.Manifests()...))
	}
	return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, true
}

// Plan implements [tooling.Ecosystem].
func (g Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := g.Needs(p, "go")
	packages, source := "./...", p.Source(g.Manifests()...)
	if p.Has("go.work") {
		packages = "$(go list -m -f '{{.Dir}}/...')"
	}
	plan.Steps = []ledger.Step{
		p.Step(ledger.RoleBuild, "go build "+packages, source, "go"),
		p.Step(ledger.RoleTest, "go test "+packages, source, "go"),
	}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{{
		Name: "go-too-old", Signatures: []string{`requires go >= (1\.\d+(?:\.\d+)?)`, `note: module requires Go (1\.\d+)`},
		Cause: "A module requires Go $1", Next: "Name that Go in the workflow, or in .go-version.",
		Repair: func(in tooling.Incident) *ledger.Repair { return in.Use("go", strings.TrimSuffix(in.Detail, ".0")) },
	}, {
		Name: "go-without-module", Signatures: []string{`go\.mod file not found in current directory`, `go: cannot find main module`},
		Cause: "The project has no go.mod, which today's Go needs", Next: "Run `go mod init IMPORT-PATH` and `go mod tidy` in it, or set GO111MODULE=off.",
	}}
}
