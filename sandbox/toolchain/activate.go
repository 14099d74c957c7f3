package toolchain

import (
	"context"
	_ "embed" // the script
	"fmt"
	"html"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

//go:embed activate.sh
var activateScript string

// A workspace's own prefixes.
const (
	npmPrefix   = sandbox.Home + "/.npm-global"
	condaPrefix = sandbox.Home + "/.sag/conda"
	// extraLibraries has links to those libraries of condaPrefix that the system lacks, so that
	// dlopen finds them and none shadows the system's.
	extraLibraries = sandbox.Home + "/.sag/lib"
)

// ownPython returns the workspace's writable twin of the Python in home.
func ownPython(home string) string { return sandbox.Home + "/.sag/" + path.Base(home) }

// writable are the folders where installers put programs.
var writable = []string{sandbox.Home + "/.local/bin", npmPrefix + "/bin", sandbox.Home + "/go/bin", sandbox.Home + "/.cargo/bin"}

// downloads are the folders of the home in which a toolchain's package managers keep downloads.
// They are links, because tox and its kin drop variables. Settings beside them stay private.
var downloads = map[string][]string{
	"java":   {".m2/repository", ".m2/wrapper", ".gradle/wrapper"},
	"python": {".cache/pip", ".cache/uv", ".cache/pdm", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts"},
	"node":   {".npm/_cacache", ".cache/yarn", ".yarn/berry/cache", ".cache/pnpm", ".cache/node/corepack"},
	"go":     {"go/pkg/mod", ".cache/go-build"},
	"rust":   {".cargo/registry", ".cargo/git"},
}

// An activation collects the calls of activate.sh and the variables for a list of installations.
type activation struct {
	calls [][]string
	env   map[string]string
}

func (a *activation) call(words ...string) { a.calls = append(a.calls, words) }

// Activate prepares the workspace's home as a CI runner's, and returns the environment for its
// steps, PATH included. Of several installations of one name the last is in front, and the others
// are registered beside it. It may be called again with another list.
func Activate(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation) (map[string]string, error) {
	return activate(ctx, ws, installed, false)
}

// Claim is Activate for a run, which has the dependency cache to itself. What the projects of other
// workspaces have built into that cache is taken out of it first.
func Claim(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation) (map[string]string, error) {
	return activate(ctx, ws, installed, true)
}

//go:embed outputs.sh
var ownOutputs string

func activate(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation, claim bool) (map[string]string, error) {
	a := activation{env: map[string]string{
		"CPATH": condaPrefix + "/include", "LIBRARY_PATH": condaPrefix + "/lib",
		"PKG_CONFIG_PATH": condaPrefix + "/lib/pkgconfig:" + condaPrefix + "/share/pkgconfig",
		"LD_RUN_PATH":     condaPrefix + "/lib", "LDFLAGS": "-Wl,-rpath," + condaPrefix + "/lib",
		"LD_LIBRARY_PATH": extraLibraries,
	}}
	a.call("settings")
	a.call("identify")
	if claim {
		a.call("claim", "{\n"+ownOutputs+"\n}")
	}
	var front []string
	byName := map[string][]ledger.Installation{} // the one in front first
	for _, in := range slices.Backward(installed) {
		name := in.Wanted.Name
		if byName[name] == nil {
			maps.Copy(a.env, in.Env)
			a.call(append([]string{"share"}, downloads[name]...)...)
		}
		if byName[name] == nil || name == "python" {
			front = append(front, in.Path...)
		}
		byName[name] = append(byName[name], in)
	}
	a.java(byName["java"])
	a.python(byName["python"])
	a.node(byName["node"])
	if byName["go"] != nil {
		a.call("expire_go_tests")
		a.env["GOPATH"] = sandbox.Home + "/go"
	}
	if byName["rust"] != nil {
		a.env["CARGO_HOME"] = sandbox.Home + "/.cargo"
	}
	a.call("report")

	out, err := sandbox.Output(ctx, ws, a.command())
	facts := strings.Split(string(out), "\n")
	if err == nil && len(facts) != 4 {
		err = fmt.Errorf("unexpected output %.100q", out)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the workspace's home: %w", err)
	}
	systemPath, machine, gcc := facts[0], facts[1], facts[2]
	a.env["PATH"] = strings.Join(slices.Concat(front, writable, []string{systemPath, condaPrefix + "/bin"}), ":")
	if byName["go"] != nil && gcc != "" { // conda-forge's Go has cgo off
		a.env["CGO_ENABLED"] = "1"
	}
	arch := "X64"
	if machine == "aarch64" {
		arch = "ARM64"
	}
	for _, jdk := range slices.Backward(byName["java"]) {
		a.env["JAVA_HOME_"+javaMajor(jdk)+"_"+arch] = jdk.Home
	}
	return a.env, nil
}

// command passes every word of the calls as an argument, so that none is read as shell.
func (a *activation) command() sandbox.Command {
	script, arguments := activateScript, []string{sandbox.Etc, sandbox.Dependencies}
	for _, words := range a.calls {
		script += fmt.Sprintf("\"${@:%d:%d}\"\n", len(arguments)+1, len(words))
		arguments = append(arguments, words...)
	}
	cmd := bash(script, arguments...)
	cmd.Linger = true // claim_gradle's holder
	return cmd
}

func javaMajor(jdk ledger.Installation) string {
	return strconv.Itoa(append(components(release("java", jdk.Version)), 0)[0])
}

func (a *activation) java(jdks []ledger.Installation) {
	if jdks == nil {
		return
	}
	const entry = "  <toolchain>\n    <type>jdk</type>\n    <provides><version>%s</version></provides>\n" +
		"    <configuration><jdkHome>%s</jdkHome></configuration>\n  </toolchain>\n"
	var entries string
	var homes []string
	for _, jdk := range jdks {
		homes = append(homes, jdk.Home)
		entries += fmt.Sprintf(entry, javaMajor(jdk), html.EscapeString(jdk.Home))
		if strings.HasPrefix(jdk.Version, "1.") {
			entries += fmt.Sprintf(entry, "1."+javaMajor(jdk), html.EscapeString(jdk.Home))
		}
	}
	a.call("put", ".m2/toolchains.xml", "<toolchains>\n"+entries+"</toolchains>\n")
	const key = "org.gradle.java.installations."
	a.call("put_line", ".gradle/gradle.properties", key, key+"paths="+strings.Join(homes, ",")+"\n"+key+"auto-download=false")
	a.call("claim_gradle")
}

func (a *activation) python(pythons []ledger.Installation) {
	if pythons == nil {
		return
	}
	for _, python := range pythons {
		a.call("own_python", python.Home, ownPython(python.Home))
	}
	own := ownPython(pythons[0].Home)
	maps.Copy(a.env, map[string]string{
		"pythonLocation": own, "Python_ROOT_DIR": own, "Python3_ROOT_DIR": own, "PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"UV_PYTHON_DOWNLOADS": "never", "UV_PYTHON_PREFERENCE": "only-system", "UV_LINK_MODE": "copy",
		// These would otherwise take the Python that they themselves run on.
		"PIPX_DEFAULT_PYTHON": own + "/bin/python", "HATCH_PYTHON": own + "/bin/python",
		"PIPENV_DEFAULT_PYTHON_VERSION": own + "/bin/python", "POETRY_VIRTUALENVS_PREFER_ACTIVE_PYTHON": "true",
	})
}

func (a *activation) node(nodes []ledger.Installation) {
	if nodes == nil {
		return
	}
	// Left alone, pnpm keeps its store beside the project, on the same file system.
	const store = sandbox.Dependencies + "/pnpm-store"
	a.call("put_line", ".config/pnpm/rc", "store-dir=", "store-dir="+store)
	a.call("own_corepack", nodes[0].Home, npmPrefix)
	maps.Copy(a.env, map[string]string{"NPM_CONFIG_PREFIX": npmPrefix, "PNPM_HOME": npmPrefix + "/bin", "pnpm_config_store_dir": store})
}
