package planner

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/runner"
	"github.com/sag/sag/internal/tomlfile"
	"github.com/sag/sag/phases/ecosystem"
)

// Scripts, Makefiles and task tables are read only to recognise what a command does, never to change it.

// Limits on looking inside: how deep, and at how many commands of the whole repository.
const (
	maxInside   = 6
	maxCommands = 20_000
)

func (r *repository) folder(dir string) ecosystem.Project {
	p := r.top
	p.Dir = dir
	return p
}

// read returns the text of those of the files that exist, one after another.
func (r *repository) read(dir string, names ...string) string {
	var all string
	for _, name := range names {
		name = path.Join(dir, name)
		text, ok := r.files[name]
		if !ok {
			text = r.top.Read(name)
			r.files[name] = text
		}
		all += text
	}
	return all
}

// within says what scripts do that the command c starts.
func (r *repository) within(c command, scripts ...string) deed {
	var d deed
	for _, script := range scripts {
		if c.depth < maxInside && len(r.deeds) < maxCommands {
			at := command{cwd: c.cwd, env: c.env, depth: c.depth + 1}
			s := r.parse(script, at)
			if s.file == nil {
				// What is no shell, such as a line with make's functions, is read in pieces.
				s = r.parse(notShell().ReplaceAllString(script, "\n"), at)
			}
			for _, each := range s.commands {
				d.add(each.deed)
			}
		}
	}
	return d
}

var (
	inWorkspaces = lazy.Compile(` (?:-r|--recursive|--filter|-F|-ws|-{0,2}workspaces?)\b`)
	notShell     = lazy.Compile(`\$?[()]|&&|\|\||;`)
	taskCall     = lazy.Compile(`(?:^| )(?:(hatch|pdm) (?:-\S+ )*(?:run )?(?:[-+]\S+ )*|(poe) )([\w.:-]+)`)
	scriptsCall  = lazy.Compile(`(?:^| )(?:run-[sp]|npm-run-all2?|concurrently|turbo|lerna|nx)(?: |$)`)
	interpreter  = lazy.Compile(`^(?:\S*/)?(?:bash|sh|source|python[\d.]*|node|tsx|run|exec|xvfb-run|sudo|time|env|-\S*)$`)
)

// scripted says what a command does that is no known runner's.
func (r *repository) scripted(c command, words []string) deed {
	d := deed{purpose: unclear}
	if found := taskCall().FindStringSubmatch(c.line); found != nil {
		if scripts := r.pythonTask(c.cwd, found[1]+found[2], found[3]); scripts != nil {
			if aside := named(found[3]); aside != unclear {
				return deed{purpose: aside}
			}
			return r.within(c, scripts...)
		}
	}
	if scriptsCall.MatchString(c.line) {
		var calls []string
		for _, name := range slices.Sorted(maps.Keys(r.packageScripts(c.cwd))) {
			if slices.ContainsFunc(words[1:], func(word string) bool {
				fits, _ := path.Match(strings.TrimPrefix(word, "npm:"), name)
				return fits
			}) {
				calls = append(calls, "npm run "+name)
			}
		}
		if d.add(r.within(c, calls...)); d.purpose != tests && slices.Contains(words, "test") {
			d.purpose, d.guessed = tests, true
		}
		return d
	}
	for i, word := range words {
		if i > 0 && !interpreter.MatchString(words[i-1]) {
			continue
		}
		file := strings.TrimPrefix(word, r.workspace+"/")
		if i > 0 && strings.HasPrefix(words[i-1], "-") && strings.HasSuffix(words[i-1], "m") {
			module := strings.ReplaceAll(word, ".", "/")
			file = r.folder(c.cwd).First(module+".py", module+"/__main__.py", "src/"+module+".py", "src/"+module+"/__main__.py")
		}
		if text := r.read(c.cwd, file); text != "" && (i > 0 || strings.Contains(word, "/")) {
			return r.scriptFile(c, file, text, words[i+1:])
		}
	}
	return d
}

var shellScript = lazy.Compile(`^#!.*\b(?:ba|z|da)?sh\b`)

func (r *repository) scriptFile(c command, file, text string, args []string) deed {
	d := deed{purpose: unclear}
	switch {
	case shellScript.MatchString(text) || path.Ext(file) == ".sh":
		if d = r.within(c, text); d.purpose < provides {
			d.purpose = unclear
		}
	case path.Ext(file) == ".py":
		d.runners, d.programs = pythonRunner(text), []string{"python"}
		if d.runners == nil && strings.Contains(path.Base(file), "run") {
			d.runners = pythonRunner(r.read(c.cwd, path.Join(path.Dir(file), "__init__.py")))
		}
	}
	name := path.Base(file)
	if aside := named(name); d.purpose != tests && d.purpose != publishes && aside != unclear && !testName.MatchString(file) {
		d.purpose = aside
	}
	// A script in a tests folder may only prepare them, so there it must also show a runner.
	if (d.purpose == unclear || d.purpose == builds) && !preparation.MatchString(name) &&
		(testName.MatchString(name) || slices.Contains(args, "test") || testName.MatchString(file) && len(d.runners) > 0) {
		d.purpose, d.guessed = tests, len(d.runners) == 0
	}
	return d
}

var preparation = lazy.Compile(`(?i)install|set-?up|prepare|download|fetch|generate|build|start|init`)

