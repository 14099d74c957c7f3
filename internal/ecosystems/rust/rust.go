// Package rust describes Rust and Cargo.
package rust

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Rust.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "rust" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"Cargo.toml"} }

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if program != "cargo" && program != "rustc" {
		return ledger.Plan{}, false
	}
	tool, ok := toolchain.Pinned(p)
	if !ok && p.Has("Cargo.lock") {
		// Without a lock file today's dependencies are fetched, and those need today's compiler.
		tool.Version, _ = toolchain.Releases.Resolve("stable", p.Day())
	}
	tool.Source = cmp.Or(tool.Source, p.Source("Cargo.toml"))
	return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, true
}

// Plan implements [tooling.Ecosystem].
func (r Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := r.Needs(p, "cargo")
	command := "cargo test --no-fail-fast"
	if p.Mentions(`(?m)^\[workspace`, "Cargo.toml") && !p.Mentions(`(?m)^default-members`, "Cargo.toml") {
		command += " --workspace"
	}
	plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, command, p.Source("Cargo.toml"), "cargo")}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "rust-too-old", Signatures: []string{`requires rustc \d`, "feature `edition20\\d\\d` is required", `lock file version \S+ (?:requires|was found)`},
			Cause: "A crate requires a newer Rust", Next: "Commit Cargo.lock, or name a newer Rust in rust-toolchain.toml.",
			Repair: tooling.UseNewest("rust"),
		},
		{
			Name: "cargo-git-index", Signatures: []string{"failed to fetch `\\S+/crates\\.io-index`"},
			Cause: "A Cargo before 1.70 clones the index of crates with git, which failed", Next: "Name a newer Rust in rust-toolchain.toml.",
			Repair: tooling.UseNewest("rust"),
		},
		{
			Name: "rust-nightly", Signatures: []string{`may not be used on the stable release channel`, `is only accepted on the nightly`}, Outside: true,
			Cause: "The build needs a nightly Rust, which SAG does not provide", Next: "Use a base image that has one (SAG_DOCKER_BASE_IMAGE).",
		},
		{
			Name: "rust-target", Signatures: []string{"the `([\\w.-]+)` target may not be installed", `SAG's Rust has no target ([\w.-]+)`},
			Cause: "The build needs Rust's standard library for $1, which SAG does not provide", Next: "Use a base image that has it (SAG_DOCKER_BASE_IMAGE).",
		},
		{
			Name: "cargo-plugin", Signatures: []string{"no such (?:sub)?command: `([\\w-]+)`"},
			Cause: "The cargo plugin $1 is not installed", Next: "Add `cargo install cargo-$1` to the workflow.",
			Repair: func(in tooling.Incident) *ledger.Repair {
				if !prebuilt.Match(in.Detail) {
					return nil
				}
				return tooling.Install("conda:cargo-" + in.Detail)
			},
		},
	}
}

var apps = tooling.Apps{
	Starts: []tooling.Start{{
		Files: []string{"src/main.rs"}, Shows: `\bfn (?:main|rocket)\b`,
		Code: ".rs", Uses: `TcpListener::bind|HttpServer::new|\b(?:axum|warp)::[sS]erve|\brocket::build|tiny_http`, Command: "cargo run",
	}},
	Commands: `cargo run`,
}

type cargoSettings struct {
	Source     map[string]cargoSource   `toml:"source,omitempty"`
	Registries map[string]cargoSource   `toml:"registries,omitempty"`
	HTTP       *struct{ CAInfo string } `toml:"http"`
}

type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
}

func mirrors(h tooling.Host) {
	var s cargoSettings
	dir := cmp.Or(h.Getenv("CARGO_HOME"), h.Path("~", ".cargo"))
	h.ReadTOML(&s, h.Path(dir, "config.toml"), h.Path(dir, "config"))
	if s.HTTP != nil {
		h.Trust(s.HTTP.CAInfo)
		s.HTTP = nil
	}
	carry := func(index string) string {
		address, sparse := strings.CutPrefix(index, "sparse+")
		if address = h.Mirror("cargo", address); sparse && address != "" {
			return "sparse+" + address
		}
		return address
	}
	for _, table := range []map[string]cargoSource{s.Source, s.Registries} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			source := table[name]
			if table[name] = (cargoSource{carry(source.Registry), carry(source.Index), source.ReplaceWith}); table[name] == (cargoSource{}) {
				delete(table, name) // such as a folder on the host
			}
		}
	}
	maps.DeleteFunc(s.Source, func(_ string, source cargoSource) bool {
		return source.ReplaceWith != "" && s.Source[source.ReplaceWith] == cargoSource{} && s.Registries[source.ReplaceWith] == cargoSource{}
	})
	if len(s.Source)+len(s.Registries) > 0 {
		h.WriteTOML(".cargo/config.toml", s)
	}
}
