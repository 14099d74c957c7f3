package receipt

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

var (
	testName = lazy.Compile(`(?i)(?:^|[^a-z])(?:(?:run|unit|smoke|self)?tests?|specs?|e2e|integration|smoke)(?:[^a-z]|$)`)
	// swallowed matches what follows a command whose failure is dropped. One that is asked about, or runs in the background, is no test.
	swallowed = lazy.Compile(`^(?:[\s\\]|[\d&]?>+&? *[^\s|]+)*(?:\|&? *(\w+)|\|\| *(?:true|:|echo))`)
)

// testScripts lists the calls of the project's own test scripts whose failure the command would hide.
// Each is named by its file, and is watched as a runner is.
func (c *collection) testScripts(options shell.Options) (calls []tooling.Call) {
	var visit func(shell.Command)
	visit = func(cmd shell.Command) {
		for _, inner := range cmd.Inner {
			visit(inner)
		}
		file := c.scriptOf(cmd.Argv)
		if file == "" || !cmd.Hidden || cmd.Function || cmd.Spans[0][0] < 0 ||
			slices.ContainsFunc(c.calls, func(call tooling.Call) bool { return call.Start == cmd.Spans[0][0] }) {
			return
		}
		after := swallowed().FindStringSubmatch(c.cmd.Script[cmd.Spans[len(cmd.Spans)-1][1]:])
		if after != nil && (testName.MatchString(strings.Join(cmd.Argv, " ")) || c.cmd.Tests && after[1] == "tee") {
			calls = append(calls, tooling.Call{Runner: file, Argv: cmd.Argv, Builds: true, Hidden: true, Start: cmd.Spans[0][0], Program: [2]int{-1, -1}})
		}
	}
	shell.Walk(c.cmd.Script, options, visit)
	return calls
}

// scriptOf returns the word of a command that names the project's file which it runs, or "".
func (c *collection) scriptOf(argv []string) string {
	for i, word := range argv {
		switch {
		case strings.HasPrefix(word, "-") && i > 0:
		case word == "timeout" || word == "env" || word == "xvfb-run" || i > 0 && (argv[i-1] == "timeout" || strings.Contains(word, "=")):
		case shell.IsShell(word) || slices.ContainsFunc(c.set.Scripts, func(s tooling.Script) bool { return s.Interpreter.Whole().Match(path.Base(word)) }):
		case path.IsAbs(word) && !strings.HasPrefix(word, c.root+"/"), i == 0 && !strings.Contains(word, "/"):
			return ""
		default:
			return word
		}
	}
	return ""
}
