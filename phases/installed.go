package phases

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// noteInstalls records what a shell has installed outside the checkout since the last job ended.
// The recipe would lack it, so only a clean pass can show that it was not needed.
func (r *Run) noteInstalls(ctx context.Context) error {
	if r.idleSince.IsZero() || r.config.LastVisit == nil || r.config.LastVisit().Before(r.idleSince) || r.Evidence().Pass.Checkout == nil {
		return nil
	}
	// An age, since the sandbox may have a clock of its own. Files may vanish or be closed to find.
	const script = `find "$1" "$2" ! -type d -cmin "-$3" -print0 2>/dev/null; [ $? -le 1 ]`
	age := fmt.Sprintf("%.6f", time.Since(r.idleSince).Minutes())
	out, err := sandbox.Output(ctx, r.Workspace(), sandbox.Command{Argv: []string{"sh", "-c", script, "sh", sandbox.Home, sandbox.Dependencies, age}, Dir: "/"})
	if err != nil {
		return err
	}
	const named = 10
	var changes []ledger.Change
	for name := range strings.SplitSeq(string(out), "\x00") {
		if set := r.Ecosystems(); len(changes) < named && set.IsInstalled(name) && !set.Files.Noise.Match(name) {
			changes = append(changes, ledger.Change{Path: name, Kind: ledger.ChangeShadow})
		}
	}
	if changes == nil {
		return nil
	}
	return r.Record(&ledger.ChangedOutside{Changes: changes})
}
