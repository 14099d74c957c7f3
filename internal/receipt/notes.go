package receipt

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// dispatch records what PATH led to. A toolchain whose program lay behind another is left out.
func (c *collection) dispatch() {
	r, programs := c.receipt, c.set.Programs()
	for line := range strings.Lines(c.notes["programs"]) {
		if name, file, _ := strings.Cut(strings.TrimSpace(line), "="); file != "" && slices.Contains(programs, name) {
			put(&r.Programs, name, file)
		}
	}
	for _, tool := range c.cmd.Toolchains {
		described, _ := c.set.Toolchain(tool.Wanted.Name)
		holds := func(dir string) bool {
			return dir != "" && strings.HasPrefix(r.Programs[described.Programs[0]], dir+"/")
		}
		if !described.Direct || holds(tool.Home) || slices.ContainsFunc(tool.Path, holds) {
			put(&r.Toolchains, tool.Wanted.Name, tool.Version)
		}
	}
}

func put(m *map[string]string, key, value string) {
	if *m == nil {
		*m = map[string]string{}
	}
	(*m)[key] = value
}

// ownEntry matches a Taker's folder in a search path or in a list of options, which must not reach a later command.
var ownEntry = lazy.Compile(`(?:--?[\w-]+=)?` + regexp.QuoteMeta(sandbox.State) + `/receipt-\w+/(?:(?:bin|lib)(?::|$)|[\w/-]+\.\w+ ?)`)

// exports reads what a step handed on. ExportedPath is in the order written, so its last goes first on PATH.
func (c *collection) exports() {
	if c.cmd.byActor() {
		return
	}
	r := c.receipt
	eachAssignment(c.notes["env"], func(name, value string) { put(&r.Exports, name, ownEntry().ReplaceAllString(value, "")) })
	eachAssignment(c.notes["output"], func(name, value string) { put(&r.Exports, ledger.OutputVariable(c.cmd.Step, name), value) })
	for line := range strings.Lines(c.notes["path"]) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && !strings.ContainsRune(line, 0) {
			r.ExportedPath = append(r.ExportedPath, line)
		}
	}
}

var assignment = regexp.MustCompile(`^([\w.-]+)(=|<<)(.*)$`)

// eachAssignment reads GitHub's environment files: "NAME=value", or "NAME<<END" and lines up to END.
func eachAssignment(text string, yield func(name, value string)) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\x00", "", "\ufeff", "").Replace(text), "\n")
	for i := 0; i < len(lines); i++ {
		m := assignment.FindStringSubmatch(lines[i])
		if m == nil {
			continue
		}
		if m[2] == "<<" {
			length := slices.Index(lines[i+1:], m[3])
			if length < 0 {
				return
			}
			m[3] = strings.Join(lines[i+1:i+1+length], "\n")
			i += length + 1
		}
		yield(m[1], m[3])
	}
}

// A callLog is what sag-watch logged about one call, which a loop may run several times.
// Its status is the first that was not 0.
type callLog struct{ begun, ended, status, last int }

func (c *collection) callLogs() map[int]callLog {
	log := map[int]callLog{}
	for line := range strings.Lines(c.notes["calls"]) {
		first, second, ended := strings.Cut(strings.TrimSpace(line), " ")
		number, _ := strconv.Atoi(first)
		a := log[number]
		if !ended {
			a.begun++
		} else {
			a.last, _ = strconv.Atoi(second)
			a.ended, a.status = a.ended+1, cmp.Or(a.status, a.last)
		}
		log[number] = a
	}
	return log
}

const maxInvocations = 200

// invocations lists the calls that ran.
func (c *collection) invocations() {
	r, log := c.receipt, c.callLogs()
	given := len(r.Invocations) > 0
	for i, call := range c.calls {
		invocation := ledger.Invocation{Runner: call.Runner, Argv: call.Argv, Hidden: call.Hidden && call.Works(), IgnoresFailures: call.IgnoresFailures}
		a := log[i]
		if given || c.since > 0 && c.launched && watched(call) && a.begun == 0 || len(r.Invocations) >= maxInvocations && !invocation.Hidden {
			continue
		}
		if a.status != 0 || a.begun > 0 && a.ended == a.begun {
			invocation.Exit = &a.status
		}
		// A trap or an "exit 0" hides a failure in ways that the script's shape does not show.
		invocation.Hidden = invocation.Hidden || a.status != 0 && r.Finished() && r.Exit == 0
		invocation.Retried = a.status != 0 && c.isRetried(i, a)
		r.Invocations = append(r.Invocations, invocation)
	}
}

// failedBuilds adds a failure that a build tool printed and a script swallowed.
func (c *collection) failedBuilds() {
	r := c.receipt
	if !r.Passed() {
		return
	}
	for _, built := range c.printed.builds {
		// Where the tool cannot exit 0 after a failure, such text under a direct call is a test's.
		failed := slices.ContainsFunc(built.Modules, func(m ledger.Module) bool { return m.Status == "failure" })
		if failed && (!c.set.Runner(built.Runner).Build.Strict || !c.called(built.Runner)) {
			r.Invocations = append(r.Invocations, ledger.Invocation{Runner: built.Runner, Hidden: true})
			return
		}
	}
}

// runs reports whether the command starts a runner, directly or through a script.
func (c *collection) runs(name string) bool {
	return c.called(name) || slices.Contains(c.cmd.Runners, name)
}

func (c *collection) called(name string) bool {
	return slices.ContainsFunc(c.calls, func(call tooling.Call) bool { return call.Runner == name && call.Works() })
}
