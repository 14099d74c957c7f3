// Package recordtest makes up records for the tests and benchmarks of what shows them. Unlike a
// ledger.Writer it keeps a clock of its own, so that output can be compared, and waits for no disk.
package recordtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/ledger"
)

// A Record is being written.
type Record struct {
	Dir string
	// Size is the length of the ledger in bytes.
	Size int64

	t        testing.TB
	file     *os.File
	sequence int64
	previous [sha256.Size]byte
	now      time.Time
	turn     int
}

// Commit is the commit of every made-up repository.
const Commit = "e171117000000000000000000000000000000000"

// Command is the one step of every made-up plan.
const Command = "mvn -B verify"

// Begin writes a record called id in logDir, for the repository acme/name, up to the start of its test phase.
// Each change may alter its first event.
func Begin(t testing.TB, logDir, id, name string, changes ...func(*Record, *ledger.RunStarted)) *Record {
	t.Helper()
	r := &Record{Dir: filepath.Join(logDir, id), t: t, now: time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)}
	r.check(os.MkdirAll(r.Dir, 0o755))
	var err error
	r.file, err = os.Create(filepath.Join(r.Dir, ledger.FileName))
	r.check(err)
	t.Cleanup(func() { r.file.Close() })
	java := ledger.Toolchain{Name: "java", Version: "17", Source: ".github/workflows/ci.yml:11"}
	start := &ledger.RunStarted{Format: 1, RunID: id, Version: "v1.0.0", Mode: ledger.ModeProject, Workspace: "sag-tide", Driver: "bubblewrap",
		Repository: ledger.Repository{Location: "https://example.com/acme/" + name, Name: name, Slug: "acme/" + name, Commit: Commit}}
	for _, change := range changes {
		change(r, start)
	}
	r.Add(start, &ledger.PhaseEntered{Phase: ledger.PhaseProvision})
	r.Turn("planner", "project", "clone acme/"+name, "e171117 → /workspace/tide", true, &ledger.Checkout{Commit: Commit, Path: "/workspace/tide", Files: 5})
	r.Turn("planner", "project", "provision openjdk 17", "java 17.0.18", true, &ledger.Provisioned{Toolchain: &ledger.Installation{
		Wanted: java, Version: "17.0.18", Home: "/opt/sag/toolchains/java-17", Refused: []ledger.Refusal{{Candidate: "java 17.0.1", Reason: "it did not start"}}}})
	r.advance(ledger.PhaseProvision, ledger.PhaseAnalyze)
	r.Turn("planner", "project", "analyze", "1 step", true, &ledger.PlanFrozen{Plan: ledger.Plan{
		Basis: ledger.BasisWorkflow, Toolchains: []ledger.Toolchain{java},
		Steps: []ledger.Step{{ID: "verify", Role: ledger.RoleTest, Command: Command, Cwd: ".", Source: ".github/workflows/ci.yml:12"}}}})
	r.advance(ledger.PhaseAnalyze, ledger.PhaseBuild)
	r.advance(ledger.PhaseBuild, ledger.PhaseTest)
	return r
}

func (r *Record) advance(from, to ledger.Phase) {
	r.Add(&ledger.GateGraded{Phase: from, Grade: ledger.GradeAdvanced}, &ledger.PhaseEntered{Phase: to})
}

func (r *Record) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

// Add appends events, each 0.2 s after the one before.
func (r *Record) Add(payloads ...ledger.Payload) {
	for _, payload := range payloads {
		body, err := json.Marshal(payload)
		r.check(err)
		r.sequence, r.now = r.sequence+1, r.now.Add(200*time.Millisecond)
		line := fmt.Appendf(nil, `{"sequence":%d,"timestamp":%q,"kind":%q,"previous":"%x","payload":%s}`,
			r.sequence, r.now.Format(time.RFC3339Nano), payload.Kind(), r.previous, body)
		r.previous, r.Size = sha256.Sum256(line), r.Size+int64(len(line))+1
		_, err = r.file.Write(append(line, '\n'))
		r.check(err)
	}
}

// Turn appends a call, the events within it, and its result.
func (r *Record) Turn(actor, tool, call, result string, ok bool, within ...ledger.Payload) {
	r.turn++
	r.Add(&ledger.ToolCall{Turn: r.turn, Actor: actor, Tool: tool, Summary: call, Arguments: fmt.Sprintf(`{"what":%q}`, call)})
	r.Add(within...)
	summary, _, _ := strings.Cut(result, "\n")
	r.Add(&ledger.ToolResult{Turn: r.turn, OK: ok, Summary: summary, Text: result})
}

// Blob stores what content yields.
func (r *Record) Blob(content io.Reader) ledger.Blob {
	blob, err := ledger.Blobs(r.Dir).Put(content)
	r.check(err)
	return blob
}

