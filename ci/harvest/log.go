package harvest

import (
	"bytes"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A jobLog is what the log of one CI job says.
type jobLog struct {
	job, repo, commit, system string
	// result is "ok" or "failed", and empty if the log does not say.
	result    string
	steps     []*logStep
	artifacts []string
	// build has the modules of all steps.
	build tooling.Logs
	set   *tooling.Set

	toolchains []ledger.Toolchain
	// header collects the lines in which Actions introduces a step; it is nil outside them.
	header   []string
	actions  bool
	awaitSHA bool
}

// A logStep is one script of a job, with what its output says.
type logStep struct {
	script, cwd string
	pipefail    bool
	env         map[string]string
	toolchains  []ledger.Toolchain
	// tolerated is set when the workflow goes on after this step fails.
	tolerated bool
	output
}

var (
	timestamp     = lazy.Compile(`^(?:\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\[\d{4}-\d\d-\d\dT[\d:.]+Z\] |\d\d:\d\d:\d\d  ?|\x{feff})`)
	commitLine    = lazy.Compile(`^(?:'?|Checking out Revision )([0-9a-f]{40})\b`)
	jenkinsRun    = lazy.Compile(`^(?:\+ |\[[^\]]+\] \$ )(.+)`)
	toolcache     = lazy.Compile(`/(\d+\.\d+)[^/]*/(?:x64|arm64|aarch64)$`)
	versionBanner = lazy.Compile(`^(?:\[INFO\] )?(Apache Maven|Java version:) (\d[\w.]*)`)
)

// maxSteps and maxHeader bound what is kept of a log.
const (
	maxSteps  = 1000
	maxHeader = 2000
)

func newLog(set *tooling.Set) *jobLog {
	l := &jobLog{set: builtin.Or(set), build: builtin.Or(set).NewLogs()}
	l.begin(&logStep{})
	return l
}

// readLog reads a log of GitHub Actions or Jenkins, or the bare output of a build.
func readLog(set *tooling.Set, r io.Reader) (*jobLog, error) {
	l := newLog(set)
	err := lines.Each(r, func(line []byte) bool {
		if at := timestamp().FindIndex(line[:min(len(line), 48)]); at != nil {
			line = line[at[1]:]
		}
		l.line(line)
		return true
	})
	for _, step := range l.steps {
		step.close()
	}
	if l.result == "" && slices.ContainsFunc(l.steps, func(s *logStep) bool { return s.failed }) {
		l.result = "failed"
	}
	return l, err
}

func (l *jobLog) line(line []byte) {
	text, step := string(bytes.TrimRight(line, " ")), l.steps[len(l.steps)-1]
	after := func(prefix string) bool {
		var found bool
		text, found = strings.CutPrefix(text, prefix)
		return found
	}
	switch {
	case l.header != nil && text == "##[endgroup]":
		l.introduce()
	case l.header != nil:
		l.header = append(l.header[:min(len(l.header), maxHeader)], text)
	case after("##[group]Run "):
		l.header, l.actions = []string{text}, true
	case after("##[error]Process completed with exit code"), after("##[error]The operation was canceled"):
		step.failed = true
	case text == "Cleaning up orphan processes":
		if !slices.ContainsFunc(l.steps, func(s *logStep) bool { return s.failed && !s.tolerated }) {
			l.result = "ok"
		}
	case !l.actions && after("Finished: "):
		l.result = jenkinsResults[text]
	case after("Complete job name: "):
		l.job = cmp.Or(l.job, text)
	case after("Syncing repository: "):
		l.repo = cmp.Or(l.repo, text)
	case l.system == "" && (text == "Ubuntu" || text == "macOS" || text == "Mac OS X" || strings.HasPrefix(text, "Microsoft Windows")):
		l.system = text
	case l.commit == "" && (l.awaitSHA || strings.HasPrefix(text, "Checking out Revision ")) && commitLine.MatchString(text):
		l.commit = commitLine().FindStringSubmatch(text)[1]
	case !l.actions && after("Executing Maven: "):
		l.begin(&logStep{script: "mvn " + strings.TrimSpace(text)})
	case !l.actions && l.traced(text):
	default:
		if m := versionBanner().FindStringSubmatch(text); m != nil {
			name := map[string]string{"Apache Maven": "maven", "Java version:": "java"}[m[1]]
			step.toolchains = append(step.toolchains, ledger.Toolchain{Name: name, Version: m[2]})
		}
		l.build.Line(line)
		step.read(line, text)
	}
	l.awaitSHA = strings.Contains(text, " log -1 --format=")
}

// jenkinsResults leaves out the results that say nothing about the code. Unstable means red tests.
var jenkinsResults = map[string]string{"SUCCESS": "ok", "UNSTABLE": "failed", "FAILURE": "failed"}

// traced begins a step if the line is Jenkins' echo of a command that builds.
func (l *jobLog) traced(text string) bool {
	m := jenkinsRun().FindStringSubmatch(text)
	if m == nil || !slices.ContainsFunc(commandsOf(l.set, m[1], ".", nil), func(c command) bool { return c.leftOut == "" }) {
		return false
	}
	// A script's own trace shows its commands again; the task runs the script.
	if outer := l.steps[len(l.steps)-1]; outer.script == "" || len(classify.Calls(l.set, outer.script)) > 0 || !outer.silent() {
		l.begin(&logStep{script: m[1]})
	}
	return true
}

func (l *jobLog) begin(step *logStep) {
	if len(l.steps) < maxSteps {
		step.toolchains = append(slices.Clone(l.toolchains), step.toolchains...)
		step.open, step.console = l.set.NewLogs(), testreport.Console{Each: step.add, Ecosystems: l.set}
		l.steps = append(l.steps, step)
	}
}

// introduce reads the head of an Actions step: its script, then "shell:", "with:" and "env:".
func (l *jobLog) introduce() {
	title, header := l.header[0], l.header[1:]
	l.header = nil
	step, inputs := &logStep{env: map[string]string{}}, map[string]string{}
	if i := slices.IndexFunc(header, func(line string) bool { return strings.HasPrefix(line, "shell: ") }); i >= 0 {
		step.script, step.pipefail, header = strings.Join(header[:i], "\n"), strings.Contains(header[i], "pipefail"), header[i:]
	}
	section := inputs
	for _, line := range header {
		if line == "env:" {
			section = step.env
		} else if name, value, ok := strings.Cut(line, ": "); ok && strings.HasPrefix(name, "  ") {
			section[strings.TrimSpace(name)] = value
		}
	}
	for _, name := range []string{"java", "python"} {
		if version := inputs[name+"-version"]; version != "" {
			l.toolchains = append(l.toolchains, ledger.Toolchain{Name: name, Version: version})
		}
	}
	if m := toolcache().FindStringSubmatch(step.env["JAVA_HOME"]); m != nil {
		step.toolchains = []ledger.Toolchain{{Name: "java", Version: m[1]}}
	}
	for name, value := range step.env {
		// Paths are the CI machine's, and secrets are masked.
		if strings.HasPrefix(value, "/") || strings.Contains(value, "***") {
			delete(step.env, name)
		}
	}
	if strings.HasPrefix(title, "actions/upload-artifact@") {
		name := cmp.Or(inputs["name"], "artifact")
		if strings.EqualFold(inputs["archive"], "false") {
			name = path.Base(inputs["path"])
		}
		l.artifacts = append(l.artifacts, name)
	}
	if arguments := inputs["arguments"]; arguments != "" && strings.HasPrefix(title, "gradle/") {
		step.script = "./gradlew " + arguments
	}
	l.begin(step)
}

// tests totals the steps. It returns nil if nothing was counted.
func (l *jobLog) tests() (counts *ledger.Counts, complete bool) {
	var sum ledger.Counts
	complete = l.result != ""
	for _, step := range l.steps {
		counted, whole := step.tests()
		sum.Add(counted)
		complete = complete && whole
	}
	if sum.Total() == 0 {
		return nil, false
	}
	return &sum, complete
}

// swallowed reports whether the job could have been green with a failed build or red tests.
func (l *jobLog) swallowed(conclusion string) bool {
	return slices.ContainsFunc(l.steps, func(s *logStep) bool {
		counted, _ := s.tests()
		works := len(s.builds) > 0 || counted.Total() > 0 || slices.ContainsFunc(classify.Calls(l.set, s.script), tooling.Call.Works)
		return works && (s.tolerated || conclusion == "ok" && (s.failed || counted.Red() > 0)) || swallows(l.set, s.script, s.pipefail)
	})
}
