package python

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger/tooling"
)

// inspectSessions says what a call of tox or nox does.
func inspectSessions(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	if named := tooling.PurposeOf(strings.Split(environments(c, call), ",")...); named != tooling.Unclear {
		return tooling.CommandInfo{Purpose: named}
	}
	if !call.Tests {
		d.Purpose = tooling.Installs
	} else if call.Runner == "tox" {
		var testless bool
		if testless, d.Uploads = tox(c, toxSelection(c, call)); testless {
			return tooling.CommandInfo{Purpose: tooling.Unclear, Uploads: d.Uploads}
		}
		for _, name := range toxSelection(c, call) {
			commands, _ := toxCommands(c.Project, name)
			d.TestCommands = lists.AppendNew(d.TestCommands, c.Within(c.Dir, posargs().ReplaceAllString(strings.Join(commands, "\n"), "$1")).TestCommands...)
		}
	}
	d.Runners, d.Programs = lists.AppendNew(d.Runners, mentionedRunner(c.Project, "tox.ini", "tox.toml", "noxfile.py", "pyproject.toml", "setup.cfg")...), nil
	return d
}

var selectors = []string{"TOXENV", "TOX_ENV", "NOXSESSION"}

// environments returns the environments or sessions that tox or nox is asked for, joined by commas.
func environments(c tooling.Command, call tooling.Call) string {
	var names []string
	choosing := false
	for _, arg := range call.Argv {
		if found := chooser().FindStringSubmatch(arg); found != nil {
			choosing, arg = true, found[1]
		} else if strings.HasPrefix(arg, "-") {
			choosing = false
		}
		if choosing && arg != "" {
			names = append(names, arg)
		}
	}
	if names == nil {
		return c.Env[selectors[0]] + c.Env[selectors[1]] + c.Env[selectors[2]]
	}
	return strings.Join(names, ",")
}

var posargs = lazy.Compile(`\{posargs:?([^{}]*)\}`)

var chooser = lazy.Compile(`^(?:-[efmst]|--sessions?|--tags)=?(.*)`)

var (
	toxReference = lazy.Compile(`\{\[([^\]]+)\](\w+)\}`)
	toxCondition = lazy.Compile(`^([\w.,!{}-]+): `)
	toxFactor    = lazy.Compile(`!?[\w.]+`)
	toxListed    = lazy.Compile(`#.*|(?:[\w.-]|\{[^}]*\})+`)
	toxPlainName = lazy.Compile(`^[\w-]+$`)
)

// toxSetting returns the text of a key in a section of tox's INI, and whether it is set there.
func toxSetting(ini, section, key string) (string, bool) {
	var value []string
	inside := false
	for line := range strings.Lines(ini) {
		name, first, _ := strings.Cut(line, "=")
		switch name = strings.TrimRight(name, " \t\n"); {
		case value != nil && !strings.ContainsAny(line[:1], " \t\n#;"):
			return strings.Join(value, ""), true
		case value != nil:
			value = append(value, line)
		case line[0] == '[':
			inside = name == "["+section+"]"
		case inside && name == key:
			value = []string{first}
		}
	}
	return strings.Join(value, ""), value != nil
}

// toxINI returns the files that may hold tox's INI; pyproject.toml does so as legacy_tox_ini.
func toxINI(p tooling.Project) string {
	return p.Read("tox.ini") + "\n" + p.Read("setup.cfg") + "\n" + p.Read("pyproject.toml")
}

// maxEnvironments is how many entries of an envlist are looked at.
const maxEnvironments = 100

// toxSelection returns the environments that a call of tox runs. Where it names none, they are
// the default one, "", and those that the envlist spells out.
func toxSelection(c tooling.Command, call tooling.Call) []string {
	names := strings.Split(environments(c, call), ",")
	if names[0] != "" {
		return names
	}
	for _, key := range [][2]string{{"tox", "envlist"}, {"tox", "env_list"}, {"tox:tox", "envlist"}} {
		list, _ := toxSetting(toxINI(c.Project), key[0], key[1])
		for _, name := range toxListed().FindAllString(list, maxEnvironments) {
			if toxPlainName.MatchString(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// skipToxChores has a call of tox that runs tests pass over its environments for lint, documentation and uploads.
func skipToxChores(e *tooling.Edit) {
	if e.Purpose != tooling.Tests || len(e.Calls) != 1 || e.Calls[0].Runner != "tox" || e.Env["TOX_SKIP_ENV"] != "" || len(e.Assignments) > 0 {
		return
	}
	var chores, rest []string
	for _, name := range toxSelection(e.Command, e.Calls[0]) {
		commands, own := toxCommands(e.Project, name)
		does := e.Within(e.Dir, commands...).Purpose
		if own && toxPlainName.MatchString(name) && !tooling.TestName.Match(name) && does != tooling.Tests &&
			(does.Reason() != "" && does != tooling.Provides || tooling.PurposeOf(name) != tooling.Unclear) {
			chores = lists.AppendNew(chores, name)
		} else {
			rest = append(rest, name)
		}
	}
	if len(chores) == 0 || len(rest) == 0 {
		return
	}
	e.Assignments = []string{"TOX_SKIP_ENV='(" + strings.Join(chores, "|") + ")$'"}
	e.Changes = append(e.Changes, "skips tox's environments that run no tests: "+strings.Join(chores, ", "))
	_, e.Uploads = tox(e.Command, rest)
}

// toxCommands returns the commands of one of tox's environments, where its INI form states them.
func toxCommands(p tooling.Project, name string) (commands []string, own bool) {
	ini := toxINI(p)
	for _, key := range []string{"commands", "commands_post"} {
		text, set := toxSetting(ini, "testenv:"+name, key)
		if own = own || set && key == "commands"; !set {
			text, _ = toxSetting(ini, "testenv", key)
		}
		room := 16 * tooling.MaxLine
		text = toxReference().ReplaceAllStringFunc(text, func(reference string) string {
			found := toxReference().FindStringSubmatch(reference)
			if room -= tooling.MaxLine; room < 0 {
				return ""
			}
			value, _ := toxSetting(ini, found[1], found[2])
			return value
		})
		for line := range strings.Lines(strings.NewReplacer("\\\n", " ", "{envpython}", "python", "{env_python}", "python").Replace(text)) {
			line = strings.TrimSpace(line)
			condition := toxCondition().FindString(line)
			applies := condition == "" || slices.ContainsFunc(toxFactor().FindAllString(condition, -1), func(factor string) bool {
				return factor[0] == '!' || slices.Contains(strings.Split(cmp.Or(name, "py"), "-"), factor)
			})
			if line = strings.TrimLeft(line[len(condition):], "- "); applies && line != "" {
				commands = append(commands, line)
			}
		}
	}
	return commands, own
}

// tox says whether the environments all have commands of their own that mention no tests, and whether one of them uploads.
func tox(c tooling.Command, names []string) (testless, uploads bool) {
	testless = true
	for _, name := range names {
		commands, own := toxCommands(c.Project, name)
		all := strings.Join(commands, "\n")
		testless = testless && own && !strings.Contains(all, "test") && !strings.Contains(all, "coverage run")
		uploads = uploads || c.Within(c.Dir, commands...).Uploads
	}
	return testless, uploads
}
