package rust

import (
	"cmp"
	_ "embed" // the script
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

const channel = `(?m)^\s*channel\s*=\s*["']([^"']+)`

//go:embed rustup.sh
var rustup string

var toolchain = tooling.Toolchain{
	Name: "rust", Programs: []string{"cargo", "rustc"}, Conda: []string{"rust=V", "rust-std-$(uname -m)-unknown-linux-gnu=V"}, NoDeps: true, Probe: "rustc --version",
	Bin: ".cargo/bin", Caches: []string{".cargo/registry", ".cargo/git"},
	// A workspace's packed crates come through a registry without a host.
	OwnOutputs: `printf '%s\n' .cargo/registry/{cache,src,index}/-*`,
	Activate: func(installed []ledger.Installation) (map[string]string, string) {
		return map[string]string{"CARGO_HOME": sandbox.Home + "/.cargo"}, shell.Line("put", ".cargo/bin/rustup", rustup) + "chmod +x .cargo/bin/rustup\n" + linkNames(installed[0].Version)
	},
	Export: func(version, _ string) ([]string, map[string]string) {
		const file = sandbox.Home + "/.cargo/bin/rustup"
		return []string{"echo " + base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(rustup, "\r", ""))) + " | base64 -d | install -D /dev/stdin " + file, linkNames(version)}, nil
	},
	Prevails: func(p tooling.Project, _ string) (ledger.Toolchain, bool) {
		// Rustup reads only its own files.
		own, _ := p.Pinned("rust")
		return own, strings.Contains(own.Source, "rust-toolchain")
	},
	Forced:   `RUSTUP_TOOLCHAIN=\S|rustup (?:override|run) |cargo \+|rm .*rust-toolchain`,
	Releases: tooling.Releases{Prefix: "1.", First: 1, Date: "2015-06-26", Days: 42, Oldest: 48, Channels: true, Significant: `^1\..*`},
	VersionFiles: []tooling.VersionFile{
		{Name: "rust-toolchain.toml", Pins: true, Patterns: []tooling.Pattern{channel}},
		{Name: "rust-toolchain", Pins: true, Patterns: []tooling.Pattern{channel, `^\s*([\w.-]+)`}},
	},
	Input: true, Image: `(?:^|/)rust:(\d[\d.]*|nightly)`,
	Setup: `^(?:rustup (?:update|default|install|toolchain install|override set)(?: --profile \w+| -\S+)* |cargo \+|.*--default-toolchain[ =])(stable|beta|nightly\S*|\d[\d.]*)`,
	Lacks: crossTargets,
}

// linkNames returns the command that lets a script call "cargo +NAME", by a channel's name or the version's number.
func linkNames(version string) string {
	names := shell.Line("stable", "beta", "nightly", version, tooling.Pattern(`^\d+\.\d+`).Find(version))
	return "for name in " + strings.TrimSpace(names) + "; do ln -sf rustup " + sandbox.Home + "/.cargo/bin/cargo-+$name; done"
}

const (
	addsTargets tooling.Pattern = `^rustup (?:\+\S+ )?(?:target (?:add|install)|.*?(?:--target|-t))[ =](.*)`
	// target matches a target's name, or a variable that may hold one.
	target tooling.Pattern = `^(?:\$.*|all|[a-z][\w.]*(?:-[a-z][\w.]*)+)$`
)

// crossTargets names the targets that a call of rustup adds, beyond that of CI's usual machine.
func crossTargets(command string) string {
	words := strings.Fields(strings.ReplaceAll(addsTargets.Find(command), ",", " "))
	var targets []string
	for i, word := range words {
		if target.Match(word) && word != "x86_64-unknown-linux-gnu" && (i == 0 || !slices.Contains([]string{"--toolchain", "--component", "-c"}, words[i-1])) {
			targets = append(targets, word)
		}
	}
	if targets == nil {
		return ""
	}
	return "Rust's standard library for " + strings.Join(targets, ", ")
}

// addTargets is what a setup action does with the targets that it is given.
const addTargets = `(inputs.targets || inputs.target) && format('rustup target add {0}', inputs.targets || inputs.target)`

