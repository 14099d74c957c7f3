package maven

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// NextGoal is how Maven says that it has gone on to another goal.
const NextGoal = "[INFO] --- "

// A log folds Maven's output into modules and their goals.
type log struct {
	modules jvm.Modules
	// tests is the sum of Surefire's and Failsafe's printed totals.
	tests int
	red   bool
	// byArtifact finds a Maven module from a goal's line, which parallel builds interleave.
	byArtifact map[string]*ledger.Module
	artifact   string
	current    *ledger.Module
	// open lists the modules of the build that has not ended yet.
	open    []*ledger.Module
	summary bool
}

var (
	artifactLine = lazy.Compile(`^-+< [^: ]+:(\S+) >-+$`)
	buildingLine = lazy.Compile(`^Building ([^:]+?|.+? .*?) (\S*\d\S*|\S*SNAPSHOT)(?: +\[\d+/\d+\])?$`)
	archiveLine  = lazy.Compile(`^Building [\w. -]+ ?: +(?:/|[A-Z]:)`)
	fromLine     = lazy.Compile(`^ +from (\S+\.xml)$`)
	folderLine   = lazy.Compile(`^(?:Compiling \d+ source files? to|Building jar:|Surefire report directory:) (/.+?)/target/`)
	goalLine     = lazy.Compile(`^--- ([^: ]+):[^: ]+:(\S+) (?:\(.*\) )?@ (\S+) ---$`)
	resultLine   = lazy.Compile(`^(.+?) \.* ?(SUCCESS|FAILURE|SKIPPED)(?: \[.*\])?$`)
	failedLine   = lazy.Compile(`^Failed to execute goal [^: ]+:([^: ]+):[^: ]+:(\S+) .*?on project ([^: ]+)`)
	totalLine    = lazy.Compile(`^\[\w+\] Tests run: (\d{1,7}), Failures: \d+, Errors: \d+, Skipped: \d+$`)
	redLine      = lazy.Compile(`^\[ERROR\] (?:There are test failures|Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$)`)
	idleLine     = lazy.Compile(`^(?:(No sources to compile|No tests to run)|Tests are skipped|Not compiling \w+ sources|Skipping (?:\w+ ){0,2}(?:execution|generation|installation))`)
	pluginName   = lazy.Compile(`^maven-(.+)-plugin$|^(.+)-maven-plugin$`)
)

func (b *log) Line(line []byte) {
	if bytes.HasPrefix(line, []byte("[")) && bytes.Contains(line[:min(len(line), 24)], []byte("] Tests run: ")) {
		if m := totalLine().FindSubmatch(line); m != nil {
			n, _ := strconv.Atoi(string(m[1]))
			b.tests += n
		}
	}
	switch {
	case bytes.HasPrefix(line, []byte("[INFO] ")):
		// Outside the summary, each line that matters starts with one of a few bytes.
		if text := bytes.TrimRight(line[len("[INFO] "):], " "); len(text) > 0 && (b.summary || strings.IndexByte("- BCNRST", text[0]) >= 0) {
			b.info(string(text))
		}
	case bytes.HasPrefix(line, []byte("[ERROR] T")):
		b.red = b.red || redLine.Match(line)
	case bytes.HasPrefix(line, []byte("[ERROR] Failed")):
		if m := failedLine().FindStringSubmatch(string(line[len("[ERROR] "):])); m != nil && b.byArtifact[m[3]] != nil {
			jvm.SetGoal(b.byArtifact[m[3]], goalName(m[1], m[2]), "failed")
		}
	}
}

func (b *log) info(text string) {
	if m := goalLine().FindStringSubmatch(text); m != nil {
		if module := b.byArtifact[m[3]]; module != nil {
			b.current = module
		} else if b.current != nil && len(b.byArtifact) < jvm.MaxModules {
			b.byArtifact[m[3]] = b.current
		}
		if b.current != nil {
			jvm.SetGoal(b.current, goalName(m[1], m[2]), "ran")
		}
	} else if m := artifactLine().FindStringSubmatch(text); m != nil {
		b.artifact = m[1]
	} else if m := buildingLine().FindStringSubmatch(text); m != nil && !archiveLine.MatchString(text) {
		b.current = b.modules.Get(m[1])
		if !slices.Contains(b.open, b.current) && len(b.open) < jvm.MaxModules {
			b.open = append(b.open, b.current)
		}
		if b.artifact != "" && len(b.byArtifact) < jvm.MaxModules {
			b.byArtifact[b.artifact] = b.current
		}
		b.artifact = ""
	} else if m := fromLine().FindStringSubmatch(text); m != nil && b.current != nil {
		b.current.Path = path.Dir(m[1])
	} else if m := folderLine().FindStringSubmatch(text); m != nil && b.current != nil && b.current.Path == "" {
		b.current.Path = m[1]
	} else if m := idleLine().FindStringSubmatch(text); m != nil && b.current != nil && len(b.current.Goals) > 0 {
		goal := &b.current.Goals[len(b.current.Goals)-1]
		if goal.Status = "skipped"; m[1] != "" {
			goal.Status = "no-source"
		}
	} else {
		b.end(text)
	}
}

func (b *log) end(text string) {
	switch {
	case strings.HasPrefix(text, "Reactor Summary"):
		b.summary = true
	case text == "BUILD SUCCESS" || text == "BUILD FAILURE":
		for _, module := range b.open {
			if !b.summary || module.Status == "" {
				jvm.SetStatus(module, strings.ToLower(text[len("BUILD "):]))
			}
		}
		b.open, b.current, b.summary = nil, nil, false
	case b.summary:
		if m := resultLine().FindStringSubmatch(text); m != nil {
			name := m[1]
			// The summary adds the version where the modules' versions differ.
			if i := strings.LastIndexByte(name, ' '); i > 0 && !b.modules.Has(name) && b.modules.Has(name[:i]) && m[2] != "SKIPPED" {
				name = name[:i]
			}
			jvm.SetStatus(b.modules.Get(name), strings.ToLower(m[2]))
		}
	}
}

func goalName(plugin, goal string) string {
	return pluginName().ReplaceAllString(plugin, "$1$2") + ":" + goal
}

func (b *log) Result(bool) tooling.Built {
	return tooling.Built{Runner: "maven", Modules: b.modules.List(), Tests: b.tests, Red: b.red}
}
