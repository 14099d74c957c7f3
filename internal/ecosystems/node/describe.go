package node

import (
	_ "embed" // the scripts
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

var locks = []string{"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml"}

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Datings: []tooling.Dating{{Toolchain: "node", Variables: map[string]string{"npm_config_before": ""}, Locks: append([]string{"bun.lock", "bun.lockb"}, locks...)}},
		Toolchains: []tooling.Toolchain{
			toolchain, manager("pnpm", "10", "pnpm", "pnpx"), manager("yarn", "1", "yarn", "yarnpkg"),
		},
		Managers: []tooling.Manager{{Name: "npm", Spec: `(@\w[\w.-]*/)?\w[\w.-]*(@[\w^~<>=*][\w.^~<>=*| +-]*)?`, Toolchain: "node", Command: "npm install -g"}},
		Runners:  runners(),
		Mirrors:  []func(tooling.Host){mirrors},
		Launchers: []tooling.Launcher{
			{Program: `cross-env`},
			{Program: `npx|pnpx|bunx`, Valued: "-p --package", Unless: "-c"},
			{Program: `npm|pnpm|yarn`, Verbs: "exec dlx x", Valued: "--filter -F -C --dir --package", Unless: "-c"},
			{Program: `pnpm|yarn`, Valued: "--filter -F -C --dir --cwd"},
			{Program: `npm|pnpm|yarn`, Verbs: "run", Indirect: true},
			{Program: `c8|nyc`, Valued: "-r --reporter -x --exclude -n --include -o --lines --branches --functions --statements --require -c"},
			{Program: `node`, Valued: "-r --require --import --loader", Unless: "--test -c"},
		},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^npm ls(?: |$)|^(?:\S*/)?(?:node|npm|npx|yarn|pnpm|bun) -v$`},
			{
				Purpose: tooling.Provides, Starts: `nvm (?:install|use|alias|ls)|corepack (?:enable|prepare|install|use)|(?:npm|yarn|pnpm) config set registry`,
				Line: `^(?:curl|wget) .*(?:get\.pnpm\.io|nvm-sh/nvm)|^(?:source|\.) \S*nvm\.sh`,
			},
			{Purpose: tooling.Publishes, Starts: `semantic-release|release-it|pkg-pr-new|gh-pages|chromatic|(?:npm|yarn|pnpm|lerna|changeset|jsr|vsce)(?: \S+)*? (?:publish|upload)`},
			{Purpose: tooling.Installs, Starts: `(?:npm|pnpm|yarn) (?:-\S+ )*(?:ci|i|install|clean-install|add|config)|yarn(?: -\S+)*$`},
			{Purpose: tooling.Lints, Starts: `eslint|prettier|standard|xo|biome|oxlint|tslint|stylelint|jshint|knip|publint|attw|tsd|tstyche|commitlint|size-limit|tsc (?:.* )?--noEmit|(?:npm|yarn|pnpm) audit`},
			{Purpose: tooling.Documents, Starts: `typedoc|jsdoc|(?:nyc|c8) (?:report|check-coverage)`},
			{Purpose: tooling.Builds, Starts: `tsc`},
		},
		Inspect: []func(tooling.Command) (tooling.CommandInfo, bool){inspectSeveral},
		Scripts: []tooling.Script{{Interpreter: `node|tsx`}},
		Plain:   tooling.Plain{Installers: `(?:npm|pnpm|yarn) (?:i|ci|install|add)`, Unsafe: `^(?:npm|pnpm|yarn) (?:config|set|link|pkg|node|exec|explore)`},
		Files: tooling.Files{
			Configuration: `\.(?:nyc|c8|babel|swc)rc(?:\.\w+)?|babel\.(?:config|workspace|setup)\.\w+|tsconfig[^/]*\.json`,
			Code:          strings.Fields(".js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .node .wasm"), Programs: `c8|nyc|(?:_?mocha|jest)\.js|vitest\.mjs`,
			Installed: `node_modules|\.node_modules|\.node_libraries`, Skipped: []string{"node_modules"}, Noise: `/_logs/[^/]+\.log$`,
			Locks: locks, Workspaces: []string{"pnpm-workspace.yaml"},
		},
		Variables: tooling.Variables{
			Certificates: []string{"NODE_EXTRA_CA_CERTS"},
			Steering:     `COREPACK_`, Mirrors: `(?:NPM_CONFIG|YARN)_REGISTRY|YARN_NPM_REGISTRY_SERVER`,
			Harmless: map[string]tooling.Pattern{
				"NODE_OPTIONS": `(--max-old-space-size=\d+|--openssl-legacy-provider| )*`, "npm_config_before": `[\dTZ:+-]+`, "npm_config_legacy_peer_deps": `true|false`,
			},
		},
		Instrument: []func(*tooling.Launch){instrument},
		Reuse:      reuse,
		Errors: []tooling.ErrorLine{
			{Hint: "● ", Pattern: `^  ● (?:[^C]|C[^o])`, Follows: 2},
			{Rank: 1, Hint: " failing", Pattern: `^  \d+ failing$`, Follows: 4},
			{Rank: 1, Hint: "✖ ", Pattern: `^\s*✖ `},
			{Hint: "error", Pattern: `\berror TS\d+`, Follows: 1},
		},
		Actions: []tooling.Action{
			{Names: "actions/setup-node volta-cli/action", Toolchain: "node"},
			{Names: "pnpm/action-setup", Tool: "pnpm", Run: `inputs.run_install && inputs.run_install != 'false' && 'pnpm install'`},
			{
				Names: "pnpm/setup", Tool: "pnpm", Toolchain: "node", Spec: "startsWith(inputs.runtime, 'node@') && inputs.runtime",
				Run: `inputs.install != 'false' && hashFiles('package.json') && 'pnpm install'`,
			},
			{Names: "bahmutov/npm-install", Run: `hashFiles('yarn.lock') && 'yarn --frozen-lockfile' || hashFiles('package-lock.json') && 'npm ci' || 'npm install'`, Cwd: "inputs.working-directory"},
			{Names: "borales/actions-yarn", Run: `format('yarn {0}', inputs.cmd)`, Cwd: "inputs.dir"},
		},
		Amend: []func(*tooling.Edit){skipUploadingHook},
		Cells: tooling.Cells{Subset: ` (?:--(?:test-)?shard\S*|--filter|--testPathPatterns?|--only-changed|--changed\S*|--project|--selectProjects|--grep)(?: |=|$)|^(?:npm|yarn) (?:.* )?(?:-w|-{0,2}workspace)(?: |=|$)`},
		Prefetches: []tooling.Prefetch{
			{Toolchain: "pnpm", Files: []string{"pnpm-lock.yaml"}, Command: "pnpm fetch || true"},
			{Toolchain: "node", Files: []string{"package-lock.json", "package.json", ".npmrc"}, Command: "npm ci --ignore-scripts || true"},
			// Without npm's lock file, only the steps show that npm is the project's installer.
			{Toolchain: "node", Files: []string{"package.json", ".npmrc"}, Command: "npm install --ignore-scripts --no-package-lock || true", Program: "npm"},
		},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: "package.json", Shows: `"(build|compile)"\s*:\s*"`, Command: "npm run $1", Own: true},
			{
				Purpose: tooling.Lints, File: "package.json", Command: "npm run $1", Own: true,
				Shows: `"(lint(?::(?:js|ts|css|md|types))?|type-?check|check-types|test[:-]type(?:s|script)|(?:format|prettier):check)"\s*:\s*"`,
			},
		},
		Wrappers: []tooling.Wrapper{{File: "pnpm-lock.yaml", Program: `^npm `, Call: "pnpm "}, {File: "yarn.lock", Program: `^npm `, Call: "yarn "}},
		Apps:     apps,
	}
}

