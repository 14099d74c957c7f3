package toolchain

import (
	"context"
	_ "embed" // the script
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

//go:embed activate.sh
var activateScript string

// A workspace's own prefixes.
const (
	condaPrefix = sandbox.Home + "/.sag/conda"
	// extraLibraries has links to those libraries of condaPrefix that the system lacks, so that
	// dlopen finds them and none shadows the system's.
	extraLibraries = sandbox.Home + "/.sag/lib"
)

// Activate prepares the workspace's home as a CI runner's, and returns the environment for its
// steps, PATH included. Of several installations of one name the last is in use, and the others
// are registered beside it. It may be called again with another list.
func (c Catalog) Activate(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation) (map[string]string, error) {
	return c.activate(ctx, ws, installed, "")
}

// Claim is Activate for a run, which has the dependency cache to itself. What the projects of other
// workspaces have built into that cache is taken out of it first.
func (c Catalog) Claim(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation) (map[string]string, error) {
	call := []string{"claim"}
	for _, t := range c.set().Toolchains {
		if t.OwnOutputs != "" {
			call = lists.AppendNew(call, strings.TrimSpace(shell.Line(append([]string{"has_any"}, t.Caches...)...))+" || continue\n"+t.OwnOutputs)
		}
	}
	return c.activate(ctx, ws, installed, shell.Line(call...))
}

func (c Catalog) activate(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation, claim string) (map[string]string, error) {
	env := map[string]string{
		"CPATH": condaPrefix + "/include", "LIBRARY_PATH": condaPrefix + "/lib",
		"PKG_CONFIG_PATH": condaPrefix + "/lib/pkgconfig:" + condaPrefix + "/share/pkgconfig",
		"LD_RUN_PATH":     condaPrefix + "/lib", "LDFLAGS": "-Wl,-rpath," + condaPrefix + "/lib",
		"LD_LIBRARY_PATH": extraLibraries,
	}
	script := activateScript + "settings\nidentify\n" + claim
	var folders []string
	byName := map[string][]ledger.Installation{} // the one in use first
	for _, in := range slices.Backward(installed) {
		t, _ := c.set().Toolchain(in.Wanted.Name)
		if byName[t.Name] == nil {
			maps.Copy(env, in.Env)
			// Caches are links, because tox and its kin drop variables. Settings beside them stay private.
			script += shell.Line(append([]string{"share"}, t.Caches...)...)
		}
		if byName[t.Name] == nil || t.AllOnPath {
			folders = append(folders, in.Path...)
		}
		byName[t.Name] = append(byName[t.Name], in)
	}
	folders = append(folders, sandbox.Home+"/.local/bin")
	for _, t := range c.set().Toolchains {
		if t.Bin != "" {
			folders = append(folders, path.Join(sandbox.Home, t.Bin))
		}
		if byName[t.Name] != nil && t.Activate != nil {
			variables, own := t.Activate(byName[t.Name])
			maps.Copy(env, variables)
			script += "(\n:\n" + own + "\n)\n"
		}
		delete(byName, t.Name)
	}
	cmd := bash(strings.ReplaceAll(script, "\r", "")+`echo "PATH=$PATH"`, sandbox.Etc, sandbox.Dependencies)
	cmd.Linger = true // a script may leave a process that holds a lock
	out, err := sandbox.Output(ctx, ws, cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot prepare the workspace's home: %w", err)
	}
	for line := range strings.Lines(string(out)) {
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "="); ok {
			env[name] = value
		}
	}
	env["PATH"] = strings.Join(append(folders, env["PATH"], condaPrefix+"/bin"), ":")
	return env, nil
}
