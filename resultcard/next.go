package resultcard

import (
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/shell"
)

// advice says what to try after a run that is no success. It names no path of the machine, since reports repeat it.
func advice(e *ci.Evidence, a *ci.Assessment) string {
	var sentences []string
	// Older records advise commands without their arguments, which the sentences below have whole.
	if e.End != nil && e.End.Next != "" && !strings.HasPrefix(e.End.Next, "Read their output with `sag inspect`") && !strings.HasPrefix(e.End.Next, "Read its output with `sag inspect`") {
		sentences = append(sentences, e.End.Next)
	}
	if a.Verdict == ci.Success {
		return strings.Join(sentences, " ")
	}
	sentences = append(sentences, "Read the output with `sag inspect "+shell.Quote(e.Start.RunID)+"`.")
	if workspace := failedIn(e, a); workspace != "" {
		sentences = append(sentences, "Look around in the workspace with `sag shell "+shell.Quote(workspace)+"`.")
	}
	// They are recorded with the first part, whichever met them. The last ones are nearest to the failure.
	// A line to copy comes last, with nothing after it.
	refusals := e.EachPart()[0].Refusals
	return strings.Join(append(sentences, refusals[max(0, len(refusals)-3):]...), " ")
}

// failedIn returns the workspace in which a step did not pass, if the run kept it.
func failedIn(e *ci.Evidence, a *ci.Assessment) string {
	if !e.Start.Keeps || e.End == nil || e.End.End.Resumable() {
		return ""
	}
	for _, part := range a.Parts {
		if part.Started && part.Verdict != ci.Success {
			return part.Workspace
		}
	}
	if e.EachPart()[0].Pass.Checkout == nil {
		return ""
	}
	return e.Start.Workspace
}
