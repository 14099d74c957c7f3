package recipe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/micromamba"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

// toolsFolder is where an image has its toolchains. They are the user's, so that pip and npm can install into them.
const toolsFolder = sandbox.Home + "/tools"

// A dockerfile is built line by line. Whatever came from a repository goes through its methods, and stays text.
type dockerfile struct{ bytes.Buffer }

func (d *dockerfile) line(format string, args ...any) { fmt.Fprintf(d, format+"\n", args...) }

// section begins a paragraph with a comment.
func (d *dockerfile) section(format string, args ...any) {
	if d.Len() > 0 {
		d.line("")
	}
	d.comment(format, args...)
}

func (d *dockerfile) comment(format string, args ...any) {
	d.line("# %s", text.Clip(text.Line(fmt.Sprintf(format, args...)), 200))
}

// script writes a RUN or CMD, as shell lines where that is safe and else as a JSON list.
func (d *dockerfile) script(instruction, script string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	var statements []string
	for i := 0; err == nil && i < len(file.Stmts); i++ {
		var statement strings.Builder
		if err = syntax.NewPrinter(syntax.SingleLine(true)).Print(&statement, file.Stmts[i]); file.Stmts[i].Background {
			err = errors.New("no semicolon may follow")
		}
		statements = append(statements, statement.String())
	}
	plain := strings.Join(statements, "")
	if err != nil || plain == "" || strings.ContainsAny(plain, "\n\r") || strings.Contains(plain, "<<") || strings.HasSuffix(plain, `\`) || strings.ContainsAny(plain[:1], "[-") {
		d.line("%s %s", instruction, list("bash", "-ec", script))
		return
	}
	d.line("%s %s", instruction, strings.Join(statements, "; \\\n    "))
}

func list(words ...string) string {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(words)
	return strings.TrimSpace(encoded.String())
}

// env writes an ENV for the variables that one can hold, and returns the others.
func (d *dockerfile) env(env map[string]string) (rest map[string]string) {
	var pairs []string
	rest = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch value := env[name]; {
		case !variableName.MatchString(name) || strings.ContainsAny(value, "\n\r"):
			rest[name] = value
		case value != "" && !strings.ContainsAny(value, " \t\"'\\$#<"):
			pairs = append(pairs, name+"="+value)
		default:
			pairs = append(pairs, name+`="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`).Replace(value)+`"`)
		}
	}
	if len(pairs) > 0 {
		d.line("ENV %s", strings.Join(pairs, " \\\n    "))
	}
	return rest
}

// dockerfile returns the recipe as a Dockerfile for the repository's root. Building it runs the steps
// before the tests, and running it the rest. An empty base is ubuntu:24.04. A standalone one checks the
// run's commit out, and holds what the tests download.
func (r *Recipe) dockerfile(base string, standalone bool) ([]byte, error) {
	stages, err := r.stages(false)
	if err != nil {
		return nil, err
	}
	var d dockerfile
	d.section("Builds and tests %s. Exported by SAG from a run%s.", r.Repository.Title(), r.provenance())
	if image := strings.ToLower(r.Repository.Name); standalone {
		d.line("#   docker build -t %s . && docker run --rm --network none %[1]s", image)
	} else {
		d.line("#   docker build -t %s . && docker run --rm %[1]s", image)
	}
	for _, service := range r.needs.Services {
		d.comment("The tests need the service %s (%s) on localhost; `sag export --format devcontainer` wires it up.", service.Name, service.Image)
	}
	rest, err := r.toolchains(&d, base)
	if err != nil {
		return nil, err
	}
	if pinned := r.pins(&d); standalone {
		if err := r.checkout(&d); err != nil {
			return nil, err
		}
	} else {
		if !pinned {
			r.prefetch(&d)
		}
		if err := r.sources(&d); err != nil {
			return nil, err
		}
	}
	first := slices.IndexFunc(stages, func(s stage) bool { return s.tests })
	if first < 0 {
		first = len(stages)
	}
	for _, s := range stages[:first] {
		d.section("%s", s.comment)
		d.script("RUN", exports(rest)+s.script)
	}
	if tests := stages[first:]; len(tests) > 0 {
		script := exports(rest) + r.terminalScript()
		if standalone {
			r.testDependencies(&d, script, tests)
		}
		for _, s := range tests {
			script += s.among(len(tests)) + "\n"
		}
		d.section("The tests, from %s", tests[0].step.Source)
		d.script("CMD", script)
	}
	return d.Bytes(), nil
}

func (r *Recipe) provenance() string {
	words := " that ended in " + string(r.Verdict)
	if r.Repository.Commit != "" {
		words = fmt.Sprintf(" at %.12s%s", r.Repository.Commit, words)
	}
	return words
}

// terminalScript starts the terminals in the background, and waits for each.
func (r *Recipe) terminalScript() string {
	var script string
	for _, t := range r.needs.Terminals {
		if t.Manual {
			continue
		}
		script += fmt.Sprintf("(cd %s && setsid -f bash -c %s >/tmp/%s.log 2>&1)\n", shell.Quote(cmp.Or(t.Cwd, ".")), shell.Quote(t.Command), t.Name)
		var ready []string
		if t.Port != 0 {
			ready = append(ready, fmt.Sprintf("(: </dev/tcp/localhost/%d)", t.Port))
		}
		if t.Ready != "" {
			ready = append(ready, "bash -c "+shell.Quote(t.Ready))
		}
		if len(ready) > 0 {
			wait := fmt.Sprintf("cd %s; until %s; do sleep 0.2; done 2>/dev/null", shell.Quote(cmp.Or(t.Cwd, ".")), strings.Join(ready, " && "))
			script += "timeout 120 bash -c " + shell.Quote(strings.TrimPrefix(wait, "cd .; ")) + "\n"
		}
	}
	return script
}

func prefix(set *tooling.Set, got ledger.Installation) string {
	return toolsFolder + "/" + got.Wanted.Name + "-" + release(set, got)
}

// describe returns how a toolchain is installed outside SAG.
func (r *Recipe) describe(got ledger.Installation) (toolchain.Description, error) {
	d, ok := toolchain.Catalog{Ecosystems: r.set()}.Describe(got, prefix(r.set(), got))
	if !ok {
		return d, fmt.Errorf("the run's %s is no toolchain that this program installs, so it cannot be exported", got.Wanted)
	}
	if t, _ := r.set().Toolchain(got.Wanted.Name); t.Export != nil {
		commands, env := t.Export(got.Version, path.Dir(d.Path[0]))
		d.Commands = append(d.Commands, commands...)
		maps.Copy(d.Env, env)
	}
	return d, nil
}

// toolchains writes an image with the recipe's packages, toolchains and variables. It returns the
// variables that an image cannot hold.
func (r *Recipe) toolchains(d *dockerfile, base string) (map[string]string, error) {
	d.line("ARG BASE_IMAGE=%s", text.Line(cmp.Or(base, "ubuntu:24.04")))
	version, _, _ := strings.Cut(micromamba.Version, "-")
	d.line("FROM mambaorg/micromamba:%s AS micromamba", version)
	d.line("FROM $BASE_IMAGE AS toolchains")
	d.line(`SHELL ["/bin/bash", "-ec"]`)
	// Editors give a devcontainer's user the host's ID, unless another user has that, as Ubuntu's own has 1000.
	d.section("System packages, and an unprivileged user in place of the base image's own")
	d.line("RUN apt-get update; \\\n    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \\\n      %s; \\\n"+
		"    rm -rf /var/lib/apt/lists/*; \\\n    if user=$(id -nu 1000 2>/dev/null); then userdel --remove \"$user\"; fi; \\\n"+
		"    useradd --create-home --uid 1000 --shell /bin/bash sag; \\\n    install -d -o sag -g sag %s",
		strings.Join(append([]string{"build-essential ca-certificates curl git less pkg-config python3 python3-setuptools unzip"}, r.packages("apt")...), " "), phases.CheckoutPath(r.Repository))
	d.line("COPY --from=micromamba /bin/micromamba /usr/local/bin/\nUSER sag")

	env := map[string]string{"CI": "true", "LANG": "C.UTF-8", "SSL_CERT_FILE": tooling.SystemCertificates}
	var commands, folders []string
	for _, got := range r.Installed {
		description, err := r.describe(got)
		if err != nil {
			return nil, err
		}
		commands, folders = append(commands, description.Commands...), append(description.Path, folders...)
		maps.Copy(env, description.Env)
		if t, _ := r.set().Toolchain(got.Wanted.Name); t.Bin != "" {
			folders = append(folders, sandbox.Home+"/"+t.Bin)
		}
	}
	folders = append(folders, sandbox.Home+"/.local/bin")
	if conda := r.packages("conda"); len(conda) > 0 {
		prefix := toolsFolder + "/packages"
		commands = append(commands, "micromamba create -y -p "+prefix+" -c conda-forge "+strings.Join(conda, " "))
		folders = append(folders, prefix+"/bin")
		maps.Copy(env, map[string]string{"CPATH": prefix + "/include", "LIBRARY_PATH": prefix + "/lib", "LD_RUN_PATH": prefix + "/lib"})
	}
	d.section("Toolchains, at the versions that the run saw. They trust the certificates of the base image.")
	maps.Copy(env, r.needs.OwnEnv())
	rest := d.env(env)
	d.line("ENV PATH=%s:$PATH", strings.Join(folders, ":"))
	d.line("RUN %s", strings.Join(append(commands, "micromamba clean -ay"), "; \\\n    "))
	d.line("WORKDIR %s", phases.CheckoutPath(r.Repository))
	return rest, nil
}
