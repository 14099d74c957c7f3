// Package sandboxtest is the conformance suite for sandbox drivers: it checks the contracts of
// package sandbox through its interfaces alone.
package sandboxtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sag/sag/sandbox"
)

// Options say what a driver cannot do, or may not in this place. The zero value checks all but services.
type Options struct {
	// HostNetwork runs every workspace on the host's network, and leaves out the checks of its own.
	HostNetwork bool
	// NoLimits leaves out the check of Spec.Memory.
	NoLimits bool
	// Redis is an image of Redis, with which a ServiceHost is checked. Without it, none is.
	Redis string
	// ServicesForget leaves out the check that a service's volumes outlast its stop.
	ServicesForget bool
}

// patience bounds every wait. It is no measure of speed.
const patience = 3 * time.Minute

// Run checks a driver, in subtests. It removes the workspaces and caches that it makes, and needs no
// network beyond loopback.
func Run(t *testing.T, driver sandbox.Driver, options Options) {
	shared := suite{T: t, driver: driver, options: options}
	shared.ws = shared.create(shared.spec())
	var lanes sync.WaitGroup
	for _, checks := range [][]check{inShared, inOwn} {
		lanes.Go(func() {
			for _, check := range checks {
				t.Run(check.name, func(t *testing.T) {
					s := shared
					s.T = t
					check.run(s)
				})
			}
		})
	}
	lanes.Wait()
}

type check struct {
	name string
	run  func(suite)
}

// inOwn has the checks that mostly wait for workspaces of their own. They run beside the others.
var inOwn = []check{{"Lifecycle", lifecycle}, {"Caches", caches}, {"Memory", memory}, {"Snapshots", snapshots}, {"LoopbackOnly", loopbackOnly}}

var inShared = []check{
	{"ExitStatus", exitStatus},
	{"Environment", environment},
	{"BadCommands", badCommands},
	{"Output", output},
	{"SlowWriter", slowWriter},
	{"Streaming", streaming},
	{"Stdin", stdin},
	{"FailedWriter", failedWriter},
	{"Concurrent", concurrent},
	{"Cancel", cancel},
	{"Leftovers", leftovers},
	{"Linger", linger},
	{"Terminal", terminal},
	{"Files", files},
	{"BadNames", badNames},
	{"Unprivileged", unprivileged},
	{"Toolchains", toolchains},
	{"Host", host},
	{"Network", ownNetwork},
	{"Services", services},
}

// A suite is one check's view of the driver, and of a workspace that the checks share.
type suite struct {
	*testing.T
	driver  sandbox.Driver
	options Options
	ws      sandbox.Workspace
}

func unique() string { return "sag-test-" + strings.ToLower(rand.Text()[:10]) }

func (s suite) spec() sandbox.Spec {
	return sandbox.Spec{Name: unique(), HostNetwork: s.options.HostNetwork}
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) create(spec sandbox.Spec) sandbox.Workspace {
	s.Helper()
	ws, err := s.driver.Create(s.Context(), spec)
	s.must(err)
	s.removeLater(ws)
	return ws
}

func (s suite) removeLater(ws sandbox.Workspace) {
	s.Cleanup(func() {
		ws.Close()
		if err := s.driver.Remove(context.Background(), ws.Info().Name); err != nil && !errors.Is(err, sandbox.ErrNotFound) {
			s.Errorf("Remove: %v", err)
		}
	})
}

// in returns the suite with another workspace.
func (s suite) in(ws sandbox.Workspace) suite {
	s.ws = ws
	return s
}

// reopened returns the suite with its workspace opened once more.
func (s suite) reopened() suite {
	s.Helper()
	ws, err := s.driver.Open(s.Context(), s.ws.Info().Name)
	s.must(err)
	s.Cleanup(func() { ws.Close() })
	return s.in(ws)
}

func script(text string, args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"bash", "-c", text, "bash"}, args...)}
}

// exec returns a command's status and both its streams.
func (s suite) exec(cmd sandbox.Command) (int, string) {
	s.Helper()
	ctx, stop := context.WithTimeout(s.Context(), patience)
	defer stop()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	status, err := s.ws.Exec(ctx, cmd)
	if err != nil {
		s.Fatalf("%q: %v\n%s", cmd.Argv, err, &out)
	}
	return status, out.String()
}

// expect checks that a command exits 0 and prints want.
func (s suite) expect(cmd sandbox.Command, want string) {
	s.Helper()
	if status, got := s.exec(cmd); status != 0 || got != want {
		s.Errorf("%q: status %d and output %q, want 0 and %q", cmd.Argv, status, got, want)
	}
}

// refuse checks that a command fails.
func (s suite) refuse(cmd sandbox.Command) {
	s.Helper()
	if status, got := s.exec(cmd); status == 0 {
		s.Errorf("%q succeeded: %s", cmd.Argv, got)
	}
}

// A watched is a writer that can be waited on.
type watched struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *watched) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *watched) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.String()
}

// A job is a command that runs in the background.
type job struct {
	watched
	done   chan struct{}
	status int
	err    error
}

func (s suite) start(ctx context.Context, cmd sandbox.Command) *job {
	j := &job{done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = j, j
	go func() {
		defer close(j.done)
		j.status, j.err = s.ws.Exec(ctx, cmd)
	}()
	return j
}

// await waits until the job has printed text.
func (s suite) await(j *job, text string) {
	s.Helper()
	for deadline := time.Now().Add(patience); !strings.Contains(j.String(), text); time.Sleep(5 * time.Millisecond) {
		select {
		case <-j.done:
			if !strings.Contains(j.String(), text) {
				s.Fatalf("the command ended with status %d and error %v, and did not print %q: %q", j.status, j.err, text, j)
			}
		default:
			if time.Now().After(deadline) {
				s.Fatalf("the command did not print %q: %q", text, j)
			}
		}
	}
}

func (s suite) wait(j *job) (int, error) {
	s.Helper()
	select {
	case <-j.done:
	case <-time.After(patience):
		s.Fatalf("Exec did not return; the command printed %q", j)
	}
	return j.status, j.err
}
