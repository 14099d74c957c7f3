package receipt

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// A Command is a bash script to run in the checkout.
type Command struct {
	Step string
	// Origin decides how it runs. A step runs under "bash -e", and what it starts may outlive it.
	// An Actor's command runs without -e, leaves no process, and is watched over all that it can write.
	Origin   ledger.Origin
	Script   string
	Pipefail bool
	// Exporting hands on the variables that the script exports.
	Exporting bool
	// Cwd is relative to the checkout.
	Cwd string
	Env map[string]string
	// Tests is set for a step that is meant to run tests. Any JUnit or TAP that it writes is counted.
	Tests bool
	// Runners names those that the script starts through other scripts, where they are known.
	Runners []string
	// Reports names further places of JUnit reports, as globs relative to the checkout in which
	// "**" spans folders. What the command writes there counts unless a runner's own reports do.
	Reports []string
	// Toolchains are the ones in use.
	Toolchains []ledger.Installation
	// StandIns maps the name of a wrapper script, such as "gradlew", to the program that replaces it.
	StandIns map[string]string
	// Coverage runs a step that tested once more, apart from its evidence, to measure coverage.
	Coverage bool
	// Stall, if set, ends a command that has printed nothing and used no CPU for that long.
	Stall time.Duration
	Stdin io.Reader
	// Output is made by the caller, who may want to follow it, and committed by Run. It may be nil.
	Output *ledger.BlobWriter
}

func (c *Command) byActor() bool { return c.Origin == ledger.OriginActor }

func (c *Command) options() string {
	options := "-e"
	if c.byActor() {
		options = "+e"
	}
	if c.Pipefail {
		options += " -o pipefail"
	}
	return options
}

// RunnerTemp is the folder that steps know as $RUNNER_TEMP.
const RunnerTemp = "/tmp/runner"

// maxScript keeps a script, with what is added to it, below Linux's limit on one argument.
const maxScript = 100 << 10

// Run runs a command and returns its receipt. If ctx ends first, the command is stopped and the
// receipt has what there is. An error is a fault of the sandbox or of the host's disk.
func (t *Taker) Run(ctx context.Context, cmd Command) (receipt *ledger.Receipt, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if cmd.Output == nil {
		if cmd.Output, err = t.blobs.Create(); err != nil {
			return nil, err
		}
	}
	defer cmd.Output.Discard()
	c := t.newCollection(&cmd, &ledger.Receipt{
		Step: cmd.Step, Origin: cmd.Origin, Command: cmd.Script, Cwd: path.Clean(cmd.Cwd), Env: cmd.Env,
	})
	if cmd.byActor() {
		if err := t.catchUp(ctx, writableScope()); err != nil && ctx.Err() == nil {
			return nil, err
		}
	}
	if err := c.execute(ctx); err != nil {
		return nil, err
	}
	if c.receipt.Output, err = cmd.Output.Commit(); err != nil {
		return nil, fmt.Errorf("storing the command's output: %w", err)
	}
	if err := c.collect(ctx); err != nil {
		return nil, err
	}
	if cmd.Coverage && !cmd.byActor() {
		c.measure(ctx)
	}
	return c.receipt, nil
}

func (c *collection) execute(ctx context.Context) (err error) {
	r, output := c.receipt, &activity{Writer: c.cmd.Output}
	r.Started, r.Ending = time.Now(), ledger.EndingExited
	defer func() { r.Ended = time.Now() }()
	if len(c.cmd.Script) > maxScript || strings.ContainsRune(c.cmd.Script, 0) {
		r.Exit = 126
		_, err := fmt.Fprintf(output, "sag: a command must be under %d KiB and hold no zero byte\n", maxScript>>10)
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if c.cmd.Stall > 0 {
		go watchForStall(ctx, c.ws, c.cmd.Stall, output, stop)
	}
	text := c.instrumented()
	if c.cmd.Exporting {
		// On one line, so that bash's messages keep the script's own numbers.
		text = "eval " + shell.Quote(script("exporting.sh")) + "; " + text
	}
	launch := c.launch(c.cmd.options(), text)
	followed, wait := c.keepReports(ctx, output)
	defer wait()
	launch.Stdin, launch.Stdout, launch.Stderr, launch.Linger = c.cmd.Stdin, followed, followed, !c.cmd.byActor()
	c.launched = ctx.Err() == nil
	r.Exit, err = c.ws.Exec(ctx, launch)
	switch {
	case err == nil:
	case ctx.Err() == nil:
		return fmt.Errorf("running the command: %w", err)
	case errors.Is(context.Cause(ctx), errStalled):
		r.Ending = ledger.EndingStalled
	case errors.Is(ctx.Err(), context.DeadlineExceeded), errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		r.Ending = ledger.EndingDeadline
	default:
		r.Ending = ledger.EndingCancelled
	}
	return nil
}

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name)
	return unix(string(text))
}

