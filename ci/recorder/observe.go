package recorder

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
	"sync"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// An Agent is a program that works on a task in the workspace.
type Agent struct {
	// Command starts in the checkout, without a terminal. $SAG_PROMPT_FILE names the task's
	// prompt, which is also its standard input.
	Command []string
	// Files maps names to programs or data that are put on the agent's PATH, in $SAG_AGENT_DIR.
	Files map[string][]byte
	// Install is a bash script that runs before the agent. It must pass.
	Install string
	// Env is added to the agent's environment, where the repository's code can read it too.
	Env map[string]string
	// Provider, if set, is reached through the host.
	Provider *Provider
	// Log, if set, shows the agent's output, which is in the record in any case.
	Log io.Writer
}

// An observer watches one agent.
type observer struct {
	run Run
	// root is the checkout, and env the environment that SAG's own steps would have.
	root string
	env  map[string]string
	// installed has the toolchains; a JDK's index names its stand-in.
	installed []ledger.Installation
	fail      context.CancelCauseFunc

	// turn is held during a build, and guards what follows.
	turn  sync.Mutex
	taker *receipt.Taker
	// since is when the agent's files were last looked at.
	since time.Time
}

// Observe runs the agent until it exits or ctx ends, and then stops what it left running. The run
// must have its checkout, its toolchains and a frozen plan; env is the environment of its steps.
//
// It launches no build of its own. When the agent starts Maven or Gradle, the JDK's stand-in hands
// that launch to the host, which runs it in the same workspace and passes its output and exit
// status back. So the agent can ask for a build, and has no way to report one.
func Observe(ctx context.Context, run Run, env map[string]string, agent Agent) error {
	e := run.Evidence()
	if len(agent.Command) == 0 || e.Plan == nil || e.Pass.Checkout == nil {
		return errors.New("observing needs an agent's command, a checkout and a frozen plan")
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	o := &observer{run: run, root: e.Pass.Checkout.Path, env: env, fail: fail}
	for _, got := range e.Pass.Provisioned {
		if got.Problem == "" && got.Toolchain != nil {
			o.installed = append(o.installed, *got.Toolchain)
		}
	}
	var err error
	if o.taker, err = receipt.Resume(ctx, ecosystems(run), run.Workspace(), run.Blobs(), e.Pass.Checkout); err != nil {
		return err
	}
	launches, err := network.Listen(ctx, run.Workspace(), 0)
	if err != nil {
		return err
	}
	defer launches.Close()
	prompt := o.prompt(e)
	agentEnv, err := o.equip(ctx, launches.Addr().String(), prompt, agent.Files)
	if err != nil {
		return err
	}
	if err := o.install(ctx, agent.Install, e.Plan.Steps); err != nil {
		return err
	}
	maps.Copy(agentEnv, agent.Env)
	if agent.Provider != nil {
		stop, err := agent.Provider.serve(ctx, run, agentEnv, fail)
		if err != nil {
			return err
		}
		defer stop()
	}
	builds, stopBuilds := context.WithCancel(ctx)
	served := make(chan struct{})
	go func() {
		defer close(served)
		o.serve(builds, launches)
	}()
	own, err := o.runAgent(ctx, agent, agentEnv, prompt)
	stopBuilds()
	launches.Close()
	<-served
	if err != nil {
		return err
	}
	if own.Changes, err = o.changes(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return cmp.Or(run.Record(own), context.Cause(ctx))
}

// install runs the agent's installation. What that does outside the checkout is the benchmark's doing, and is not held against the agent.
func (o *observer) install(ctx context.Context, script string, steps []ledger.Step) error {
	for _, step := range steps {
		// Maven's wrapper downloads before any JVM starts, which would look like the agent's own hand.
		if program := programOf(step); strings.HasSuffix(program, "mvnw") {
			if _, err := o.run.Workspace().Exec(ctx, sandbox.Command{Argv: []string{"sh", program, "--version"}, Dir: path.Join(o.root, step.Cwd), Env: o.env}); err != nil {
				return err
			}
		}
	}
	env := maps.Clone(o.env)
	env["SAG_AGENT_DIR"] = agentFolder
	taken, err := o.taker.Run(ctx, receipt.Command{Origin: ledger.OriginActor, Script: "set -e\n" + script, Cwd: ".", Env: env})
	if o.since = time.Now(); err != nil || script == "" {
		return err
	}
	taken.Changes = slices.DeleteFunc(taken.Changes, func(c ledger.Change) bool { return path.IsAbs(c.Path) })
	if err := cmp.Or(o.run.Record(taken), context.Cause(ctx)); err != nil || taken.Passed() {
		return err
	}
	return fmt.Errorf("the agent's install command exited %d: %s", taken.Exit, strings.Join(taken.Errors, "; "))
}

func (o *observer) runAgent(ctx context.Context, agent Agent, env map[string]string, prompt string) (*ledger.Receipt, error) {
	blob, err := o.run.Blobs().Create()
	if err != nil {
		return nil, err
	}
	defer blob.Discard()
	output := io.MultiWriter(blob, lenient{cmp.Or(agent.Log, io.Discard)})
	own := byHand(ci.TaskStep{Argv: agent.Command}.Command(), time.Now(), nil)
	own.Exit, err = o.run.Workspace().Exec(ctx, sandbox.Command{
		Argv: agent.Command, Dir: o.root, Env: env, Stdin: strings.NewReader(prompt), Stdout: output, Stderr: output,
	})
	switch own.Ended, own.Ending = time.Now(), ledger.EndingExited; {
	case ctx.Err() != nil:
		own.Ending = ledger.EndingCancelled
	case err != nil:
		return nil, fmt.Errorf("running the agent: %w", err)
	}
	own.Output, err = blob.Commit()
	return own, err
}

// lenient keeps a reader that goes away from ending the agent.
type lenient struct{ io.Writer }

func (l lenient) Write(p []byte) (int, error) {
	_, _ = l.Writer.Write(p)
	return len(p), nil
}

func (o *observer) serve(ctx context.Context, launches net.Listener) {
	var open sync.WaitGroup
	defer open.Wait()
	for {
		conn, err := launches.Accept()
		if err != nil {
			return
		}
		open.Go(func() {
			if err := o.answer(ctx, conn); err != nil {
				o.fail(err)
			}
		})
	}
}

// ownState matches the folders in which agents keep their sessions and plug-ins. No build reads them.
var ownState = lazy.Compile(`^` + sandbox.Home + `/\.(?:claude|codex|gemini|opencode|bun|npm|cache|local/share|local/state|config/opencode)/`)

// changes returns what the agent has changed by hand since the last look.
func (o *observer) changes(ctx context.Context) ([]ledger.Change, error) {
	// No command ran, so no file is the work of one.
	look := byHand("(by hand)", time.Now().Add(24*time.Hour), nil)
	if err := o.taker.Collect(ctx, look); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(look.Changes, func(c ledger.Change) bool { return ownState.MatchString(c.Path) }), nil
}
