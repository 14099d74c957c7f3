package apps

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox/supervise"
)

// A Port is where a Process listens in the workspace.
type Port struct {
	netip.AddrPort
	// Status is that of its answer to GET /, or 0 if it does not speak HTTP.
	Status int
	// Host is the name by which to ask it: localhost, unless it refuses that and takes 127.0.0.1.
	Host string
}

// A Process is a terminal whose output is followed and whose ports are watched. Its methods are for one goroutine.
type Process struct {
	Terminal ledger.Terminal
	// Ports has those that were found so far, the likeliest to be wanted first.
	Ports []Port

	runner *Runner
	began  time.Time
	// ended is closed when it no longer runs and all its output has been read.
	ended chan struct{}
	// ticks is its processor time when it was last seen at work.
	ticks int
	// asked says when each port that is not in Ports was first asked for an answer.
	asked map[uint16]time.Time

	mu              sync.Mutex
	last            tail
	active, crashed time.Time
	// named has the long numbers of its output, which may be ports.
	named []string
}

const longNumber tooling.Pattern = `\b[3-6]\d{4}\b`

// Start starts a terminal, and does not wait for it to be ready.
func (r *Runner) Start(ctx context.Context, terminal ledger.Terminal) (*Process, error) {
	c := r.config
	p := &Process{Terminal: terminal, runner: r, began: time.Now(), active: time.Now(), ended: make(chan struct{}), asked: map[uint16]time.Time{}}
	offset, err := supervise.Mark(ctx, c.Workspace, terminal.Name)
	if err != nil {
		return nil, err
	}
	terminal.Port, terminal.Ready = 0, ""
	if err := supervise.Start(ctx, c.Workspace, supervise.Observed(terminal), c.Root, c.Env, c.Timeout); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", terminal.Name, err)
	}
	go func() {
		defer close(p.ended)
		// This fails only when the workspace has closed, and the terminal has then ended too.
		_ = eachLine(func(w io.Writer) error {
			return supervise.Follow(context.WithoutCancel(ctx), c.Workspace, terminal.Name, offset, w)
		}, p.printed)
	}()
	return p, nil
}

func (p *Process) printed(line string) {
	p.runner.config.Output(p.Terminal.Name, line)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last.add(line)
	if p.active = time.Now(); p.runner.config.Ecosystems.Apps.Crashed.Match(line) {
		p.crashed = p.active
	}
	p.named = append(p.named[max(len(p.named)-1000, 0):], longNumber.Regexp().FindAllString(line, 4)...)
}

