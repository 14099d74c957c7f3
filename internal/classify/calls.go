package classify

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// Calls lists the calls of runners in a script that "bash -e" runs, in order. A script that does not parse has none.
func Calls(set *tooling.Set, script string) []tooling.Call {
	return CallsUnder(set, script, shell.Options{})
}

// CallsUnder is Calls for a shell with other options.
func CallsUnder(set *tooling.Set, script string, options shell.Options) (calls []tooling.Call) {
	shell.Walk(script, options, func(c shell.Command) { calls = append(calls, callsOf(set, c)...) })
	return calls
}

// RunsTests reports whether a script is seen to run tests, without a look at the project's files.
func RunsTests(set *tooling.Set, script string) bool {
	return slices.ContainsFunc(Calls(set, script), tests)
}

func tests(call tooling.Call) bool { return call.Tests }

func callsOf(set *tooling.Set, c shell.Command) (calls []tooling.Call) {
	for _, inner := range c.Inner {
		calls = append(calls, callsOf(set, inner)...)
	}
	if len(c.Argv) == 0 || c.Function || c.Inner != nil {
		return calls
	}
	call, at, ok := unwrap(set, c.Argv, 0)
	if !ok {
		return nil
	}
	call.Hidden, call.Start, call.Program = c.Hidden, -1, [2]int{-1, -1}
	if i := slices.IndexFunc(c.Argv, func(arg string) bool { return arg != "exec" && arg != "command" }); i >= 0 && !strings.HasPrefix(c.Argv[i], "-") {
		call.Start = c.Spans[i][0]
	}
	if at+1 == len(c.Spans) || c.Spans[at+1] != c.Spans[at] {
		if call.Program = c.Spans[at]; at > 0 && shell.IsShell(c.Argv[at-1]) {
			call.Program[0] = c.Spans[at-1][0]
		}
	}
	return []tooling.Call{call}
}

const (
	assignment tooling.Pattern = `^[A-Za-z_]\w*=`
	versioned  tooling.Pattern = `^([a-z]+)@[^/]+$`
)

// launched returns the index of the command that argv[0] launches, or 0.
func launched(l tooling.Launcher, argv []string) int {
	verb, operands := l.Verbs != "", l.Operands
	among := func(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
	for i := 1; i < len(argv); i++ {
		switch arg := argv[i]; {
		case among(l.Valued, arg):
			i++
		case among(l.Unless, arg):
			return 0
		case strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "+"), assignment.Match(arg):
		case verb:
			if !among(l.Verbs, arg) {
				return 0
			}
			verb = false
		case operands > 0:
			operands--
		default:
			return i
		}
	}
	return 0
}

// maxLaunchers bounds how many launchers may stand before a runner.
const maxLaunchers = 8

// unwrap finds the runner behind any launchers, and the index of its word.
func unwrap(set *tooling.Set, argv []string, depth int) (call tooling.Call, at int, ok bool) {
	program := path.Base(argv[0])
	for _, l := range set.Launchers {
		if depth == maxLaunchers || l.Indirect || !l.Program.Whole().Match(program) {
			continue
		}
		// Without a verb the next word may be no program's, as in "yarn test", and the launcher is then the runner.
		if i := launched(l, argv); i > 0 {
			if call, at, ok = unwrap(set, argv[i:], depth+1); ok || l.Verbs != "" {
				return call, at + i, ok
			}
		}
	}
	if name := versioned.Find(argv[0]); name != "" {
		argv = append([]string{name}, argv[1:]...)
	}
	call, ok = describe(set, argv)
	return call, 0, ok
}

// describe describes the call of a program, whose launchers have been taken off.
func describe(set *tooling.Set, argv []string) (tooling.Call, bool) {
	var b strings.Builder
	for _, arg := range argv[1:] {
		b.WriteString(" " + strings.Join(strings.Fields(arg), "_"))
	}
	args, program := b.String()+" ", path.Base(argv[0])
	for i := range set.Runners {
		for _, r := range set.Runners[i].Calls {
			if !r.Program.Whole().Match(program) || r.Only != "" && !r.Only.Match(args) {
				continue
			}
			call := tooling.Call{Runner: set.Runners[i].Name, Argv: argv}
			if r.Query.Match(args) {
				return call, true
			}
			if r.Clean != nil {
				args = r.Clean(args)
			}
			call.Tests = r.Tests.Match(args) && !r.Skips.Match(args)
			call.Maybe = r.Maybe.Match(args) && !r.Skips.Match(args) && !call.Tests
			call.Builds, call.IgnoresFailures = r.Builds.Match(args), r.IgnoresFailures.Match(args)
			return call, true
		}
	}
	return tooling.Call{}, false
}
