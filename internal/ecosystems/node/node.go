// Package node describes Node, with its package managers and its runners.
package node

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Node.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "node" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"package.json"} }

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !tooling.Pattern(`^(?:node|npm|npx|yarn|pnpm|pnpx)$`).Match(program) {
		return ledger.Plan{}, false
	}
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{toolchain.Preferred(p, tooling.NoLimit, "package.json")}}
	if program == "yarn" || strings.HasPrefix(program, "pnp") {
		needs.Toolchains = append(needs.Toolchains, packageManager(p, strings.Replace(program, "pnpx", "pnpm", 1)))
	}
	return needs, true
}

// pnpmOfLock maps the version of a lock file to the pnpm that writes it.
var pnpmOfLock = map[string]string{"5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8", "9.0": "10"}

// packageManager returns "yarn" or "pnpm" in the project's version.
func packageManager(p tooling.Project, name string) ledger.Toolchain {
	tool := ledger.Toolchain{Name: name}
	for _, folder := range p.Upwards() {
		if name == "yarn" && folder.Mentions(`(?m)^yarnPath:`, ".yarnrc.yml") {
			// Any Yarn hands over to the release that the repository carries.
			return ledger.Toolchain{Name: name, Source: folder.Source(".yarnrc.yml")}
		}
		if tool.Version, tool.Source = folder.Find(`"packageManager"\s*:\s*"`+name+`@\^?(\d[\d.]*)`, "package.json"); tool.Source != "" {
			return tool
		}
	}
	if name == "pnpm" {
		tool.Version, tool.Source = p.Find(`lockfileVersion: '?([\d.]+)`, "pnpm-lock.yaml")
		tool.Version = pnpmOfLock[tool.Version]
	} else if _, tool.Source = p.Find(`__metadata:`, "yarn.lock"); tool.Source != "" {
		tool.Version = "4"
	}
	return tool
}

// Plan implements [tooling.Ecosystem].
func (n Ecosystem) Plan(p tooling.Project) ledger.Plan {
	manager, _ := p.Find(`"packageManager"\s*:\s*"(npm|yarn|pnpm)@`, "package.json")
	lock := p.First("pnpm-lock.yaml", "yarn.lock", "package-lock.json", "npm-shrinkwrap.json")
	manager = cmp.Or(manager, tooling.Pattern(`^(?:pnpm|yarn)`).Find(lock), "npm")
	plan, _ := n.Needs(p, manager)

	if _, err := readManifest(p); err != nil {
		plan.Notes = append(plan.Notes, p.Path("package.json")+" could not be read: "+err.Error()+".")
	}
	install := manager + " install"
	if manager == "npm" && p.Has("package-lock.json", "npm-shrinkwrap.json") {
		install = "npm ci"
	}
	plan.Steps = append([]ledger.Step{p.Step(ledger.RoleInstall, install, p.Source(cmp.Or(lock, "package.json")))}, ScriptSteps(p, manager)...)
	return plan
}

type manifest struct {
	Main    any
	Scripts map[string]any
}

func readManifest(p tooling.Project) (meta manifest, err error) {
	err = json.Unmarshal([]byte(p.Read("package.json")), &meta)
	return meta, err
}

// ScriptSteps returns the steps in which a package manager runs the project's scripts that build and test.
func ScriptSteps(p tooling.Project, manager string) (steps []ledger.Step) {
	meta, _ := readManifest(p) // the package manager reports a broken one
	script := func(role ledger.Role, name string) {
		_, source := p.Find(`(?s)"scripts".*?("`+name+`")\s*:`, "package.json")
		steps = append(steps, p.Step(role, manager+" run "+name, cmp.Or(source, p.Source("package.json"))))
	}
	// Tests need a build only where the package's entry point is one of its products.
	main, _ := meta.Main.(string)
	if meta.Scripts["build"] != nil && (main == "" || !p.Has(main, main+".js")) {
		script(ledger.RoleBuild, "build")
	}
	for _, name := range []string{"test", "test:unit", "tests", "unit"} {
		if text, _ := meta.Scripts[name].(string); text != "" && !strings.Contains(text, "no test specified") {
			script(ledger.RoleTest, name)
			break
		}
	}
	return steps
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "node-required", Signatures: []string{`The engine "node" is incompatible with this module\. Expected version "([^"]+)"`, `notsup Required: \{"node":"([^"]+)"`},
			Cause: "The project or a dependency requires Node $1", Next: "Name the Node that the project needs in .nvmrc.", Repair: tooling.UseRange(toolchain),
		},
		{
			Name: "node-openssl", Signatures: []string{`ERR_OSSL_EVP_UNSUPPORTED`, `digital envelope routines::unsupported`},
			Cause: "A build tool uses a hash that Node 17 and later turn off", Next: "Name Node 16 in .nvmrc.", Repair: tooling.Extend("--openssl-legacy-provider", "NODE_OPTIONS"),
		},
		{
			Name: "node-heap", Signatures: []string{`JavaScript heap out of memory`},
			Cause: "Node ran out of heap", Next: "Raise SAG_MEMORY, or run on a larger machine.", Repair: tooling.Extend("--max-old-space-size=4096", "NODE_OPTIONS"),
		},
		{
			Name: "npm-peers", Signatures: []string{`code ERESOLVE`},
			Cause: "The peer dependencies conflict", Next: "Commit a lock file.", Repair: tooling.Extend("true", "npm_config_legacy_peer_deps"),
		},
		{
			Name: "browser", Signatures: []string{`No binary for \w+ browser`, `Executable doesn't exist at \S*ms-playwright`, `Could not find Chrom`, `Failed to download Chrom`}, Outside: true,
			Cause: "The tests need a browser, which the sandbox lacks", Next: "Use a base image that has one (SAG_DOCKER_BASE_IMAGE).",
		},
		{
			Name: "node-gyp-python", Signatures: []string{`Could not find any Python installation to use`},
			Cause: "A native module is built with node-gyp, which needs a Python", Next: "Set Python up in the workflow.",
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Provide("python") },
		},
	}
}