// pythonRunner returns the test runner that Python code or configuration mentions, if any.
func pythonRunner(text string) []string {
	switch {
	case strings.Contains(text, "pytest"), strings.Contains(text, "py.test"):
		return []string{runner.Pytest}
	case strings.Contains(text, "unittest"):
		return []string{runner.Unittest}
	}
	return nil
}

// pythonTask returns the commands of a script of Hatch, PDM or Poe, or nil.
func (r *repository) pythonTask(dir, tool, name string) []string {
	keys := map[string][]string{"pdm": {"scripts", name}, "poe": {"tasks", name}, "hatch": {"envs", "default", "scripts", name}}[tool]
	if env, script, ok := strings.Cut(name, ":"); ok && tool == "hatch" {
		keys[1], keys[3] = env, script
	}
	for file, prefix := range map[string][]string{"pyproject.toml": {"tool", tool}, tool + ".toml": nil} {
		var at any
		if err := tomlfile.Decode(r.read(dir, file), &at); err != nil {
			continue
		}
		for _, key := range slices.Concat(prefix, keys) {
			table, _ := at.(map[string]any)
			at = table[key]
		}
		if at != nil {
			return texts(at)
		}
	}
	return nil
}

var hatchField = lazy.Compile(`\{[^{}]*\}`)

func texts(v any) (all []string) {
	switch v := v.(type) {
	case string:
		return []string{hatchField().ReplaceAllString(v, "")}
	case []any:
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	case map[string]any:
		return texts([]any{v["cmd"], v["shell"], v["composite"], v["sequence"]})
	}
	return all
}

func (r *repository) packageScripts(dir string) map[string]string {
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(r.read(dir, "package.json")), &manifest) // npm itself reports a broken one
	return manifest.Scripts
}

// packageScript returns the name of the script that a call of npm, pnpm or yarn runs, and its text with its hooks.
func (r *repository) packageScript(dir string, argv []string) (names, scripts []string) {
	words := slices.DeleteFunc(operands(argv), func(word string) bool { return word == "run" || word == "run-script" })
	if len(words) == 0 {
		return nil, nil
	}
	name, all := words[0], r.packageScripts(dir)
	if name == "t" || name == "it" || name == "cit" {
		name = "test"
	}
	if inWorkspaces.MatchString(strings.Join(argv, " ")) {
		return words, nil // the script is each package's own
	}
	return []string{name}, []string{all["pre"+name], all[name], all["post"+name]}
}

var (
	makeVariable  = lazy.Compile(`^(?:export +|override +)?([\w.-]+)\s*[:?+!]*=\s*(.*)`)
	makeRule      = lazy.Compile(`^([^\s:#=][^:#=]*)::?([^=].*|)$`)
	makeTarget    = lazy.Compile(`^\w[\w-]*$`)
	furtherRules  = lazy.Compile(`(?m)^(?:-?include |import |[^\s#=]*[%$][^=\n]*:(?:[^=]|$))`)
	makeReference = lazy.Compile(`\$\$|\$[({]([\w.-]+)[)}]|\{\{ *(\w+) *\}\}`)
)

// recipes returns the targets that a call of make or just asks for, and the lines that they and their prerequisites run.
func (r *repository) recipes(dir string, argv []string) (targets, lines []string) {
	file := r.folder(dir).First(option(argv, "-f", "--file"), "GNUmakefile", "Makefile", "makefile")
	just := path.Base(argv[0]) == "just"
	if just {
		file = r.folder(dir).First("justfile", "Justfile", ".justfile")
	}
	variables, needs, recipe := map[string]string{"MAKE": "make"}, map[string][]string{}, map[string][]string{}
	var current []string
	targets = operands(argv)
	text := r.read(dir, file)
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
		line = strings.TrimRight(line, "\n")
		if strings.HasPrefix(line, "\t") || just && strings.HasPrefix(line, " ") {
			for _, target := range current {
				recipe[target] = append(recipe[target], strings.TrimLeft(line, " \t@+-"))
			}
		} else if found := makeVariable().FindStringSubmatch(line); found != nil && variables[found[1]] == "" {
			variables[found[1]] = found[2]
		} else if found := makeRule().FindStringSubmatch(line); found != nil {
			current = strings.Fields(found[1])
			current = current[:min(len(current), 16)]
			prerequisites, _, _ := strings.Cut(found[2], "#")
			for _, target := range current {
				needs[target] = append(needs[target], strings.Fields(prerequisites)...)
				if len(targets) == 0 && !strings.HasPrefix(target, ".") {
					targets = []string{target}
				}
			}
		}
	}
	seen := map[string]bool{}
	for queue := slices.Clone(targets); len(queue) > 0; queue = queue[1:] {
		if target := queue[0]; !seen[target] {
			seen[target], queue = true, append(queue, needs[target]...)
			if _, ruled := needs[target]; !ruled && makeTarget.MatchString(target) && furtherRules.MatchString(text) && !r.folder(dir).Has(target) {
				lines = append(lines, "unread-recipe") // a command of unclear purpose
			}
			for _, line := range recipe[target] {
				lines = append(lines, substitute(line, variables))
			}
		}
	}
	return targets, lines
}

// substitute puts make's variables into a line, and theirs into them.
func substitute(line string, variables map[string]string) string {
	for range 3 {
		room := maxLine
		line = makeReference().ReplaceAllStringFunc(line, func(reference string) string {
			value := variables[strings.Trim(reference, "$(){} ")]
			if room -= len(value); reference == "$$" || room < 0 {
				return reference
			}
			return value
		})
	}
	return strings.ReplaceAll(line, "$$", "$")
}