// Stop ends the process, and waits for its last output.
func (p *Process) Stop(ctx context.Context) error {
	if err := supervise.Stop(ctx, p.runner.config.Workspace, p.Terminal.Name); err != nil {
		return err
	}
	select {
	case <-p.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Ended reports whether the process no longer runs. One that ended by itself, with a status other than 0, has a *Failure.
func (p *Process) Ended(ctx context.Context) (bool, error) {
	select {
	case <-p.ended:
	default:
		return false, nil
	}
	all, err := supervise.List(ctx, p.runner.config.Workspace)
	if exit := all[p.Terminal.Name].Exit; err == nil && exit != nil && *exit != 0 {
		err = p.failure("exited %d", *exit)
	}
	return true, err
}

func (p *Process) failure(format string, args ...any) *Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &Failure{p.Terminal.Command, fmt.Sprintf(format, args...), slices.Clone(p.last)}
}

const (
	// FirstEphemeral is where Linux begins to hand out ports to those who ask for any, as build tools' daemons do.
	FirstEphemeral = 32768
	// settled is how long a process must have been idle to count as done with starting.
	settled = 2 * time.Second
	// maxPorts and maxStarts bound what one process gets.
	maxPorts, maxStarts = 8, 3
)

// Look adds to Ports those that have come up since, and returns them. If the process will not come up, the error is a *Failure.
func (p *Process) Look(ctx context.Context) (found []Port, err error) {
	c := p.runner.config
	activity, err := supervise.Observe(ctx, c.Workspace, p.Terminal.Name)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	// A reloader that only polls its files stays below a twentieth of a processor.
	if worked := max(activity.Ticks-p.ticks, p.ticks-activity.Ticks); float64(worked) > 5*time.Since(p.active).Seconds() {
		p.active, p.ticks = time.Now(), activity.Ticks
	}
	idle, crashed, named := time.Since(p.active), p.crashed, slices.Clone(p.named)
	p.mu.Unlock()

	for _, address := range activity.Listeners {
		port := address.Port()
		chosen := port < FirstEphemeral || int(port) == p.Terminal.Port || slices.Contains(named, strconv.Itoa(int(port)))
		known := slices.ContainsFunc(p.Ports, func(known Port) bool { return known.Port() == port })
		if known || len(p.Ports) == maxPorts || int(port) != p.Terminal.Port && slices.Contains(c.Ecosystems.Apps.Debuggers, int(port)) ||
			!chosen && (idle < settled || !p.asked[port].IsZero()) {
			continue
		}
		p.asked[port] = cmp.Or(p.asked[port], time.Now())
		// A server may take its port before it has loaded the application, so one that gives no answer is believed only when it is at rest.
		answered, waited := p.runner.ask(ctx, address), time.Since(p.asked[port])
		if crashed.IsZero() && (answered.Status != 0 || chosen && (min(waited, idle) > settled || waited > time.Minute)) {
			found, p.Ports = append(found, answered), append(p.Ports, answered)
		}
	}
	slices.SortStableFunc(p.Ports, func(a, b Port) int { return cmp.Compare(p.rank(a), p.rank(b)) })
	switch {
	case p.isUp():
	case activity.Starts > maxStarts:
		err = p.failure("failed %d times", maxStarts)
	case !crashed.IsZero() && time.Since(crashed) > time.Second:
		err = p.failure("crashed")
	case idle > c.Idle:
		err = p.failure("did nothing for %s, and listens on %s", text.Duration(c.Idle), p.missing())
	case time.Since(p.began) > c.Timeout:
		err = p.failure("listened on %s within %s", p.missing(), text.Duration(c.Timeout))
	}
	return found, cmp.Or(ctx.Err(), err)
}

func (p *Process) missing() string {
	if len(p.Ports) > 0 {
		return fmt.Sprintf("port %d, not on %d,", p.Ports[0].Port(), p.Terminal.Port)
	}
	return "no port"
}

func (p *Process) rank(port Port) int {
	return slices.Index([]bool{int(port.Port()) == p.Terminal.Port, port.Status != 0 && port.Status < 400, port.Status != 0, true}, true)
}

func (p *Process) isUp() bool {
	return len(p.Ports) > 0 && (p.Terminal.Port == 0 || int(p.Ports[0].Port()) == p.Terminal.Port)
}

// Await waits until one of the processes listens, on its terminal's port if that names one, and returns it.
// If none will, the error is the *Failure of the first.
func Await(ctx context.Context, processes ...*Process) (*Process, error) {
	failures := make([]error, len(processes))
	for pause := 50 * time.Millisecond; slices.Contains(failures, nil); pause = min(pause*5/4, time.Second) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
		for i, p := range processes {
			ended, err := p.Ended(ctx)
			switch {
			case failures[i] != nil:
			case ended:
				failures[i] = cmp.Or[error](err, p.failure("ended without listening on a port"))
			default:
				if _, failures[i] = p.Look(ctx); p.isUp() {
					return p, nil
				}
			}
		}
	}
	return nil, cmp.Or(ctx.Err(), failures[0])
}

// AwaitReady waits until the terminal's own Ready command passes, if it has one.
func (p *Process) AwaitReady(ctx context.Context) error {
	c := p.runner.config
	if p.Terminal.Ready == "" || supervise.Start(ctx, c.Workspace, p.Terminal, c.Root, c.Env, min(c.Timeout, 2*time.Minute)) == nil {
		return nil
	}
	return cmp.Or[error](ctx.Err(), p.failure("did not become ready: `%s` fails", text.Line(p.Terminal.Ready)))
}

func (r *Runner) ask(ctx context.Context, address netip.AddrPort) Port {
	byName, byNumber := Port{AddrPort: address, Host: "localhost"}, Port{AddrPort: address, Host: "127.0.0.1"}
	refusals := []int{http.StatusBadRequest, http.StatusForbidden, http.StatusMisdirectedRequest}
	if byName.Status = r.Get(ctx, byName, "/"); slices.Contains(refusals, byName.Status) {
		if byNumber.Status = r.Get(ctx, byNumber, "/"); byNumber.Status != 0 && byNumber.Status != byName.Status {
			return byNumber
		}
	}
	return byName
}

// Get asks a server in the workspace for a path, and returns the status of its answer, or 0. It follows no redirect.
func (r *Runner) Get(ctx context.Context, at Port, path string) int {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	transport := &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 1 << 20, DialContext: func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go r.ingress.Carry(theirs, at.AddrPort)
		return ours, nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s:%d%s", at.Host, at.Port(), path), nil)
	if err != nil {
		return 0
	}
	request.Header.Set("Accept", "*/*")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	// A server whose answer is cut off would log an error. An endless one must not hold the caller up.
	defer time.AfterFunc(time.Second, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<20)
	return response.StatusCode
}
