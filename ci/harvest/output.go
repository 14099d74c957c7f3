package harvest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// output folds what one step printed.
type output struct {
	failed bool
	// builds has the modules of each call of Maven or Gradle; open is the call that has not ended.
	builds [][]ledger.Module
	open   tooling.Logs
	// jvm has the totals of Maven and Gradle, and other those of the runners that only print.
	jvm, other ledger.Counts
	console    testreport.Console
	// partial is set when tests were left unrun or uncounted.
	partial bool
	// continued is set when Gradle went on after a failure.
	continued bool
}

var (
	// A class's own line goes on with its time, and so does not match.
	surefireTotal = lazy.Compile(`^(?:\[(?:INFO|WARNING|ERROR)\] )?Tests run: (\d{1,8}), Failures: (\d{1,8}), Errors: (\d{1,8}), Skipped: (\d{1,8})(?:, Flakes: (\d{1,8}))?$`)
	gradleTotal   = lazy.Compile(`^(\d{1,8}) tests? completed, (\d{1,8}) failed()(?:, (\d{1,8}) skipped)?()$`)
	buildEnd      = lazy.Compile(`^(?:\[INFO\] BUILD (SUCCESS|FAILURE)$|BUILD (SUCCESSFUL|FAILED) in )`)
	stoppedEarly  = lazy.Compile(`^!+ (?:Interrupted|stopping after|KeyboardInterrupt)|^\[ERROR\] .*The forked VM terminated`)
)

func (o *output) read(line []byte, text string) {
	o.open.Line(line)
	o.console.Line(line)
	m := surefireTotal().FindStringSubmatch(text)
	if m == nil {
		m = gradleTotal().FindStringSubmatch(text)
	}
	switch {
	case m != nil:
		var n [6]int
		for i := range n {
			n[i], _ = strconv.Atoi(m[i])
		}
		o.jvm.Add(ledger.Counts{Passed: max(0, n[1]-n[2]-n[3]-n[4]), Failed: n[2], Errors: n[3], Skipped: n[4], Flaky: n[5]})
	case strings.HasPrefix(text, "FAILURE: Build completed with"):
		o.continued = true
	case buildEnd.MatchString(text):
		o.endBuild(strings.Contains(text, "FAIL"))
	case stoppedEarly.MatchString(text):
		o.partial = true
	}
}

func (o *output) add(run testreport.Run) {
	for _, outcome := range run.Outcomes {
		o.other.Count(outcome)
		o.partial = o.partial || outcome.NotATest
	}
	o.partial = o.partial || run.Unfinished
}

func (o *output) endBuild(failed bool) {
	modules := o.open.Modules()
	for _, module := range modules {
		gradle := strings.HasPrefix(module.Name, ":")
		stopped := module.Status == "skipped" || gradle && len(modules) > 1 && !o.continued
		o.partial = o.partial || failed && stopped || gradle && slices.ContainsFunc(module.Goals, uncounted)
	}
	o.builds = append(o.builds[:min(len(o.builds), maxSteps)], modules)
	o.open, o.failed = o.console.Ecosystems.NewLogs(), o.failed || failed
}

// uncounted reports whether a Gradle task had tests that the log does not count: only one that fails prints totals.
func uncounted(task ledger.Goal) bool {
	return isTestTask(task.Name) && slices.Contains([]string{"ran", "up-to-date", "from-cache"}, task.Status)
}

func isTestTask(name string) bool {
	return name != "check" && !strings.HasPrefix(name, "build") && classify.RunsTests(builtin.Set(), "gradle "+name)
}

func (o *output) close() {
	o.console.Close()
	if modules := o.open.Modules(); len(modules) > 0 {
		o.builds, o.partial = append(o.builds, modules), true
	}
}

func (o *output) silent() bool { return len(o.builds) == 0 && o.other.Total() == 0 }

// tests prefers the build tool's totals: a runner that it starts, such as Jest, leaves no report that a run would count.
func (o *output) tests() (counts ledger.Counts, complete bool) {
	if len(o.builds) > 0 || o.jvm.Total() > 0 {
		return o.jvm, !o.partial
	}
	return o.other, !o.partial
}
