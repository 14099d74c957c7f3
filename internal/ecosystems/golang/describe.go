package golang

import (
	_ "embed" // the scripts
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var toolchain = tooling.Toolchain{
	Name: "go", Alias: "golang", Programs: []string{"go"}, Conda: []string{"go=V"}, NoDeps: true, Source: &proxy,
	Probe: "go version", InstallEnv: map[string]string{"GOTOOLCHAIN": "local"}, Env: map[string]string{"GOTOOLCHAIN": "local", "CC": "gcc", "CXX": "g++"},
	// The build cache is keyed by the sources' content.
	Bin: "go/bin", Caches: []string{"go/pkg/mod", ".cache/go-build"}, Activate: activate,
	Offline:  tooling.Offline{After: "go clean -testcache"},
	Releases: tooling.Releases{Prefix: "1.", First: 10, Date: "2018-02-25", Days: 182.62, Oldest: 12},
	VersionFiles: []tooling.VersionFile{
		{Name: "go.mod", Patterns: []tooling.Pattern{`(?m)^toolchain\s+go(\d+\.\d+)`, `(?m)^go\s+(\d+\.\d+)`}},
		{Name: "go.work", Patterns: []tooling.Pattern{`(?m)^go\s+(\d+\.\d+)`}},
	},
	Prevails: prevails, Forced: `GOTOOLCHAIN[=:] *"?(?:local|go1)`,
	Input: true, Image: `(?:^|/)golang:(\d[\d.]*)`,
}

// prevails does as the go command has since 1.21: it changes to the newer release that a module asks for.
func prevails(p tooling.Project, setUp string) (own ledger.Toolchain, newer bool) {
	if !semver.IsValid("v"+setUp) || semver.Compare("v"+setUp, "v1.21") < 0 {
		return own, false
	}
	if strings.Count(setUp, ".") == 1 {
		setUp += ".999" // the newest of its line
	}
	for _, folder := range p.Upwards() {
		for _, line := range []string{`(?m)^go\s+(1\.\d+(?:\.\d+)?)`, `(?m)^toolchain\s+go(1\.\d+(?:\.\d+)?)`} {
			if version, source := folder.Find(line, folder.First("go.work", "go.mod")); semver.Compare("v"+version, "v"+setUp) > 0 {
				own, setUp, newer = ledger.Toolchain{Name: "go", Version: version, Source: source}, version, true
			}
		}
		if folder.Has("go.work", "go.mod") {
			break
		}
	}
	return own, newer
}

// proxy uses the go command's own download, which it checks against the checksum database.
var proxy = tooling.Source{
	Name: "the Go module proxy", Suffix: "+go", Lacks: `toolchain not available`,
	Commands: func(version, prefix string) []string {
		if tooling.Pattern(`^1\.(\d+)`).Number(version) < 21 {
			return nil
		}
		if strings.Count(version, ".") == 1 {
			version += ".0"
		}
		helper := prefix + "/helper"
		return []string{
			tooling.CondaCreate(helper, "--no-deps go"),
			fmt.Sprintf(`goroot=$(GOTOOLCHAIN=go%s GOPATH=%[2]s/path %[2]s/bin/go env GOROOT)`, version, helper),
			"chmod -R u+w " + helper,
			fmt.Sprintf(`mv "$goroot"/* %s`, prefix),
			"rm -rf " + helper,
		}
	},
}

// activate does "go clean -testcache" once a workspace, and turns cgo on, which conda-forge's Go has off.
func activate([]ledger.Installation) (map[string]string, string) {
	return map[string]string{"GOPATH": gopath}, `[ -e .sag/go ] || { date +%s%N >.cache/go-build/testexpire.txt; put .sag/go ""; }
		! command -v gcc >/dev/null || echo CGO_ENABLED=1`
}

// options matches what may stand before a subcommand.
const options = `(?:-C \S+ |-\S+ )*`

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			Name: "go", Configuration: `go\.(?:work|mod|env)|go/env|vendor/modules\.txt`, Variables: `GO[A-Z0-9]*$|CGO_`,
			Calls: []tooling.Rule{
				{
					Program: programs, Tests: tooling.First(options + `test`), Builds: tooling.First(options + `(?:build|test)`),
					Skips: tooling.Word(`-c|-n|-list(?:=\S+)?|-run[= ](?:\^\$|NONE|none|XXX|xxx|-)`),
				},
				{Program: `gotestsum`, Query: tooling.Help, Tests: tooling.Always},
			},
			Selector: func(o ledger.Outcome) string { return o.Name },
			Dialect:  tooling.Dialect{Several: true, Reader: func(each func(tooling.Run)) tooling.LineReader { return &console{each: each} }},
			Coverage: func(string, []string) string { return `again GOFLAGS="$GOFLAGS -coverprofile=$out/go.out"` },
		}},
		Packages:  map[string]string{"gotestsum": "apt:gotestsum"},
		Mirrors:   []func(tooling.Host){mirrors},
		Launchers: []tooling.Launcher{{Program: `go`, Verbs: "run tool", Indirect: true}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^go (?:version(?: |$)|env$)`},
			{Purpose: tooling.Provides, Starts: `go env -w GOPROXY\S*`, Line: `^(?:curl|wget) .*golangci-lint/`},
			{Purpose: tooling.Publishes, Starts: `goveralls|goreleaser`},
			{Purpose: tooling.Installs, Starts: `go (?:install|get|mod download)`},
			{Purpose: tooling.Lints, Starts: `golangci-lint|golint|staticcheck|govulncheck|gosec|revive|gofmt|goimports|gofumpt|go (?:(?:tool )?vet|fmt)`},
			{Purpose: tooling.Documents, Starts: `go tool cover`},
		},
		Plain: tooling.Plain{Unsafe: `^go (?:run|env|work|install|tool|.*-o[ =])`},
		Files: tooling.Files{
			Code: []string{".go", ".s"}, Installed: `pkg/mod`, Noise: `/go/telemetry(?:/|$)`, Locks: []string{"go.sum"},
			Coverage: `(?i)(?:^|/)(?:c\.out|[^/]*\.coverprofile|profile\.(?:cov|out))$`,
		},
		Variables:  tooling.Variables{Harmless: map[string]tooling.Pattern{"CGO_ENABLED": `[01]`, "GO111MODULE": `on|off|auto`}, Mirrors: `GOPROXY`},
		Instrument: []func(*tooling.Launch){instrument},
		Reuse:      reuse,
		Errors: []tooling.ErrorLine{
			{Hint: ".go:", Pattern: `^\S+\.go:\d+:\d+: `},
			{Hint: "--- FAIL", Pattern: `^--- FAIL: `},
			{Rank: 1, Hint: "go: ", Pattern: `^go: .*(?:requires|cannot|invalid|missing|unknown|errors|: )`},
			{Hint: "panic", Pattern: `^panic: `, Follows: 1},
		},
		Actions: []tooling.Action{
			{Names: "actions/setup-go", Toolchain: "go", Env: map[string]string{"GOTOOLCHAIN": `(startsWith(ref, 'v6') || startsWith(ref, 'v7')) && 'local'`}},
			{Names: "willabides/setup-go-faster", Toolchain: "go"},
		},
		Cells:      tooling.Cells{Subset: ` -run(?: |=|$)`},
		Prefetches: []tooling.Prefetch{{Toolchain: "go", Files: []string{"go.mod", "go.sum"}, Command: "go mod download"}},
		Extras: []tooling.Extra{
			{Purpose: tooling.Installs, File: "go.mod", Shows: `(?m)^require\b`, Command: "go mod download"},
			{Purpose: tooling.Builds, File: "go.mod", Shows: `(?m)^module\b`, Command: "go build ./..."},
			{Purpose: tooling.Lints, File: "go.mod", Shows: `(?m)^module\b`, Command: "go vet ./..."},
			{Purpose: tooling.Lints, File: "go.mod", Shows: `(?m)^module\b`, Command: `files=$$(gofmt -l .) && test -z "$$files"`},
		},
		Apps: apps,
	}
}

var (
	//go:embed go.sh
	shim string
	//go:embed events.pl
	copyEvents string
)

func instrument(l *tooling.Launch) {
	if !l.Runs("go") && !slices.ContainsFunc(l.Sources, func(name string) bool { return path.Ext(name) == ".go" }) {
		return
	}
	// The variables are for calls that do not come through PATH, and go.sh takes the flags out again. Only "go test" knows them.
	l.Shell = append(l.Shell, `[[ $GOFLAGS == *-test.v=true* ]] || export GOFLAGS="-test.v=true -count=1${GOFLAGS:+ $GOFLAGS}"
export GOTESTSUM_JSONFILE=${GOTESTSUM_JSONFILE-$SAG_SESSIONS/gotestsum.go.json}
type -P go >/dev/null || command -p rm -f "$folder/bin/go"`)
	l.Files["bin/go"], l.Files["lib/events.pl"] = shim, copyEvents
}
