// Package bun describes Bun. It takes its mirrors and certificates from npm's settings.
package bun

import (
	"fmt"
	"slices"

	"github.com/sag/sag/internal/ecosystems/node"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Bun.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "bun" }

// Language implements [tooling.Sibling].
func (Ecosystem) Language() string { return "node" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"package.json"} }

var locks = []string{"bun.lock", "bun.lockb"}

// Recognises implements [tooling.Recogniser]. Another installer's lock file counts for more than Bun's.
func (Ecosystem) Recognises(p tooling.Project) bool {
	return p.Mentions(`"packageManager"\s*:\s*"bun@|"test"\s*:\s*"bun test\b`, "package.json") ||
		slices.ContainsFunc(p.Upwards(), func(folder tooling.Project) bool { return folder.Has(locks...) || folder.Has("bunfig.toml") }) &&
			!p.Has("package-lock.json", "pnpm-lock.yaml", "yarn.lock")
}

var toolchain = tooling.Toolchain{
	Name: "bun", Programs: []string{"bun", "bunx"}, OnlyPrograms: true, Conda: []string{"bun=V"}, Source: &registry, Probe: "bun --version",
	Bin: ".bun/bin", Caches: []string{".bun/install/cache"},
	Export: func(_, _ string) ([]string, map[string]string) {
		return nil, map[string]string{"NODE_EXTRA_CA_CERTS": tooling.SystemCertificates}
	},
	VersionFiles: []tooling.VersionFile{{Name: "package.json", Pins: true, Patterns: []tooling.Pattern{`"packageManager"\s*:\s*"bun@(\d[\d.]*)`}}},
	Input:        true, Image: `(?:^|/)oven/bun:(\d[\d.]*|latest)`,
}

// registry has the packages that Bun's makers publish, which hold only the program.
var registry = tooling.Source{
	Name: "the npm registry", Suffix: "+npm", Lacks: `ETARGET`,
	Commands: func(version, prefix string) []string {
		helper := prefix + "/helper"
		return []string{
			tooling.CondaCreate(helper, "nodejs=22"),
			fmt.Sprintf(`PATH=%[1]s/bin:$PATH npm install -g --ignore-scripts --no-fund --prefix %[1]s "@oven/bun-linux-$(uname -m | sed s/x86_64/x64/)@%s"`, helper, version),
			fmt.Sprintf("install -D %s/lib/node_modules/@oven/*/bin/bun %s/bin/bun", helper, prefix),
			"ln -s bun " + prefix + "/bin/bunx",
			"rm -rf " + helper,
		}
	},
}

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !slices.Contains(toolchain.Programs, program) {
		return ledger.Plan{}, false
	}
	tool, _ := toolchain.Pinned(p)
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{tool}}
	// Bun leaves the programs of packages to Node, where there is one, as there is in CI.
	if p.Mentions(`"(?:devDependencies|workspaces)"`, "package.json") {
		beside, _ := node.Ecosystem{}.Needs(p, "node")
		tooling.Require(&needs, beside)
	}
	return needs, true
}

// Plan implements [tooling.Ecosystem].
func (b Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := b.Needs(p, "bun")
	plan.Steps = append([]ledger.Step{p.Step(ledger.RoleInstall, "bun install", p.Source(append(locks, "package.json")...))}, node.ScriptSteps(p, "bun")...)
	const test = ".test.[jt]s*"
	if plan.Steps[len(plan.Steps)-1].Role != ledger.RoleTest && p.Glob("*"+test, "test*/*"+test, "src/*"+test, "src/*/*"+test, "test*/*.spec.[jt]s*") != nil {
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, "bun test", p.Source("package.json"), "bun:test"))
	}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "bun-too-old", Signatures: []string{`Unknown lockfile version`, `Outdated lockfile version`, `failed to parse lockfile: 'bun`},
			Cause: "The lock file was written by another Bun", Next: "Name that Bun in .bun-version.", Repair: tooling.UseNewest(toolchain.Name),
		},
		{
			Name: "bun-missing-package", Signatures: []string{`error: GET \S+/([^/\s]+)\.tgz - 404`}, Outside: true,
			Cause: "The registry does not have $1", Next: "Check that your mirror has it, or update the lock file.",
		},
		{
			Name: "bun-download", Signatures: []string{`error: (?:ConnectionClosed|Timeout) downloading`, `error: GET \S+ - 50[234]`}, Outside: true,
			Cause: "A download broke off", Next: "Check the network with `sag doctor`, and run again.",
			Repair: func(tooling.Incident) *ledger.Repair {
				return &ledger.Repair{Kind: ledger.RepairRetry, Reason: "tries again"}
			},
		},
	}
}
