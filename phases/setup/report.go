package setup

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// leaveReport puts the report of a run that is over beside the checkout, in its first workspace, if that can be done quickly.
func (s *Session) leaveReport(ctx context.Context, card resultcard.Card) {
	if card.Seal == "" || card.Report == "" || s.request.Remove || s.discard || s.ws == nil {
		return
	}
	report, err := os.Open(filepath.Join(card.Record, card.Report))
	if err != nil {
		return
	}
	defer report.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	ws := s.ws
	if s.vacated { // A part lets go of its workspace as it ends.
		if ws, err = s.driver.Open(ctx, s.ws.Info().Name); err != nil {
			return
		}
		defer ws.Close()
	}
	const script = `rm -f -- "$1" && cat >"$1"`
	_ = sandbox.Run(ctx, ws, sandbox.Command{Argv: []string{"sh", "-c", script, "sh", path.Join(sandbox.Root, card.Report)}, Stdin: report})
}
