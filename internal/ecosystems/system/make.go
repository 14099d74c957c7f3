package system

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger/tooling"
)

var makeRunner = tooling.Runner{
	// It stands for just too.
	Name: "make", Configuration: `(?:GNUm|[Mm])akefile|[Jj]ustfile`, Variables: `MAKE|GNUMAKE|MFLAGS$`, Generic: true, Inspect: inspectMake,
	Calls: []tooling.Rule{{
		Program: `g?make|just`, Query: ` (?:--version|--help|-n|--dry-run) `, Skips: `^(?: -\S+)*(?: ` + tooling.Chores + `)+ $`,
		Tests: ` (?:unit-?)?tests?(?:[_-]\S+)? `, Maybe: tooling.Always, Builds: ` (?:build|all) `, IgnoresFailures: ` (?:-i|--ignore-errors) `,
	}},
}

func inspectMake(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	p := c.In(c.Path(call.Option("-C", "--directory")))
	targets, lines := recipes(p, call)
	programs := d.Programs
	d = d.ForTask(call, targets, c.Within(p.Dir, lines...))
	d.Programs = lists.AppendNew(slices.Clip(d.Programs), programs...)
	// Where make is the build system, the recipes are mostly generated, or start a program that the build makes. Only their names show tests.
	tests := d.Purpose == tooling.Tests || (d.Purpose == tooling.Unclear || d.Purpose == tooling.Builds) && slices.ContainsFunc(targets, gnuTests.Match)
	if tests && slices.ContainsFunc(p.Set.Ecosystems, func(kind tooling.Ecosystem) bool { _, builds := kind.Needs(p, programs[0]); return builds }) {
		d.Purpose, d.Guessed = tooling.Tests, len(d.Runners) == 1
	}
	return d
}

const gnuTests tooling.Pattern = `^(?:dist)?check$`

var (
	makeVariable  = lazy.Compile(`^(?:export +|override +)?([\w.-]+)\s*[:?+!]*=\s*(.*)`)
	makeRule      = lazy.Compile(`^([^\s:#=][^:#=]*)::?([^=].*|)$`)
	makeTarget    = lazy.Compile(`^\w[\w-]*$`)
	furtherRules  = lazy.Compile(`(?m)^(?:-?include |import |[^\s#=]*[%$][^=\n]*:(?:[^=]|$))`)
	makeReference = lazy.Compile(`\$\$|\$[({]([\w.-]+)[)}]|\{\{ *(\w+) *\}\}`)
)

// recipes returns the targets that a call of make or just asks for, and the lines that they and their prerequisites run.
func recipes(p tooling.Project, call tooling.Call) (targets, lines []string) {
	file := p.First(call.Option("-f", "--file"), "GNUmakefile", "Makefile", "makefile")
	just := path.Base(call.Argv[0]) == "just"
	if just {
		file = p.First("justfile", "Justfile", ".justfile")
	}
	variables, needs, recipe := map[string]string{"MAKE": "make"}, map[string][]string{}, map[string][]string{}
	var current []string
	targets = call.Operands("-C -f --file")
	text := p.Read(file)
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
			if _, ruled := needs[target]; !ruled && makeTarget.MatchString(target) && furtherRules.MatchString(text) && !p.Has(target) {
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
		room := tooling.MaxLine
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
