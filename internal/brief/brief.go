// Package brief folds a record into what a model needs to take a run over: the task, what stands
// in the way, and what was tried.
package brief

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// Sizes, in bytes or entries, that keep a brief near 1,500 tokens.
const (
	commandSize = 400
	lineSize    = 240
	tailSize    = 1600
	resultSize  = 1500
	mostListed  = 12
	mostFiles   = 60
)

// A Brief is the state of a run, in words.
type Brief struct {
	Turns []Turn
	// Consulted counts the turns of the current phase in which the advisor was asked, answered or not.
	Consulted  int
	evidence   *ci.Evidence
	assessment ci.Assessment
	open       Turn
}

// A Turn is a call and what came of it.
type Turn struct {
	Call   *ledger.ToolCall
	Result *ledger.ToolResult
	// cause is what a step that failed in this turn said first.
	cause     string
	consulted bool
}

// Load folds the record in dir. Of several parts it takes the first that has not ended. A turn that is under way is left out.
func Load(dir string) (*Brief, error) {
	whole, parts := &ci.Evidence{Blobs: ledger.Blobs(dir)}, map[string]*Brief{}
	err := ledger.Read(dir, whole.Add, func(event ledger.Event) {
		if parts[event.Part] == nil {
			parts[event.Part] = &Brief{}
		}
		parts[event.Part].add(event.Payload)
	})
	if err != nil {
		return nil, err
	}
	e := whole.Unfinished()
	b := cmp.Or(parts[e.Part], &Brief{})
	b.evidence, b.assessment = e, ci.Assess(e)
	return b, nil
}

func (b *Brief) add(payload ledger.Payload) {
	switch p := payload.(type) {
	case *ledger.ToolCall:
		b.open = Turn{Call: p}
	case *ledger.Receipt:
		if b.open.cause = ""; len(p.Red) > 0 {
			b.open.cause = p.Red[0].Message
		} else if p.Step != "" && !p.Passed() {
			b.open.cause = strings.Join(p.Errors, " ")
		}
	case *ledger.ToolResult:
		if b.open.Result = p; b.open.Call != nil {
			b.Turns, b.open = append(b.Turns, b.open), Turn{}
		}
	case *ledger.PhaseEntered:
		b.Consulted = 0
	case *ledger.ModelRequest:
		if p.Advisor && !b.open.consulted {
			b.Consulted, b.open.consulted = b.Consulted+1, true
		}
	}
}

// Part returns the name of the part that the brief is about, or "" if there is only one.
func (b *Brief) Part() string { return b.evidence.Part }

// Text returns the whole brief in at most limit bytes. Files, which may be nil, are the repository's.
func (b *Brief) Text(files fs.FS, limit int) string {
	failure := llm.Clip(b.Failure(), limit/2)
	task := llm.Clip(b.Task()+listing(files, b.evidence.Intended().Basis != ledger.BasisWorkflow), (limit-len(failure))*2/3)
	return task + llm.Clip(b.Tried(), limit-len(failure)-len(task)) + failure
}