var (
	//go:embed hooks.cjs
	hooks string
	//go:embed node.sh
	shim string
)

// hooksOption sets $hooks. One word survives a script that leaves NODE_OPTIONS unquoted, but a Node before 10 takes only two.
const hooksOption = `hooks=--require=$folder/lib/node_modules/hooks.cjs
[[ $PATH != */node-[4-9][./]* ]] || hooks=${hooks/=/ }`

// maxScripts bounds the files that are searched for a script which sets NODE_OPTIONS.
const maxScripts = 500

func instrument(l *tooling.Launch) {
	var scripts []string
	usesNode := false
	for _, name := range l.Sources {
		base, ext := path.Base(name), path.Ext(name)
		usesNode = usesNode || base == "package.json" || slices.Contains([]string{".js", ".mjs", ".cjs", ".ts"}, ext)
		if (ext == ".sh" || slices.Contains([]string{"package.json", ".npmrc", "Makefile", "justfile"}, base)) && len(scripts) < maxScripts && len(name) < 150 {
			scripts = append(scripts, name)
		}
	}
	if !usesNode {
		return
	}
	// Node leaves what lies in node_modules out of a project's coverage. Its stand-in stays only where it is needed.
	l.Files["lib/node_modules/hooks.cjs"], l.Files["bin/node"] = hooks, strings.Replace(shim, "# hooksOption", hooksOption, 1)
	l.Shell = append(l.Shell, hooksOption+`
[[ $NODE_OPTIONS == *"$hooks"* ]] || export NODE_OPTIONS="$hooks${NODE_OPTIONS:+ $NODE_OPTIONS}"
[[ -e $folder/run/started ]] || (type -P node && cd "$GITHUB_WORKSPACE" && command -p grep -qsiE 'node.options' -- /dev/null `+shell.Line(scripts...)+`) >/dev/null ||
	command -p rm -f "$folder/bin/node"`)
}
