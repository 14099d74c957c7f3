package planner

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/devcontainer"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/prepare"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const (
	procfileLine tooling.Pattern = `^([A-Za-z0-9][\w-]*)\s*:\s*(\S.*)`
	// procfilePort gives a process the variable that a Procfile's platform promises it, with Foreman's value.
	procfilePort = "export PORT=${PORT:-5000}; "
	maxWorkers   = 8
)

// readProcfile returns the process "web", or a Procfile's only one. "release" prepares the application, and the others are its workers.
func readProcfile(p tooling.Project, app *App) (starts []AppCommand) {
	name := p.First("Procfile.dev", "Procfile")
	var last AppCommand
	for i, line := range strings.Split(p.Read(name), "\n") {
		found := procfileLine.Regexp().FindStringSubmatch(strings.TrimSpace(line))
		if found == nil {
			continue
		}
		command := AppCommand{found[2], fmt.Sprintf("%s:%d", p.Path(name), i+1)}
		switch script := tooling.Wrap(p, p.Set.Apps.Wrappers, command.Script); {
		case found[1] == "web":
			starts = []AppCommand{{procfilePort + command.Script, command.Source}}
		case found[1] == "release":
			app.Prepare = []AppCommand{{script, command.Source}}
		case len(app.Workers) < maxWorkers:
			app.Workers, last = append(app.Workers, ledger.Terminal{Name: app.Name + "-" + found[1], Command: script, Cwd: p.Dir, Restart: "never"}), command
		}
	}
	if starts == nil && len(app.Workers) == 1 {
		starts, app.Workers = []AppCommand{{procfilePort + last.Script, last.Source}}, nil
	}
	return starts
}

const (
	readmeName   tooling.Pattern = `(?i)^(?:readme|contributing|development)(?:\.(?:md|rst|txt|adoc|markdown))?$`
	prompt       tooling.Pattern = `^(?:\(\S+\) *)?[$>%] +`
	inlineCode   tooling.Pattern = "`([^`]+)`"
	localAddress tooling.Pattern = `\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0):\d{2,5}((?:/[\w.-]*\w)*/?)`
	// changeFolder matches "cd FOLDER", alone or before another command.
	changeFolder tooling.Pattern = `^cd +([\w./-]+) *(?:(?:&&|;) *|$)`
	exportLine   tooling.Pattern = `^export \w+=\S+$`
	// afterCommand matches a comment, and what sends a command to the background.
	afterCommand tooling.Pattern = `(?:\s+&)?(?:\s+#.*)?$`
	placeholder  tooling.Pattern = `<\w[^>]*>|\.\.\.|\[\w[^\]]*\]`
	// maxDocumented is how many commands of the READMEs are tried, and maxPaths how many of their addresses.
	maxDocumented, maxPaths = 2, 3
)

// readmeStarts returns the commands that the READMEs of a folder and of the top show for that folder,
// and the paths of the local addresses in them. local says whether there is such an address.
func (r *repository) readmeStarts(dir string) (starts []AppCommand, paths []string, local bool) {
	for _, home := range lists.AppendNew([]string{dir}, ".") {
		entries, _ := fs.ReadDir(r.top.FS, home)
		// The README sorts last, and counts first.
		for _, entry := range slices.Backward(entries) {
			if !readmeName.Match(entry.Name()) {
				continue
			}
			text := r.top.In(home).Read(entry.Name())
			for _, found := range localAddress.Regexp().FindAllStringSubmatch(text, 100) {
				if local = true; len(found[1]) > 1 && len(paths) < maxPaths {
					paths = lists.AppendNew(paths, found[1])
				}
			}
			r.eachCommand(home, text, func(cwd, exports, line string, number int) {
				if cwd == dir && len(starts) < maxDocumented && r.startsApp(line) && !placeholder.Match(line) &&
					!slices.ContainsFunc(starts, func(known AppCommand) bool { return known.Script == exports+line }) {
					starts = append(starts, AppCommand{exports + line, fmt.Sprintf("%s:%d", path.Join(home, entry.Name()), number)})
				}
			})
		}
	}
	return starts, paths, local
}