// unix takes off the carriage returns that a Windows checkout of SAG gives its scripts.
func unix(script string) string { return strings.ReplaceAll(script, "\r", "") }

// launch returns the command that prepares the Taker's folder and then runs a script.
func (c *collection) launch(options, text string) sandbox.Command {
	notes := c.folder + "/run/"
	env := map[string]string{"GITHUB_WORKSPACE": c.root, "RUNNER_TEMP": RunnerTemp, "GITHUB_EVENT_PATH": c.folder + "/event.json"}
	maps.Copy(env, c.cmd.Env)
	maps.Copy(env, map[string]string{
		"GITHUB_ENV": notes + "env", "GITHUB_PATH": notes + "path", "GITHUB_OUTPUT": notes + "output", "GITHUB_STEP_SUMMARY": notes + "summary",
	})
	c.helpers = map[string]string{"bin/sag-watch": script("watch.sh"), "bin/sag-keep": script("keep.sh"), "bin/sudo": script("sudo.sh"), "event.json": "{}"}
	if !c.cmd.byActor() {
		c.helpers["bin/apt-get"], c.helpers["bin/apt"] = script("apt.sh"), script("apt.sh")
	}
	l := tooling.Launch{ByActor: c.cmd.byActor(), Sources: c.sources.names, Runs: c.runs, Files: c.helpers, Shell: []string{`export SAG_SESSIONS="$folder/run/sessions"`}}
	for _, instrument := range c.set.Instrument {
		instrument(&l)
	}
	c.helpers["hooks"] = strings.Join(l.Shell, "\n") + "\n"
	argv := []string{
		"/bin/bash", "--norc", "-c", script("prelude.sh"), "bash",
		c.folder, path.Join(c.root, c.cmd.Cwd), options, text, strings.Join(c.set.Programs(), " "),
	}
	for name, content := range c.helpers {
		argv = append(argv, name, unix(content))
	}
	if argv = append(argv, "--"); c.cmd.byActor() {
		return sandbox.Command{Argv: argv, Env: env}
	}
	// An incremental tool skips tests whose reports are still there. Those of an earlier step may stay.
	for results, writer := range c.results {
		if writer == "" || writer == c.cmd.Step {
			argv = append(argv, c.root+"/"+results)
			delete(c.results, results)
		}
	}
	return sandbox.Command{Argv: argv, Env: env}
}

// watched reports whether a call gets sag-watch before it.
func watched(call tooling.Call) bool { return call.Works() && call.Start >= 0 }

// instrumented returns the script with each runner watched and each wrapper made to run.
func (c *collection) instrumented() string {
	type edit struct {
		from, to int
		text     string
	}
	var edits []edit
	text := c.cmd.Script
	for i, call := range c.calls {
		if watched(call) {
			keep := "-"
			if c.set.Runner(call.Runner).Build != nil && strings.ContainsAny(strings.TrimSpace(text), "\n;&|") {
				keep = shell.Quote(c.root)
			}
			edits = append(edits, edit{call.Start, call.Start, c.folder + "/bin/sag-watch " + strconv.Itoa(i) + " " + keep + " "})
		}
		if from, to := call.Program[0], call.Program[1]; from >= 0 {
			if standIn := c.cmd.StandIns[path.Base(call.Argv[0])]; standIn != "" {
				edits = append(edits, edit{from, to, shell.Quote(standIn)})
			} else if c.lacksRunBit(call.Argv[0]) && !strings.ContainsAny(text[from:to], " \t") {
				edits = append(edits, edit{from, from, "bash "})
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var b strings.Builder
	done := 0
	for _, e := range edits {
		if e.from >= done {
			b.WriteString(text[done:e.from] + e.text)
			done = e.to
		}
	}
	return b.String() + text[done:]
}

// lacksRunBit reports whether a word names a wrapper script that is not executable.
func (c *collection) lacksRunBit(word string) bool {
	wrapper := path.Base(word)
	if wrapper == word || !slices.ContainsFunc(c.set.Toolchains, func(t tooling.Toolchain) bool { return t.Wrapper == wrapper }) {
		return false
	}
	return slices.ContainsFunc(c.sources.names, func(name string) bool {
		return path.Base(name) == wrapper && c.sources.files[name].seen.mode&0o100 == 0
	})
}