// Step runs the plan's step to the given end. Change, if not nil, has the last word on its receipt.
func (r *Record) Step(exit int, output io.Reader, outcomes []ledger.Outcome, change func(*ledger.Receipt)) {
	receipt := &ledger.Receipt{
		Step: "verify", Origin: ledger.OriginStep, Command: Command, Cwd: ".", Ending: ledger.EndingExited, Exit: exit,
		Started: r.now, Ended: r.now.Add(400 * time.Millisecond), Output: r.Blob(output),
	}
	if len(outcomes) > 0 {
		var err error
		receipt.Outcomes, err = ledger.WriteOutcomes(ledger.Blobs(r.Dir), outcomes)
		r.check(err)
		receipt.Tests = &ledger.Counts{}
	}
	for _, outcome := range outcomes {
		if receipt.Tests.Count(outcome); outcome.Status.Red() && len(receipt.Red) < 20 {
			receipt.Red = append(receipt.Red, outcome)
		}
	}
	if change != nil {
		change(receipt)
	}
	r.Turn("planner", "build", Command, fmt.Sprint("exit ", exit), exit == 0, &ledger.CommandStarted{Step: "verify", Origin: ledger.OriginStep, Command: Command}, receipt)
}

// End ends and seals the run, and returns its folder.
func (r *Record) End(end ledger.RunEnded) string {
	grade := ledger.GradeBlocked
	if end.End == ledger.EndCompleted {
		grade = ledger.GradeAdvanced
	}
	r.Add(&ledger.GateGraded{Phase: ledger.PhaseTest, Grade: grade}, &ledger.PhaseEntered{Phase: ledger.PhaseReport}, &end, &ledger.Seal{})
	r.check(r.file.Close())
	return r.Dir
}

// Passed makes a whole record of a success.
func Passed(t testing.TB, logDir, id string) string {
	r := Begin(t, logDir, id, "tide")
	r.Step(0, strings.NewReader("BUILD SUCCESS\n"), []ledger.Outcome{{Class: "TideTest", Name: "rises", Status: ledger.Passed}}, nil)
	return r.End(ledger.RunEnded{End: ledger.EndCompleted})
}

// Broken makes a whole record of a build that did not compile.
func Broken(t testing.TB, logDir, id string) string {
	const cause = "[ERROR] /workspace/tide/src/main/java/Tide.java:[14,9] cannot find symbol"
	r := Begin(t, logDir, id, "reef")
	r.Step(1, strings.NewReader("[INFO] Compiling 1 source file\n"+cause+"\n[INFO] BUILD FAILURE\n"), nil, func(r *ledger.Receipt) { r.Errors = []string{cause} })
	return r.End(ledger.RunEnded{End: ledger.EndBlocked, Reason: "The sources do not compile.", Next: "Mend the error, or try another commit with `--ref`."})
}

// Markup is text that would do something in a terminal, in Markdown or in a page, were it not escaped.
const Markup = "\x1b]0;title\a\x1b[31m<img src=x onerror=alert(1)> [link](javascript:alert(1)) | `*x*` \u202e"

// Marked makes a whole record of a partial result with a model and an advisor, in which every text holds Markup.
func Marked(t testing.TB, logDir, id string) string {
	r := Begin(t, logDir, id, "kelp"+Markup)
	r.Add(&ledger.ModelRequest{Model: "actor" + Markup, Usage: &ledger.Usage{In: 1200, Out: 85, Cached: 1000}, Text: Markup})
	r.Turn("model", "advisor", Markup, Markup, true, &ledger.ModelRequest{Advisor: true, Model: "advisor"}, &ledger.Advice{Question: Markup, Answer: Markup})
	r.Add(&ledger.Repaired{Repair: ledger.Repair{Kind: ledger.RepairVariable, Reason: Markup, Env: map[string]string{"TZ": Markup}}})
	r.Step(1, strings.NewReader(Markup+"\n"), []ledger.Outcome{
		{Module: "core", Class: "TideTest", Name: "rises", Status: ledger.Passed, Flaky: true},
		{Module: "core", Class: "TideTest", Name: "waits", Status: ledger.Skipped},
		{Module: "web" + Markup, Class: "PageTest", Name: Markup, Status: ledger.Failed, Message: Markup + "\n\tat PageTest.java:7"},
	}, func(r *ledger.Receipt) {
		r.Errors = []string{"```", Markup}
		r.Modules = []ledger.Module{{Name: Markup, Status: "failure", Goals: []ledger.Goal{{Name: Markup, Status: "failed"}}}}
		r.Reports = []ledger.Report{{Path: Markup, Unreadable: Markup}, {Path: "old.xml", SetAside: "the command did not write it"}}
	})
	return r.End(ledger.RunEnded{End: ledger.EndCompleted, Next: Markup})
}

// Chat appends turns in which a model runs a command and is shown 4 KB of its output.
func (r *Record) Chat(turns int) {
	shown := "exit 0\n" + strings.Repeat("[INFO] Compiling 12 source files with javac to \"target/classes\"\n", 64)
	output := r.Blob(strings.NewReader(shown))
	for i := range turns {
		command := fmt.Sprintf("grep -rn Tide%d src", i)
		r.Add(&ledger.ModelRequest{Model: "actor", Usage: &ledger.Usage{In: 2000 + i%97*40, Out: 90}, Text: "Looking at the sources."})
		r.Turn("model", "bash", command, shown, true, &ledger.CommandStarted{Origin: ledger.OriginActor, Command: command},
			&ledger.Receipt{Origin: ledger.OriginActor, Command: command, Cwd: ".", Ending: ledger.EndingExited, Started: r.now, Ended: r.now, Output: output})
	}
}