// Task says what is to be done, and with what.
func (b *Brief) Task() string {
	var out strings.Builder
	e, plan := b.evidence, b.evidence.Needs()
	fmt.Fprintf(&out, "Repository %s, phase %s.\n", e.Start.Repository.Title(), e.Phase)
	if e.Part != "" {
		fmt.Fprintf(&out, "This is the part %s of the repository; the others have workspaces of their own.\n", e.Part)
	}
	if date := e.Start.Repository.CommitTime; !date.IsZero() {
		fmt.Fprintf(&out, "The commit is of %s.\n", date.UTC().Format(time.DateOnly))
	}
	if e.Start.Goal != "" {
		fmt.Fprintf(&out, "The user's task: %s\n", e.Start.Goal)
	}
	var provided []string
	for _, got := range e.Pass.Provisioned {
		if got.Problem == "" && got.Toolchain != nil {
			provided = append(provided, got.Toolchain.Wanted.Name+" "+got.Toolchain.Version)
		} else if got.Problem == "" && (got.Service != nil || len(got.Packages) > 0) {
			provided = append(provided, ci.Lack(got).String())
		}
	}
	slices.Sort(provided)
	list(&out, "Provided", slices.Compact(provided))
	list(&out, "Variables", Assignments(plan.OwnEnv()))
	if len(plan.Steps) > 0 {
		fmt.Fprintf(&out, "Plan, from %s:\n", cmp.Or(plan.Cell, string(plan.Basis), "an Actor"))
	}
	for _, step := range plan.Steps {
		state := "not run"
		if i := slices.IndexFunc(b.assessment.Steps, func(s ci.StepResult) bool { return s.ID == step.ID && s.Receipt != nil }); i >= 0 {
			state = string(b.assessment.Steps[i].State)
		}
		words := append(Assignments(step.Env), strings.TrimSpace(step.Command))
		if step.Cwd != "." && step.Cwd != "" {
			words = slices.Insert(words, 0, "cd "+step.Cwd+";")
		}
		fmt.Fprintf(&out, "- %s (%s, %s, %s): %s\n", step.ID, step.Role, step.Source, state, llm.Clip(strings.Join(words, " "), commandSize))
	}
	if plan.Pinned() {
		out.WriteString("The steps are pinned, and cannot be amended.\n")
	}
	var leftOut, cells []string
	for _, omission := range plan.LeftOut {
		leftOut = append(leftOut, text.Clip(text.Line(omission.What), 60))
	}
	list(&out, "Left out of the plan", leftOut)
	if e.Draft != nil && !plan.Pinned() {
		for _, other := range e.Draft.Plans {
			if other.Cell != plan.Cell && other.Cell != "" {
				cells = append(cells, other.Cell)
			}
		}
	}
	list(&out, "Other cells", cells)
	var caps []string
	for _, check := range b.assessment.Unconfirmed {
		if check.Caps && e.Start.Mode != ledger.ModeFollowUp {
			caps = append(caps, text.Clip(strings.TrimSuffix(check.Text, "."), lineSize))
		}
	}
	list(&out, "What rules out success so far", caps)
	return out.String()
}

