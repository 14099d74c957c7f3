package view

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

// Moment writes a time as reports and pages show it.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// Revision returns a repository's short commit, with "+" if the folder had changes that are in no commit.
func Revision(repository ledger.Repository) string {
	commit := repository.Commit[:min(len(repository.Commit), 7)]
	if repository.Dirty && commit != "" {
		commit += "+"
	}
	return commit
}

// TestName returns the name by which a test is shown.
func TestName(o ledger.Outcome) string {
	if o.Class == "" || o.Name == "" {
		return o.Class + o.Name
	}
	return o.ID()
}

// Failure returns what a red test said, under its file and line unless it names them itself.
func Failure(o ledger.Outcome) string {
	message := strings.TrimSpace(o.Message)
	if o.File == "" || o.Line == 0 {
		return message
	}
	if base := path.Base(o.File) + ":"; strings.HasPrefix(message, base) {
		return strings.ReplaceAll("\n"+message, "\n"+base, "\n"+o.File+":")[1:]
	}
	return strings.TrimSpace(fmt.Sprintf("%s:%d\n%s", o.File, o.Line, message))
}

// Outcome says what came of a turn.
func Outcome(turn *trajectory.Turn) string {
	if !turn.Finished {
		return "did not finish"
	}
	return turn.Result
}

// Took returns a turn's duration, or "" if it did not finish.
func Took(turn *trajectory.Turn) string {
	if !turn.Finished {
		return ""
	}
	return text.Seconds(turn.Seconds)
}

// StepResult says what came of a step, such as "failed, exit 1; 9 passed, 1 failed".
func StepResult(step resultcard.Step) string {
	words := strings.ReplaceAll(string(step.Status), "_", " ")
	if step.Status == ci.StepMissing {
		words = "not run"
	}
	if step.Exit != nil && *step.Exit != 0 {
		words += fmt.Sprintf(", exit %d", *step.Exit)
	}
	if step.Tests != nil {
		words += "; " + resultcard.TestWords(step.Tests, false)
	}
	return words
}

// ReceiptWords says how a command ended, such as "exit 1 after 6.9s; 9 passed, 1 failed".
func ReceiptWords(r *ledger.Receipt) string {
	words := fmt.Sprintf("exit %d", r.Exit)
	if !r.Finished() {
		words = "did not finish (" + string(r.Ending) + ")"
	}
	words += " after " + text.Duration(r.Ended.Sub(r.Started))
	if r.Tests != nil {
		words += "; " + resultcard.TestWords(r.Tests, !r.Finished())
	}
	return words
}

// Spans splits a sentence of the record at its backquotes: the parts at odd places are commands.
// A sentence whose backquotes do not pair up is one part.
func Spans(sentence string) []string {
	if parts := strings.Split(sentence, "`"); len(parts)%2 == 1 {
		return parts
	}
	return []string{sentence}
}
