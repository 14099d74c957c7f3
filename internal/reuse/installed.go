package reuse

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/sandbox"
)

// Installed looks in a fork for what the commands of some receipts wrote in the home or among the
// checkout's packages. If they wrote anything, it says so as Decision.Empty does.
func (c *Case) Installed(ctx context.Context, ws sandbox.Workspace, receipts []ci.Receipt) (string, error) {
	root := c.Snapshot.Pass.Checkout.Path
	for _, r := range receipts {
		stamp := func(t time.Time) string { return fmt.Sprintf("@%d.%09d", t.Unix(), t.Nanosecond()) }
		const script = `find "$1" "$2" -name .git -prune -o ! -type d -newermt "$3" ! -newermt "$4" -print0 2>/dev/null; [ $? -le 1 ]`
		out, err := sandbox.Output(ctx, ws, sandbox.Command{Argv: []string{"sh", "-c", script, "sh", sandbox.Home, root, stamp(r.Started), stamp(r.Ended)}})
		if err != nil {
			return "", err
		}
		for name := range strings.SplitSeq(string(out), "\x00") {
			installed := strings.HasPrefix(name, sandbox.Home+"/") || c.Set.IsInstalled(name)
			if installed && !c.Set.Files.Noise.Match(name) && !c.Set.Reuse.Scratch.Match(name) {
				return fmt.Sprintf("%s installs something, such as %s", text.Code(text.Clip(text.Line(r.Command), 80)), name), nil
			}
		}
	}
	return "", nil
}
