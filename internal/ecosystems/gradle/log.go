package gradle

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger/tooling"
)

// A log folds Gradle's output into projects and their tasks.
type log struct{ modules jvm.Modules }

var taskLine = lazy.Compile(`^(?:> Task )?((?::[\w.-]+)*):([\w.-]+)(?: (UP-TO-DATE|FROM-CACHE|NO-SOURCE|SKIPPED|FAILED))?$`)

func (l *log) Line(line []byte) {
	if !bytes.HasPrefix(line, []byte(":")) && !bytes.HasPrefix(line, []byte("> Task :")) {
		return
	}
	if m := taskLine().FindStringSubmatch(string(bytes.TrimRight(line, " "))); m != nil {
		module := l.modules.Get(cmp.Or(m[1], ":"))
		if m[1] == "" {
			module.Path = "."
		}
		jvm.SetStatus(module, "success")
		jvm.SetGoal(module, m[2], cmp.Or(strings.ToLower(m[3]), "ran"))
	}
}

func (l *log) Result(finished bool) tooling.Built {
	modules := l.modules.List()
	for i := range modules {
		// Gradle prints no result for a project, so none is known to have succeeded when it was stopped.
		if !finished {
			modules[i].Status = "failure"
		}
	}
	return tooling.Built{Runner: "gradle", Modules: modules}
}
