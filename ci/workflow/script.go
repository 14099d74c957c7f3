package workflow

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/shell"
)

var (
	bourne  = regexp.MustCompile(`^(?:\S*/)?(?:ba|da|z)?sh\b`)
	errexit = regexp.MustCompile(` -[a-z]*e|errexit`)
	// setOutput is the workflow command that GITHUB_OUTPUT replaced.
	setOutput = regexp.MustCompile(`(?m)^([ \t]*echo ["']?)::set-output name=([\w-]+)::(.*)$`)
)

// script turns the text of a step into a bash script with literal variables.
func (w *stepper) script(step *Step, text, interpreter, cwd string, own, visible map[string]string) {
	if strings.Contains(text, "::set-output") {
		text = setOutput.ReplaceAllString(text, `$1$2=$3 >> "$$GITHUB_OUTPUT"`)
	}
	step.Cwd, step.Pipefail = w.relative(cwd), interpreter == "bash" || strings.Contains(interpreter, "pipefail")
	switch program, _, _ := strings.Cut(interpreter, " "); {
	case strings.HasPrefix(program, "python"), program == "node":
		step.Unknown = holes(text)
		step.Run = program + " - <<'SAG_SCRIPT'\n" + plain(text) + "\nSAG_SCRIPT"
	case interpreter != "" && !bourne.MatchString(interpreter):
		step.Shell = program
		fallthrough
	default:
		step.Run = w.fromWorkspace(step, strings.TrimSpace(fillHoles(step, text)))
		// GitHub adds -e only to a shell's bare name.
		if step.Shell == "" && strings.Contains(interpreter, "{0}") && !errexit.MatchString(interpreter) && strings.ContainsAny(step.Run, ";\n") {
			step.Run = "set +e\n" + step.Run
		}
	}
	step.Env, step.Scope = map[string]string{}, map[string]string{"GITHUB_WORKSPACE": w.workspace}
	for name, text := range visible {
		if !vague(text) {
			step.Scope[name] = text
		} else if strings.Contains(step.Run, name) && !strings.Contains(text, "\x00$") {
			step.Unknown = append(step.Unknown, holes(text)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if text := own[name]; strings.Contains(text, "\x00$") && syntax.ValidName(name) {
			step.Run = fillHoles(step, "export "+name+"='"+strings.ReplaceAll(text, "'", `'\''`)+"'") + "\n" + step.Run
		} else if !vague(text) {
			step.Env[name] = text
		}
	}
	slices.Sort(step.Unknown)
	step.Unknown = slices.Compact(step.Unknown)
}

var (
	leadingCd   = regexp.MustCompile(`^(?:cd|pushd) +"?([\w./-]+)"? *(?:\n|&&|;)\s*`)
	inWorkspace = regexp.MustCompile(`\$(?:GITHUB_WORKSPACE|\{GITHUB_WORKSPACE\})`)
)

// fromWorkspace fits a script to SAG's checkout, where the workflow has its own in a folder of GitHub's workspace.
func (w *stepper) fromWorkspace(step *Step, script string) string {
	checkout := path.Clean(w.checkout)
	if checkout == "." {
		return script
	}
	script = inWorkspace.ReplaceAllLiteralString(script, w.workspace)
	if found := leadingCd.FindStringSubmatch(script); found != nil && step.Cwd == ".." && fs.ValidPath(w.relative(found[1])) && !strings.Contains(script, "popd") {
		step.Cwd, script = w.relative(found[1]), script[len(found[0]):]
	}
	own, err := regexp.Compile(regexp.QuoteMeta(path.Join(w.workspace, checkout)) + `([^\w.-]|$)`)
	if err != nil {
		return script
	}
	return own.ReplaceAllString(script, strings.ReplaceAll(w.workspace, "$", "$$")+"${1}")
}

// leaveCheckout has a step that runs beside the checkout, or in the temporary folder, go there itself.
// Where GitHub's checkout is in a folder, which SAG's is not, a step that may depend on that stays outside.
func (w *stepper) leaveCheckout(step *Step) {
	place := step.Cwd
	if !path.IsAbs(place) {
		place = path.Join(w.workspace, place)
	}
	writable := strings.HasPrefix(place+"/", path.Dir(w.workspace)+"/") || strings.HasPrefix(place+"/", "/tmp/")
	if checkout := path.Clean(w.checkout); !fs.ValidPath(step.Cwd) && writable && (checkout == "." || !strings.HasPrefix(step.Cwd, "../") && !strings.Contains(step.Run, checkout)) {
		step.Run, step.Cwd = "cd "+shell.Quote(step.Cwd)+"\n"+step.Run, "."
	}
}

func holes(text string) []string {
	var names []string
	for _, found := range hole.FindAllStringSubmatch(text, -1) {
		names = append(names, found[1])
	}
	return names
}

// fillHoles puts variables in the holes that have one, and notes the others. GitHub substitutes
// before the shell reads, so single quotes are opened for a variable.
func fillHoles(step *Step, text string) string {
	if !vague(text) {
		return text
	}
	var quoted [][2]uint
	if file := parse(strings.ReplaceAll(text, "\x00", "_")); file != nil {
		for node := range syntax.Preorder(file) {
			if single, ok := node.(*syntax.SglQuoted); ok {
				quoted = append(quoted, [2]uint{single.Pos().Offset(), single.End().Offset()})
			}
		}
	}
	var out strings.Builder
	done := 0
	for _, at := range hole.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[done:at[0]])
		done = at[1]
		for len(quoted) > 0 && quoted[0][1] <= uint(at[0]) {
			quoted = quoted[1:]
		}
		switch name, ok := strings.CutPrefix(text[at[2]:at[3]], "$"); {
		case !ok:
			step.Unknown = append(step.Unknown, name)
		case len(quoted) > 0 && quoted[0][0] < uint(at[0]):
			out.WriteString(`'"${` + name + `}"'`)
		default:
			out.WriteString("${" + name + "}")
		}
	}
	return out.String() + text[done:]
}

// parse returns nil for a script that bash would refuse.
func parse(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	return file
}

var assigned = regexp.MustCompile(`(?:echo|printf)\s+(?:-\w+\s+)?["']?([A-Za-z_][\w-]*)(?:=|<<)`)

// written returns the names that a step writes to one of the runner's files. A value is empty
// unless a plain echo, which always runs, is the only one to write it.
func written(step Step, variable string) map[string]string {
	if !strings.Contains(step.Run, variable) {
		return nil
	}
	values, writers := map[string]string{}, map[string]int{}
	for _, found := range assigned.FindAllStringSubmatch(step.Run, -1) {
		values[found[1]] = ""
		writers[found[1]]++
	}
	file := parse(step.Run)
	if file == nil || step.Assumed != "" {
		return values
	}
	for _, stmt := range file.Stmts {
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if !ok || len(call.Args) != 2 || call.Args[0].Lit() != "echo" || len(stmt.Redirs) != 1 {
			continue
		}
		target := stmt.Redirs[0].Word
		if !strings.Contains(step.Run[target.Pos().Offset():target.End().Offset()], variable) {
			continue
		}
		if strings.ContainsAny(step.Run[call.Pos().Offset():call.End().Offset()], "$`<~") {
			continue
		}
		if text, err := expand.Literal(&expand.Config{}, call.Args[1]); err == nil {
			if name, v, ok := strings.Cut(text, "="); ok && writers[name] == 1 {
				values[name] = v
			}
		}
	}
	return values
}
