package node

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

const (
	inWorkspaces   tooling.Pattern = ` (?:-r|--recursive|--filter|-F|-ws|-{0,2}workspaces?)\b`
	severalScripts tooling.Pattern = `(?:^| )(?:run-[sp]|npm-run-all2?|concurrently|turbo|lerna|nx)(?: |$)`
)

func packageScripts(p tooling.Project) map[string]string {
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(p.Read("package.json")), &manifest) // npm itself reports a broken one
	return manifest.Scripts
}

// InspectScript looks into the script of package.json that a package manager's call runs, with its hooks.
func InspectScript(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	p := c.In(c.Path(call.Option("--prefix", "--cwd", "--dir", "-C")))
	names := slices.DeleteFunc(call.Operands("-C --prefix --dir --cwd --filter -F --workspace"), func(word string) bool { return word == "run" || word == "run-script" })
	var within tooling.CommandInfo
	// In workspaces, the script is each package's own.
	if len(names) > 0 && !inWorkspaces.Match(strings.Join(call.Argv, " ")) {
		name, all := names[0], packageScripts(p)
		if name == "t" || name == "it" || name == "cit" {
			name = "test"
		}
		script := all[name]
		if at := slices.Index(call.Argv, "--"); at >= 0 && script != "" {
			script += " " + strings.TrimSpace(shell.Line(call.Argv[at+1:]...))
		}
		names, within = []string{name}, c.Within(p.Dir, all["pre"+name], script, all["post"+name])
	}
	within.Programs = lists.AppendNew(within.Programs, d.Programs...)
	return d.ForTask(call, names, within)
}

// skipUploadingHook has a call of npm run a script without its hooks, if only the one after it uploads.
func skipUploadingHook(e *tooling.Edit) {
	name := tooling.Pattern(`^npm (?:run(?:-script)? )?([\w:-]+)$`).Find(e.Line)
	all := packageScripts(e.Project)
	if !e.Uploads || e.Purpose != tooling.Tests || all[name] == "" || e.Within(e.Dir, all["pre"+name], all[name]).Uploads {
		return
	}
	// The option also switches off the hook before the script, and those of scripts that it calls.
	if hook := e.Within(e.Dir, all["post"+name]); hook.Purpose != tooling.Publishes || all["pre"+name] != "" || strings.Contains(all[name], "npm") {
		return
	}
	e.Words, e.Uploads = append(e.Words, "--ignore-scripts"), false
	e.Changes = append(e.Changes, "runs without the script post"+name+", which uploads")
}

// inspectSeveral looks into the scripts that a program such as run-s is given.
func inspectSeveral(c tooling.Command) (tooling.CommandInfo, bool) {
	d, words := tooling.CommandInfo{Purpose: tooling.Unclear}, strings.Fields(c.Line)
	if !severalScripts.Match(c.Line) {
		return d, false
	}
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(packageScripts(c.Project))) {
		if slices.ContainsFunc(words[1:], func(word string) bool {
			fits, _ := path.Match(strings.TrimPrefix(word, "npm:"), name)
			return fits
		}) {
			calls = append(calls, "npm run "+name)
		}
	}
	if d.Add(c.Within(c.Dir, calls...)); d.Purpose != tooling.Tests && slices.Contains(words, "test") {
		d.Purpose, d.Guessed = tooling.Tests, true
	}
	return d, true
}