// eachCommand visits the lines of a document's code, with the folder and the exports that earlier lines of their block gave.
func (r *repository) eachCommand(home, text string, visit func(cwd, exports, line string, number int)) {
	cwd, exports, begun, fenced := home, "", "", false
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimSpace(raw)
		fence := strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~")
		if fenced = fenced != fence; len(raw) > tooling.MaxLine || line == "" {
			continue
		}
		if fence || !fenced && !prompt.Match(line) && !strings.HasPrefix(raw, "  ") && raw[0] != '\t' {
			cwd, exports, begun = home, "", ""
		}
		if !fenced {
			for _, span := range inlineCode.Regexp().FindAllStringSubmatch(line, -1) {
				visit(home, "", span[1], i+1)
			}
		}
		if fence || !fenced && !prompt.Match(line) && line == strings.TrimRight(raw, " ") {
			continue
		}
		line, begun = begun+prompt.Regexp().ReplaceAllString(line, ""), ""
		if rest, continued := strings.CutSuffix(line, `\`); continued && len(line) < tooling.MaxLine {
			begun = rest
			continue
		}
		line = afterCommand.Regexp().ReplaceAllString(line, "")
		if found := changeFolder.Regexp().FindStringSubmatch(line); found != nil {
			// A folder that is not there is the clone's own.
			if line = line[len(found[0]):]; r.top.In(cwd).Has(found[1]) {
				cwd = path.Join(cwd, found[1])
			} else if r.top.In(home).Has(path.Base(found[1])) && !strings.HasSuffix(found[1], r.checkout.Repository.Name) {
				cwd = path.Join(home, path.Base(found[1]))
			}
		}
		if exportLine.Match(line) && !placeholder.Match(line) && len(exports) < tooling.MaxLine {
			exports += line + "; "
		}
		visit(cwd, exports, line, i+1)
	}
}

// devcontainerStarts returns the commands by which a folder's devcontainer starts a server.
func (r *repository) devcontainerStarts(dir string) (starts []AppCommand) {
	container, _ := devcontainer.Read(r.top.In(dir)) // The plan says what is wrong with it.
	if container == nil {
		return nil
	}
	for _, line := range slices.Concat(container.Start, container.Setup) {
		line = inBackground.Regexp().ReplaceAllString(line, "$1")
		if slices.ContainsFunc(r.commands.Statements(line, dir, nil), func(s classify.Statement) bool { return r.startsApp(s.Line) }) {
			starts = append(starts, AppCommand{line, container.File + ":1"})
		}
	}
	return starts
}

// inBackground matches a command with what keeps it from blocking an editor's start. Its group is the command.
const inBackground tooling.Pattern = `^(?:nohup +)?(.*?)(?: +&?>>? *\S+(?: +2>&1)?)? *& *$`

// preparations returns what makes an application's settings, clients, tables and static files, unless a step of the plan does.
// A template whose settings the plan gives as variables is spare: its other values, such as a port, may not fit the plan's services.
func preparations(p tooling.Project, plan ledger.Plan) (all, spare []AppCommand) {
	variables := AppVariables(plan)
	maps.Copy(variables, plan.Env)
	given := func(line string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		return variables[strings.TrimSpace(name)] != ""
	}
	for _, c := range prepare.Commands(p, plan) {
		needless := c.Kind == prepare.Translations || c.Kind == prepare.StaticFiles && !p.Mentions(`STATIC_ROOT`, p.Glob("*/settings*.py", "*/settings/*.py")...)
		if needless || slices.ContainsFunc(plan.Steps, func(s ledger.Step) bool {
			return s.Role != ledger.RoleTest && s.Cwd == p.Dir && strings.Contains(s.Command, c.Line)
		}) {
			continue
		}
		command := AppCommand{tooling.Wrap(p, p.Set.Apps.Wrappers, c.Line), c.Source}
		if c.Kind == prepare.Settings && len(plan.Services) > 0 && slices.ContainsFunc(strings.Split(p.Read(c.Template), "\n"), given) {
			spare = append(spare, command)
		} else {
			all = append(all, command)
		}
	}
	return all, spare
}