const (
	// options matches what may stand before a subcommand.
	options  = `(?:(?:-C|-Z|--config|--color) \S+ |[-+]\S+ )*`
	anyCrate = `\[(?:package|workspace)`
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			Name: "cargo", Configuration: `\.?cargo/config(?:\.toml)?|Cargo\.toml|rust-toolchain(?:\.toml)?|nextest\.toml`, Variables: `CARGO|RUST|NEXTEST_`,
			Calls: []tooling.Rule{{
				Program: `cargo`, Query: tooling.Help, Skips: tooling.Word(`--no-run|--list|llvm-cov (?:report|clean|show-env)`),
				Tests:  tooling.First(options + `(?:(?:hack|miri|careful|insta|minimal-versions) (?:\S+ )*)?(?:test|t|nextest run|tarpaulin|llvm-cov)`),
				Builds: tooling.First(options + `(?:build|b|check|test)`),
			}},
			Selector: func(o ledger.Outcome) string { return o.Name },
			Dialect: tooling.Dialect{Several: true, Phrases: []tooling.Phrase{
				{Starts: "F", Means: tooling.NewCall, Pattern: `^ +Finished .* in `},
				{Starts: "R", Means: tooling.Heading, Pattern: `^ +Running unittests (?P<class>\S+) \(\S*/(?P<unit>\w+)-\w+\)$`},
				{Starts: "R", Means: tooling.Heading, Pattern: `^ +Running (?P<class>\S+) \(\S+\)$`},
				{Starts: "D", Means: tooling.Heading, Pattern: `^ +(?P<class>Doc-tests \S+)$`},
				{Starts: "r", Means: tooling.Begin, Pattern: `^running \d+ tests?$`},
				{Starts: "t", Means: tooling.Totals, Pattern: `^test result: (?:ok|FAILED)\. \d+ passed; \d+ failed; \d+ ignored`},
				{Starts: "t", Pattern: `^test (?P<name>.+?)(?: - should panic)? \.\.\. (?P<status>ok|FAILED|ignored)(?:,.*)?$`},
				{Starts: "PF", Pattern: `^ +(?P<status>PASS|FAIL) \[ *[\d.]+s\] (?:\(.*?\) )?(?P<class>\S+) +(?P<name>\S+)$`},
				{Starts: "S", Means: tooling.Totals, Pattern: `^ +Summary \[ *[\d.]+s\] [\d/]+ tests? run: `},
			}},
		}},
		Mirrors:   []func(tooling.Host){mirrors},
		Launchers: []tooling.Launcher{{Program: `rustup`, Verbs: "run", Operands: 1}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Starts: `rustup (?:show|which|\w+ list)`},
			{
				Purpose: tooling.Provides, Starts: `rustup (?:\+\S+ )?(?:-\S+|update|default|install|toolchain|override|component|target|set|self)`,
				Line: `^(?:curl|wget) .*sh\.rustup\.rs|^(?:source|\.) \S*\.cargo/env`,
			},
			{Purpose: tooling.Publishes, Starts: `cargo(?: \S+)*? (?:publish|upload)`},
			{Purpose: tooling.Installs, Starts: `cargo (?:install|binstall|fetch|update)`},
			{Purpose: tooling.Lints, Starts: `rustfmt|cargo (?:\+\S+ )?(?:fmt|clippy|audit|deny|outdated|udeps|machete|semver-checks)`},
			{Purpose: tooling.Documents, Starts: `cargo (?:\+\S+ )?doc|grcov`},
		},
		Amend: []func(*tooling.Edit){withoutRustup},
		Plain: tooling.Plain{Unsafe: `^cargo (?:run|install)`},
		Files: tooling.Files{
			Code: []string{".rs", ".rlib"}, Programs: `rustdoc|cargo-nextest`, Installed: `registry/src`, Generated: `target`,
			Artifacts: `(?:^|/)target/package/[^/]+\.crate$`, Locks: []string{"Cargo.lock"},
		},
		Variables:  tooling.Variables{Certificates: []string{"CARGO_HTTP_CAINFO"}},
		Reuse:      reuse,
		Instrument: []func(*tooling.Launch){instrument},
		Errors: []tooling.ErrorLine{
			{Hint: "error", Pattern: `^error(?:\[E\d+\]|: (?:failed to (?:select|parse|download|get|run|load)|linker|package|rustc))`, Follows: 1},
			{Hint: "panic", Pattern: `^thread '.*panicked at`, Follows: 1},
		},
		Actions: []tooling.Action{
			{Names: "dtolnay/rust-toolchain", Toolchain: "rust", Spec: "inputs.toolchain || ref", Run: addTargets},
			{
				Names: "actions-rs/toolchain", Toolchain: "rust", Spec: "inputs.toolchain", Run: addTargets,
				Env: map[string]string{"RUSTUP_TOOLCHAIN": "inputs.override == 'true' && inputs.toolchain"},
			},
			{
				Names: "actions-rust-lang/setup-rust-toolchain moonrepo/setup-rust", Toolchain: "rust", Spec: "inputs.toolchain || inputs.channel", Run: addTargets,
				Env: map[string]string{"RUSTUP_TOOLCHAIN": "inputs.override != 'false' && (inputs.toolchain || inputs.channel)"},
			},
			{Names: "hecrj/setup-rust-action", Toolchain: "rust", Run: addTargets},
			{Names: "actions-rs/cargo", Run: `format('{0} {1} {2}', inputs.use-cross == 'true' && 'cross' || 'cargo', inputs.command, inputs.args)`},
			{Names: "baptiste0928/cargo-install dtolnay/install", Run: "inputs.crate || ref", Install: installCrates},
			{Names: "taiki-e/install-action", Run: "inputs.tool || ref", Install: installTools},
		},
		Cells: tooling.Cells{Subset: ` (?:--lib|--doc|--bin|--partition)(?: |=|$)|^cargo .* (?:-p|--package|--test) `},
		Extras: []tooling.Extra{
			{Purpose: tooling.Installs, File: "Cargo.toml", Shows: `dependencies\b`, Command: "cargo fetch"},
			{Purpose: tooling.Builds, File: "Cargo.toml", Shows: anyCrate, Command: "cargo build"},
			{Purpose: tooling.Lints, File: "Cargo.toml", Shows: anyCrate, Command: "cargo clippy"},
			{Purpose: tooling.Lints, File: "Cargo.toml", Shows: anyCrate, Command: "cargo fmt --check"},
		},
		Apps: apps,
	}
}

