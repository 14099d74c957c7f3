// Package apps starts a repository's applications in a workspace, finds their ports by seeing what
// listens, and forwards those to the host's loopback. It needs nothing of a driver but Exec.
//
// Most callers want setup.Up, which also sets the repository up and finds the commands.
package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// Config says where applications run. Workspace and Root are required.
type Config struct {
	Workspace sandbox.Workspace
	// Root is the checkout's folder, and Env the steps' environment.
	Root string
	Env  map[string]string
	// Ecosystems knows the reloaders and debuggers. Nil means the built-in ones.
	Ecosystems *tooling.Set
	// Timeout is how long one command may take to listen (10 minutes). One that has printed
	// nothing and hardly used the processor for Idle is given up sooner (45 seconds, or else Timeout).
	Timeout, Idle time.Duration
	// Output, if set, gets each line that a command prints, made safe for a terminal, under the
	// command's name. SAG's own lines have no name. It may be called from several goroutines.
	Output func(name, line string)
}

// A Runner starts applications in one workspace. Its methods are for one goroutine.
type Runner struct {
	config    Config
	ingress   *network.Ingress
	forwarded []net.Listener
}

// Open returns a Runner. What it starts runs until it is stopped, or the Workspace is closed.
func Open(ctx context.Context, config Config) (*Runner, error) {
	config.Ecosystems = builtin.Or(config.Ecosystems)
	config.Idle, config.Timeout = cmp.Or(config.Idle, config.Timeout, 45*time.Second), cmp.Or(config.Timeout, 10*time.Minute)
	env := map[string]string{}
	maps.Copy(env, config.Ecosystems.Apps.Env)
	maps.Copy(env, config.Env)
	if config.Env = env; config.Output == nil {
		config.Output = func(string, string) {}
	}
	ingress, err := network.OpenIngress(ctx, config.Workspace)
	if err != nil {
		return nil, err
	}
	return &Runner{config: config, ingress: ingress}, nil
}

// Close frees the host's ports, and ends every forwarded connection.
func (r *Runner) Close() error {
	for _, listener := range r.forwarded {
		listener.Close()
	}
	return r.ingress.Close()
}

func (r *Runner) say(format string, args ...any) {
	r.config.Output("", text.Line(fmt.Sprintf(format, args...)))
}

// A Failure is a command of the repository's that did not do its job.
type Failure struct {
	Command string
	// Why follows the command in a sentence, such as "exited 1".
	Why       string
	LastLines []string
}

func (f *Failure) Error() string {
	said := fmt.Sprintf("`%s` %s", text.Clip(text.Line(f.Command), 200), f.Why)
	if len(f.LastLines) == 0 {
		return said + ", and printed nothing"
	}
	return said + ". Its last lines:\n    " + strings.Join(f.LastLines, "\n    ")
}

// A tail is the last lines of an output.
type tail []string

func (t *tail) add(line string) {
	const most = 15
	if strings.TrimSpace(line) != "" {
		*t = append((*t)[max(len(*t)+1-most, 0):], text.Clip(line, 300))
	}
}

// eachLine calls yield with each line that write writes, made safe for a terminal, and returns write's error.
func eachLine(write func(io.Writer) error, yield func(line string)) error {
	in, out := io.Pipe()
	go func() { out.CloseWithError(write(out)) }()
	return lines.Each(in, func(line []byte) bool {
		yield(text.Terminal(string(line)))
		return true
	})
}

// Prepare runs a script in a folder of the checkout, to its end. If the script fails, the error is a *Failure.
func (r *Runner) Prepare(parent context.Context, dir string, command planner.AppCommand) error {
	ctx, cancel := context.WithTimeout(parent, r.config.Timeout)
	defer cancel()
	r.say("running `%s` (%s)", command.Script, command.Source)
	var last tail
	var status int
	err := eachLine(func(w io.Writer) (err error) {
		status, err = r.config.Workspace.Exec(ctx, sandbox.Command{
			Argv: []string{"bash", "-ec", command.Script}, Dir: path.Join(r.config.Root, dir), Env: r.config.Env, Stdout: w, Stderr: w,
		})
		return err
	}, func(line string) {
		last.add(line)
		r.config.Output("prepare", line)
	})
	switch {
	case ctx.Err() != nil && parent.Err() == nil:
		return &Failure{command.Script, "had not ended after " + text.Duration(r.config.Timeout), last}
	case err == nil && status != 0:
		return &Failure{command.Script, fmt.Sprint("exited ", status), last}
	}
	return err
}

// StartApp prepares an application, and tries its commands in turn until one listens. It also returns the
// preparations that worked: one that fails need not keep the application from running.
// If no command listens, the error holds a *Failure for each.
func (r *Runner) StartApp(ctx context.Context, app planner.App) (*Process, []planner.AppCommand, error) {
	p, prepared, err := r.startPrepared(ctx, app)
	_, failed := errors.AsType[*Failure](err)
	erring := err == nil && p.Ports[0].Status >= 500
	if len(app.Spare) == 0 || !failed && !erring {
		return p, prepared, err
	}
	if erring {
		if err := p.Stop(ctx); err != nil {
			return nil, nil, err
		}
	}
	r.say("trying again with the example's settings")
	app.Prepare = slices.Concat(app.Spare, app.Prepare)
	return r.startPrepared(ctx, app)
}

func (r *Runner) startPrepared(ctx context.Context, app planner.App) (_ *Process, prepared []planner.AppCommand, _ error) {
	var failures []error
	for _, command := range app.Prepare {
		err := r.Prepare(ctx, app.Dir, command)
		if failure, ok := errors.AsType[*Failure](err); ok {
			failures = append(failures, failure)
			r.say("that %s; the app may not work without it", failure.Why)
		} else if err != nil {
			return nil, nil, err
		} else {
			prepared = append(prepared, command)
		}
	}
	// A production command may only answer with errors here. It is the last resort.
	var erring []planner.AppCommand
	for i := 0; i < len(app.Starts)+len(erring); i++ {
		command := slices.Concat(app.Starts, erring)[i]
		r.say("starting `%s` (%s)", command.Script, command.Source)
		p, err := r.Start(ctx, ledger.Terminal{Name: app.Name, Command: command.Script, Cwd: app.Dir, Restart: "never"})
		if err == nil {
			_, err = Await(ctx, p)
		}
		switch failure, failed := errors.AsType[*Failure](err); {
		case failed:
			failures = append(failures, failure)
			r.say("that %s", failure.Why)
		case err == nil && p.Ports[0].Status >= 500 && i < len(app.Starts)-1:
			erring = append(erring, command)
			r.say("that answers / with %d", p.Ports[0].Status)
		default:
			return p, prepared, err
		}
		if err := p.Stop(ctx); err != nil {
			return nil, nil, err
		}
	}
	return nil, prepared, errors.Join(failures...)
}
