package phases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// A Stop is an error that says how a run ends. An Actor or a tool may return one.
type Stop ledger.RunEnded

func (s *Stop) Error() string { return s.Reason }

// spent ends a run whose budget, which the setting gives, is used up.
func spent(budget, setting string) error {
	return &Stop{End: ledger.EndBudget, Reason: "the budget of " + budget + " is spent", Next: "Raise " + setting + " and run again."}
}

const resume = "Carry on with `sag resume`."

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || sandbox.SaysDiskFull(err.Error())
}

// Ending returns how an error ends a run. One that is neither a Stop nor a cancellation is an outage.
func Ending(err error) ledger.RunEnded {
	var stop *Stop
	switch {
	case errors.As(err, &stop):
		return ledger.RunEnded(*stop)
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return ledger.RunEnded{End: ledger.EndInterrupted, Reason: "it was interrupted", Next: resume}
	case diskFull(err):
		return ledger.RunEnded{End: ledger.EndOutage, Reason: "the disk is full: " + err.Error(), Next: "Free some room. " + resume}
	}
	return ledger.RunEnded{End: ledger.EndOutage, Reason: err.Error(), Next: resume}
}

// Finish ends the run, closes its record and returns its card. The cause is the error of Drive or
// Call, or nil. A command that is still running is stopped, and what it has done counts. After an
// interrupt or an outage the record stays unsealed, so that the run can resume. A second Finish
// returns what the first did.
//
// If the end cannot be written, the error says so, and the card shows the run as cut off.
func (r *Run) Finish(ctx context.Context, cause error) (resultcard.Card, error) {
	w := r.whole
	w.finished.Do(func() { w.card, w.fault = w.finish(ctx, cause) })
	return w.card, w.fault
}

func (w *whole) finish(ctx context.Context, cause error) (resultcard.Card, error) {
	defer w.cancel(cause)
	first, err := w.parts[0], error(nil)
	if len(w.parts) == 1 {
		err = first.stop(cause)
	} else {
		err = w.endParts(ctx, cause)
	}
	if end := w.snapshot("").End; end != nil && !end.End.Resumable() {
		event, unsealed := w.config.Record.Seal(w.config.Signer)
		if err = cmp.Or(err, unsealed); unsealed == nil && w.config.Observer != nil {
			w.config.Observer(event)
		}
	}
	card, written := Publish(w.config.Record, w.config.Reporter, w.config.Observer)
	if written == nil && len(w.parts) == 1 && w.config.Fork == nil {
		first.leaveCopies(ctx, card.Report)
	}
	return card, cmp.Or(err, written, w.config.Record.Close())
}

// stop ends what a part is running, and records how it has ended, unless it has already or never began.
func (r *Run) stop(cause error) error {
	// A deadline or an outage may have come while no call was there to return it.
	unseen := context.Cause(r.ctx)
	r.cancel(cause)
	r.turn.Lock()
	defer r.turn.Unlock()
	if j := r.job; j != nil {
		if <-j.done; !errors.Is(j.err, context.Canceled) {
			unseen = cmp.Or(unseen, j.err)
		}
		r.job = nil
	}
	r.stopPrefetch()
	if cause == nil && !r.over() {
		cause = unseen
	}
	defer r.Block("the run was finished")
	e := r.Evidence()
	if e.End != nil || r.Workspace() == nil && e.Phase != ledger.PhaseReport {
		return nil
	}
	end := ledger.RunEnded{End: ledger.EndBlocked}
	if cause != nil {
		end = Ending(cause)
	} else if r.blocked != nil {
		end = *r.blocked
	}
	end = advised(end, e)
	if err := r.lastGate(&end); err != nil {
		return err
	}
	return r.Record(&end)
}

// advised fits the advice to resume to the run.
func advised(end ledger.RunEnded, e *ci.Evidence) ledger.RunEnded {
	if e.Start.Mode == ledger.ModeProject {
		end.Next = strings.Replace(end.Next, "`sag resume`", "`sag resume "+e.Start.RunID+"`", 1)
	} else {
		end.Next = strings.Replace(end.Next, resume, "Start it again.", 1)
	}
	return end
}

// lastGate grades the phase in which the run stopped, and enters the report phase.
func (r *Run) lastGate(end *ledger.RunEnded) error {
	if end.End.Resumable() {
		return nil
	}
	// Red tests that nobody can fix still satisfy their gate.
	r.claimed = end.End == ledger.EndBlocked && r.config.Parent == nil
	if err := r.advance(); err != nil {
		return err
	}
	e := r.Evidence()
	if e.Phase == ledger.PhaseReport {
		if blocked := r.snapshot().blockedBy; blocked != nil {
			// It was killed between its last grading and its end.
			end.Reason = cmp.Or(end.Reason, strings.Join(blocked.Missing, " "))
		} else {
			end.End = ledger.EndCompleted
		}
		return nil
	}
	a := ci.Assess(e)
	missing := r.missing(e, &a)
	if end.Reason == "" && len(missing) > 0 {
		end.Reason = missing[0]
	}
	return r.Record(&ledger.GateGraded{Phase: e.Phase, Grade: ledger.GradeBlocked, Missing: missing}, &ledger.PhaseEntered{Phase: ledger.PhaseReport})
}

// A Reporter writes the report of the record in dir into that folder, and returns its name and content.
type Reporter func(dir string) (name string, content []byte, err error)

// Publish writes what follows from a record that has ended, where it is missing: verdict.json if
// the record is sealed, and the report if reporter is not nil. It returns the card.
func Publish(record *ledger.Writer, reporter Reporter, observer func(ledger.Event)) (resultcard.Card, error) {
	dir := record.Dir()
	card, err := resultcard.Load(dir)
	if err != nil {
		return card, err
	}
	if card.Seal != "" {
		err = writeOnce(filepath.Join(dir, resultcard.VerdictFileName), card.VerdictFile())
	}
	if _, lost := os.Stat(filepath.Join(dir, card.Report)); err != nil || reporter == nil || card.Report != "" && lost == nil {
		return card, err
	}
	name, _, err := reporter(dir)
	if err != nil || name == card.Report {
		return card, err
	}
	event, err := record.Append(&ledger.ReportWritten{Path: name})
	if err != nil {
		return card, err
	}
	if observer != nil {
		observer(event)
	}
	return resultcard.Load(dir)
}

// writeOnce writes a JSON file whole or not at all, and leaves one that is there alone.
func writeOnce(path string, value any) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".partial", append(content, '\n'), 0o600); err != nil {
		return errors.Join(err, os.Remove(path+".partial"))
	}
	return os.Rename(path+".partial", path)
}