// Failure says what stands in the way: the first step that ran and is not complete, with its
// errors and the end of its output, or else what the gates lack.
func (b *Brief) Failure() string {
	a, e := &b.assessment, b.evidence
	if e.Start.Mode == ledger.ModeFollowUp {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n# In the way\n")
	step := Failing(a)
	for _, phase := range []ledger.Phase{ledger.PhaseProvision, ledger.PhaseAnalyze, ledger.PhaseBuild, ledger.PhaseTest} {
		if missing := a.Missing[phase]; len(missing) > 0 && (step == nil || phase == ledger.PhaseProvision) {
			return out.String() + llm.Clip(strings.Join(missing, "\n"), tailSize) + "\n"
		}
	}
	if step == nil {
		return out.String() + "Nothing.\n"
	}
	r := step.Receipt
	fmt.Fprintf(&out, "Step %s: %s\n", step.ID, cmp.Or(step.Problem, "It exited 0, but tests are red."))
	if r.Tests != nil {
		fmt.Fprintf(&out, "Tests: %d passed, %d failed, %d errors, %d skipped.\n", r.Tests.Passed, r.Tests.Failed, r.Tests.Errors, r.Tests.Skipped)
	}
	return out.String() + Causes(e.Blobs, r.Receipt) + "\n"
}

// Causes says why a command failed, and nothing twice: its red tests or else its first errors, then the end of its output.
func Causes(blobs ledger.Blobs, r *ledger.Receipt) string {
	var out strings.Builder
	// Many red tests share a few causes; the first test of each tells enough.
	var said []string
	explained := false
	for _, red := range r.Red {
		message := text.Clip(text.Line(red.Message), lineSize)
		explained = explained || message != "" && (!red.NotATest || strings.Contains(red.Message, "\n"))
		if (message == "" || !slices.Contains(said, message)) && len(said) < mostListed/2 {
			said = append(said, message)
			name := strings.Trim(red.ID(), "#")
			if red.Line > 0 {
				name += fmt.Sprintf(" (%s:%d)", red.File, red.Line)
			}
			fmt.Fprintf(&out, "red %s: %s\n", text.Clip(text.Line(name), lineSize), cmp.Or(message, "no message"))
		}
	}
	// Under tests that say why they failed, the rest is mostly warnings.
	size := int64(tailSize)
	if explained {
		size /= 4
	}
	end := tail(blobs, r.Output, size)
	for _, line := range r.Errors {
		if !explained && !strings.Contains(end, line) {
			fmt.Fprintf(&out, "error: %s\n", text.Clip(text.Terminal(line), lineSize))
		}
	}
	fmt.Fprintf(&out, "Its output, of %s, ends:\n%s", text.Bytes(r.Output.Size), strings.TrimSpace(text.Fenced(end)))
	return out.String()
}

// Failing returns the first step that ran and did not pass or has red tests, or nil.
func Failing(a *ci.Assessment) *ci.StepResult {
	for i, step := range a.Steps {
		if r := step.Receipt; r != nil && (step.State != ci.StepComplete || r.Tests != nil && r.Tests.Red() > 0) {
			return &a.Steps[i]
		}
	}
	return nil
}

// Tried lists the repairs in force and the latest turns, and repeats what a model's last calls showed.
func (b *Brief) Tried() string {
	var out strings.Builder
	out.WriteString(InForce(b.evidence))
	// What the planner provided without trouble is in Task.
	turns := slices.DeleteFunc(slices.Clone(b.Turns), func(t Turn) bool { return t.Call.Actor == "planner" && t.Result.OK })
	turns = turns[max(len(turns)-mostListed, 0):]
	for i, turn := range turns {
		// Only a model's calls have IDs. What the build tool showed is in Failure.
		recent := i >= len(turns)-3 && turn.Call.ID != "" && turn.Call.Tool != "build"
		result, size := turn.Result.Summary, 0
		if recent || turn.Call.Tool == "advisor" {
			size = resultSize
		} else if turn.Call.Tool == "project" && !turn.Result.OK {
			result, size = "failed", resultSize/2
		}
		fmt.Fprintf(&out, "%d. %s %s → %s\n", turn.Call.Turn, turn.Call.Tool, turn.Call.Summary, result)
		// A later repair may have buried the first cause.
		if turn.cause != "" && i < len(turns)-1 {
			fmt.Fprintf(&out, "   %s\n", text.Clip(text.Line(turn.cause), lineSize))
		}
		if size > 0 {
			out.WriteString(strings.TrimSpace(text.Fenced(llm.Clip(cmp.Or(turn.Result.Text, turn.Result.Summary), size))) + "\n")
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return "\n# So far (a number is a ref for search)\n" + out.String()
}

// InForce returns a line for each repair that is in force, with the number by which it can be dropped.
func InForce(e *ci.Evidence) string {
	var out strings.Builder
	for _, repair := range e.Kept() {
		whose := ""
		if repair.Signature != "" {
			whose = ", the planner's guess"
		}
		fmt.Fprintf(&out, "In force (repair %d%s): %s\n", repair.Sequence, whose, text.Clip(text.Line(cmp.Or(repair.Command, repair.Path, repair.Reason)), lineSize))
	}
	return out.String()
}

// rule matches the lines that runners draw, and captures a short piece of one.
var rule = lazy.Compile(`(===)={5,}|(___)_{5,}|(---)-{5,}|(!!!)!{5,}|(_ _ )(?:_ ){5,}`)

// tail returns the last whole lines of an output, without colour and with short rules.
func tail(blobs ledger.Blobs, output ledger.Blob, size int64) string {
	file, err := blobs.Open(output)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	// An output that is only a little longer comes whole, which costs less than a request to read its start.
	var from int64
	if output.Size > 2*size {
		from = output.Size - size
	}
	data, _ := io.ReadAll(io.NewSectionReader(file, from, output.Size-from))
	end := rule().ReplaceAllString(text.Terminal(string(data)), "$1$2$3$4$5")
	lines := strings.Split(strings.TrimSpace(end), "\n")
	if from > 0 && len(lines) > 1 {
		lines = lines[1:]
	}
	for i, line := range lines {
		lines[i] = text.Clip(line, commandSize)
	}
	return strings.Join(lines, "\n")
}

func listing(files fs.FS, hint bool) string {
	if files == nil {
		return ""
	}
	entries, _ := fs.ReadDir(files, ".")
	var names []string
	for _, entry := range entries {
		if name := text.Line(entry.Name()); entry.IsDir() {
			names = append(names, name+"/")
		} else {
			names = append(names, name)
		}
	}
	listed := "Files: " + strings.Join(some(names, mostFiles), " ") + "\n"
	if !hint {
		return listed
	}
	return listed + testConfiguration(files)
}

// Assignments returns NAME=value for each variable, in order, with long values cut short.
func Assignments(env map[string]string) (words []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		words = append(words, name+"="+text.Clip(env[name], 80))
	}
	return words
}

func list(out *strings.Builder, label string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(out, "%s: %s\n", label, strings.Join(some(items, mostListed), "; "))
	}
}

func some(items []string, most int) []string {
	if len(items) > most {
		return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return items
}