func withoutRustup(e *tooling.Edit) {
	if len(e.Words) > 1 && e.Words[0] == "cargo" && strings.HasPrefix(e.Line, "cargo +") {
		e.Words = slices.Delete(e.Words, 1, 2)
		e.Changes = append(e.Changes, "calls cargo without "+strings.Fields(e.Line)[1]+", as there is no rustup")
	}
}

// prebuilt matches the programs for Cargo that conda-forge has, as install actions name them.
const prebuilt tooling.Pattern = `^(?:cargo-)?(nextest|llvm-cov)(?:@|$)`

// commit matches the version of an action that is pinned by hash, which would otherwise name what it installs.
const commit tooling.Pattern = `^[0-9a-f]{40}$`

// ownCrate matches the tools that are published under their own name. A crate with the name of any other may be a stranger's.
const ownCrate tooling.Pattern = `^(?:cargo-[\w-]+|nextest|llvm-cov|just|mdbook|grcov|hyperfine|sccache|wasm-pack)(?:@|$)`

// installTools is installCrates for an action that names tools. Those that it does not know are left to the repair of a missing program.
func installTools(list string) ([]ledger.Package, string) {
	var crates []string
	var system []ledger.Package
	for tool := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		name, _, _ := strings.Cut(tool, "@")
		if debian := map[string]string{"protoc": "protobuf-compiler", "valgrind": "valgrind"}[name]; debian != "" {
			system = append(system, ledger.Package{Manager: "apt", Name: debian})
		} else if ownCrate.Match(tool) {
			crates = append(crates, tool)
		}
	}
	packages, script := installCrates(strings.Join(crates, " "))
	return append(packages, system...), script
}

// installCrates returns the listed programs that need no compiling as packages, and a command that installs the others.
func installCrates(list string) (packages []ledger.Package, script string) {
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		if found := prebuilt.Find(name); found != "" {
			packages = append(packages, ledger.Package{Manager: "conda", Name: "cargo-" + found})
		} else if !commit.Match(name) {
			script = cmp.Or(script, "cargo install --locked") + " " + name
		}
	}
	return packages, script
}

var reuse = tooling.Reuse{
	Resolved:   `(?:^|/)Cargo\.(?:toml|lock)$`,
	Unaffected: `cargo fetch(?: --locked)?|cargo install(?: --locked| --version[ =]\S+| \w[\w@.-]*)+`,
	// The programs at the top of a profile's folder are not kept: Cargo links them again, unless their source is gone.
	Outputs: []tooling.Output{{
		Paths: `(?:^|/)(?:Cargo\.lock$|target/(?:\.rustc_info\.json$|CACHEDIR\.TAG$|(?:[^/]+/){1,3}(?:(?:deps|build|incremental|\.fingerprint)/|examples/[^/]+-[0-9a-f]{16})))`,
	}},
	Reset:   []func(tooling.Rerun) string{rerunBuildScripts},
	Offline: map[string]string{"CARGO_NET_OFFLINE": "true"},
	Select:  []func([]tooling.Selected) map[string]string{selectTests},
}

func selectTests(tests []tooling.Selected) map[string]string {
	return tooling.Narrow("SAG_SELECT_CARGO", " ", tests, func(test tooling.Selected) []string {
		name := tooling.Pattern(`(?:^|#)([\w:]+)$`).Find(test.ID)
		if name == "" || slices.ContainsFunc(test.Known, func(o ledger.Outcome) bool { return !strings.Contains(o.Name, name) }) {
			return nil
		}
		return []string{name}
	})
}

// filtered stands in for cargo, whose test programs take no filter from the environment.
const filtered = `#!/bin/bash
PATH=${PATH//"${0%/*}:"/}
[[ $1 == test && $SAG_SELECT_CARGO ]] || exec cargo "$@"
[[ " $* " == *" -- "* ]] || set -- "$@" --
exec env -u SAG_SELECT_CARGO cargo "$@" $SAG_SELECT_CARGO
`

func instrument(l *tooling.Launch) {
	if l.Runs("cargo") {
		l.Files["lib/cargo"] = filtered
		l.Shell = append(l.Shell, `[[ -z $SAG_SELECT_CARGO ]] || command -p install "$folder/lib/cargo" "$folder/bin/cargo"`)
	}
}

// rerunBuildScripts is for a script that lists a folder. Cargo goes by the newest file, and by those that the script named last time.
func rerunBuildScripts(r tooling.Rerun) (script string) {
	for _, name := range r.Sources {
		if len(r.Added)+len(r.Deleted) > 0 && path.Base(name) == "build.rs" {
			script += shell.Line("touch", "-c", "--", name)
		}
	}
	return script
}
