// Package task describes Task, which starts other ecosystems' commands from a Taskfile.
package task

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/yamlfile"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Task. It has no projects of its own.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "task" }

// Language implements [tooling.Sibling]: it is that of the commands in a task.
func (Ecosystem) Language() string { return "" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return nil }

// Plan implements [tooling.Ecosystem].
func (Ecosystem) Plan(tooling.Project) ledger.Plan { return ledger.Plan{} }

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{{
		Name: "task-missing-program", Signatures: []string{`"([\w.+-]+)": executable file not found in \$PATH`},
		Cause: "The program $1 is not installed", Next: "Name the package that provides $1 in .hangar/environment.yaml.",
		Repair: func(in tooling.Incident) *ledger.Repair { return in.Provide(in.Detail) },
	}}
}

var toolchain = tooling.Tool("task", "go-task", "task")

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	tool, _ := toolchain.Pinned(p)
	return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, program == "task"
}

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			// It skips a task whose checksum it has kept.
			Name: "task", Configuration: `[Tt]askfile(?:\.\w+)?\.ya?ml|\.taskrc\.ya?ml|\.task/.+`, Variables: `TASK_`, Generic: true, Inspect: inspect,
			Calls: []tooling.Rule{{
				Program: `task`, Query: tooling.Word(`--version|--help|-h|-l|-a|--list\S*|-n|--dry|--summary|--status`), Skips: `^(?: -\S+)*(?: ` + tooling.Chores + `)+ $`,
				Tests: ` (?:\S+:)?(?:unit-?)?tests?(?:[:_-]\S+)? `, Maybe: tooling.Always, Builds: ` (?:\S+:)?build `,
			}},
		}},
		Commands: []tooling.CommandRule{{Purpose: tooling.Provides, Starts: `go install \S*/go-task/task/\S+|snap install task`, Line: `^(?:curl|wget) .*taskfile\.dev/install`}},
		Actions:  []tooling.Action{{Names: "arduino/setup-task go-task/setup-task", Tool: "task"}},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: "Taskfile.yml", Shows: `(?m)^  (build):`, Command: "task $1", Own: true},
			{Purpose: tooling.Lints, File: "Taskfile.yml", Shows: `(?m)^  (lint):`, Command: "task $1", Own: true},
		},
		Apps: tooling.Apps{Commands: `task (?:run|serve|dev|start)`},
	}
}

func inspect(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	names := call.Operands("-d --dir -t --taskfile -o --output -C --concurrency")
	if names == nil {
		names = []string{"default"}
	}
	w := walk{Command: c, seen: map[string]bool{}}
	if at := slices.Index(call.Argv, "--"); at >= 0 {
		w.arguments = strings.Join(call.Argv[at+1:], " ")
	}
	w.top = open(c.Project, c.Path(cmp.Or(call.Option("-t", "--taskfile"), call.Option("-d", "--dir"))))
	for _, name := range names {
		w.task(w.top, name)
	}
	w.within.Programs = lists.AppendNew(w.within.Programs, d.Programs...)
	return d.ForTask(call, names, w.within)
}

// A taskfile has its path, and the folder in which its tasks run.
type taskfile struct {
	Vars, Includes, Tasks map[string]any
	file, dir             string
}

// open reads a file, or a folder's. It returns what it can: Task itself reports a broken one.
func open(p tooling.Project, place string) (t taskfile) {
	p = p.In(".")
	if t.file = place; p.Read(place) == "" {
		t.file = path.Join(place, p.In(place).First("Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml", "Taskfile.dist.yml", "Taskfile.dist.yaml"))
	}
	if document, err := yamlfile.Read(strings.NewReader(p.Read(t.file)), 1<<20); err == nil {
		_ = document.Decode(&t)
	}
	t.dir = path.Dir(t.file)
	return t
}

// maxTasks bounds a walk through files that include each other.
const maxTasks = 200

// A walk gathers what tasks do.
type walk struct {
	tooling.Command
	top       taskfile
	arguments string
	seen      map[string]bool
	within    tooling.CommandInfo
}

func text(value any) string { s, _ := value.(string); return s }

func list(value any) []any { items, _ := value.([]any); return items }

// table returns a value that may be written in short, as only the value of its key.
func table(value any, key string) map[string]any {
	if whole, ok := value.(map[string]any); ok {
		return whole
	}
	return map[string]any{key: value}
}

func (w *walk) task(t taskfile, name string) {
	if fromTop, ok := strings.CutPrefix(name, ":"); ok {
		t, name = w.top, fromTop
	}
	if w.seen[t.file+" "+name] || len(w.seen) > maxTasks {
		return
	}
	w.seen[t.file+" "+name] = true
	if t.Tasks[name] == nil {
		space, rest, _ := strings.Cut(name, ":")
		include := table(t.Includes[space], "taskfile")
		if text(include["taskfile"]) == "" {
			w.within.Add(tooling.CommandInfo{Purpose: tooling.Unclear})
			return
		}
		other := open(w.Project, path.Join(path.Dir(t.file), text(include["taskfile"])))
		other.dir = path.Join(t.dir, text(include["dir"]))
		w.task(other, cmp.Or(rest, "default"))
		return
	}
	own := table(t.Tasks[name], "cmds")
	for _, needed := range list(own["deps"]) {
		w.task(t, text(table(needed, "task")["task"]))
	}
	for _, command := range append(list(own["cmds"]), own["cmd"], text(own["cmds"])) {
		if other := text(table(command, "cmd")["task"]); other != "" {
			w.task(t, other)
		} else if script := text(table(command, "cmd")["cmd"]); script != "" {
			w.within.Add(w.Within(path.Join(t.dir, w.expand(text(own["dir"]), t, own)), w.expand(script, t, own)))
		}
	}
}

const reference tooling.Pattern = `\{\{.*?\}\}`

// expand fills in a template's plain variables, and leaves out the rest of it.
func (w *walk) expand(template string, t taskfile, own map[string]any) string {
	room := tooling.MaxLine
	return reference.Regexp().ReplaceAllStringFunc(template, func(found string) string {
		name := strings.Trim(found, "{}.- ")
		value := cmp.Or(text(table(own["vars"], "")[name]), text(t.Vars[name]), text(w.top.Vars[name]), map[string]string{"CLI_ARGS": w.arguments}[name])
		if room -= len(value); room < 0 {
			return ""
		}
		return reference.Regexp().ReplaceAllString(value, "")
	})
}
