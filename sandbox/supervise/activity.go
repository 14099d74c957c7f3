package supervise

import (
	"cmp"
	"context"
	_ "embed" // the script that reads /proc
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

//go:embed activity.pl
var activity string

// Activity is what the processes of one terminal are doing.
type Activity struct {
	// Listeners has one address for each of their TCP ports, by rising port.
	Listeners []netip.AddrPort
	// Ticks is the processor time that they have used, in hundredths of a second.
	Ticks int
	// Starts is that of Status.
	Starts int
}

// Observed returns a terminal that keeps a note of its activity, for Observe. That must be done from
// inside it, since a driver may hide one command's open files from the others.
func Observed(terminal ledger.Terminal) ledger.Terminal {
	terminal.Command = shell.Line("perl", "-e", activity, folders+"/"+terminal.Name+"/activity") + terminal.Command
	return terminal
}

// Observe returns the activity of an Observed terminal as of the last second. On the host's network too, it has only the terminal's own sockets.
func Observe(ctx context.Context, ws sandbox.Workspace, name string) (a Activity, err error) {
	dir, err := folder(name)
	if err != nil {
		return a, err
	}
	out, err := sandbox.Output(ctx, ws, bash(`echo "starts $(head -c 20 "$1/status")"; head -c 8192 "$1/activity"; :`, dir))
	for line := range strings.Lines(string(out)) {
		var raw []byte
		var port uint16
		_, _ = fmt.Sscanf(line, "starts %d", &a.Starts)
		_, _ = fmt.Sscanf(line, "ticks %d", &a.Ticks)
		_, _ = fmt.Sscanf(line, "listens %x %x", &raw, &port)
		if address, ok := netip.AddrFromSlice(raw); ok && port != 0 {
			a.Listeners = append(a.Listeners, netip.AddrPortFrom(address.Unmap(), port))
		}
	}
	slices.SortFunc(a.Listeners, func(a, b netip.AddrPort) int { return cmp.Or(cmp.Compare(a.Port(), b.Port()), a.Compare(b)) })
	a.Listeners = slices.CompactFunc(a.Listeners, func(a, b netip.AddrPort) bool { return a.Port() == b.Port() })
	return a, err
}

// Mark comes before a terminal's start. It forgets its earlier activity, and returns the offset at which its output will begin.
func Mark(ctx context.Context, ws sandbox.Workspace, name string) (int64, error) {
	dir, err := folder(name)
	if err != nil {
		return 0, err
	}
	out, err := sandbox.Output(ctx, ws, bash(`mkdir -p "$1" && rm -f "$1/activity" && : >>"$1/log" && stat -c %s "$1/log"`, dir))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
}

// Follow writes what a terminal prints after the first offset bytes, until it no longer runs or ctx ends.
func Follow(ctx context.Context, ws sandbox.Workspace, name string, offset int64, w io.Writer) error {
	dir, err := folder(name)
	if err != nil {
		return err
	}
	// With --pid, tail reads the file to its end once that process has gone. Its waiting shell reaps it.
	cmd := bash(`flock -s "$1/lock" true & tail -s 0.1 --pid $! -c "+$2" -f "$1/log" & wait`, dir, strconv.FormatInt(offset+1, 10))
	cmd.Stdout = w
	return sandbox.Run(ctx, ws, cmd)
}
