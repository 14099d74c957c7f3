// Command sag sets up, builds and tests a repository in a sandbox, and proves what happened.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/report"
	"github.com/sag/sag/resultcard"
)

// app holds the flags that every command has.
type app struct {
	sandbox, logDir string
	verbose         bool
	// noticed has the notices that were shown.
	noticed sync.Map
}

// exitStatus is an error that has been shown already, or needs no words.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := cli.Context()
	defer stop()
	err := root().ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil || cli.ReaderLeft(err) {
		return int(status)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	warn(err.Error())
	return 2
}

func root() *cobra.Command {
	a := &app{}
	cmd := &cobra.Command{
		Use:   "sag",
		Short: "Set up, build and test a repository in a sandbox, and prove what happened",
		Long: "Set up, build and test a repository in a sandbox, and prove what happened.\n\n" +
			"Each run leaves a record in ./logs. A SESSION is its folder or that folder's name; a WORKSPACE is the\n" +
			"sandbox that a run worked in, such as sag-commons-cli, and also stands for that run.",
		Example:       "  sag project .\n  sag project https://github.com/apache/commons-cli\n  sag inspect sag-commons-cli",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := cmd.PersistentFlags()
	flags.StringVar(&a.sandbox, "sandbox", "", "the driver: "+strings.Join(setup.Sandboxes(), ", ")+" (SAG_SANDBOX)")
	flags.StringVar(&a.logDir, "log-dir", "", "the folder of the records (SAG_LOG_DIR; default logs)")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "the debug log: also show each event of the record, and all that commands print")
	section(cmd, "Run a repository:", projectCommand(a), testCommand(a), upCommand(a), planCommand(a), resumeCommand(a), replayCommand(a), runCommand(a), doctorCommand(a))
	section(cmd, "Read a run:", resultCommand(a), inspectCommand(a), trajectoryCommand(a), verifyCommand(a), exportCommand(a), uiCommand(a))
	section(cmd, "Workspaces:", listCommand(a), shellCommand(a), removeCommand(a), pruneCommand(a))
	section(cmd, "Environments, campaigns and agents:", envCommand(a), serveCommand(a), campaignCommand(a), ciCommand(a), mcpCommand(a))
	cmd.AddCommand(versionCommand(), schemaCommand(), keygenCommand(), imageCommand(a))
	answerWithUsage(cmd)
	a.addCompletion(cmd)
	return cmd
}

// config reads the settings and lays the flags over them. project is the location about to be set up, if any.
func (a *app) config(project string) (setup.Config, error) {
	environ := os.Environ()
	for name, value := range map[string]string{"SAG_SANDBOX": a.sandbox, "SAG_LOG_DIR": a.logDir} {
		if value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	config, notices, err := setup.FromEnv(environ, project)
	for _, notice := range notices {
		if _, again := a.noticed.LoadOrStore(notice, true); !again {
			warn(notice)
		}
	}
	config.Verbose, config.Console = a.verbose, os.Stderr
	return config, err
}

// record returns the folder of the record that a SESSION or WORKSPACE argument stands for.
func (a *app) record(ctx context.Context, name string) (string, error) {
	config, err := a.config("")
	if err != nil {
		return "", err
	}
	return config.FindRecord(ctx, name)
}

// runToCard runs something that ends in a card. The turn stream goes to standard output, unless
// that is for the JSON alone.
func (a *app) runToCard(project string, asJSON bool, do func(setup.Config) (resultcard.Card, error)) error {
	config, err := a.config(project)
	if err != nil {
		return err
	}
	if !asJSON {
		config.Console = os.Stdout
	}
	card, err := do(config)
	if card.Verdict == "" {
		return err
	}
	if err != nil {
		warn(err.Error())
	}
	return showCard(card, asJSON)
}

// carryOn is runToCard for a command that works on the project of an earlier run, or on the one at location.
func (a *app) carryOn(ctx context.Context, name, location string, asJSON bool, do func(config setup.Config, dir string) (resultcard.Card, error)) error {
	dir, err := a.record(ctx, name)
	if err != nil {
		return err
	}
	return a.runToCard(cmp.Or(location, setup.Location(dir)), asJSON, func(config setup.Config) (resultcard.Card, error) { return do(config, dir) })
}

// showCard prints a card, and returns the exit status of its verdict.
func showCard(card resultcard.Card, asJSON bool) error {
	var err error
	if asJSON {
		err = cli.PrintJSON(os.Stdout, card)
	} else {
		console := report.ConsoleOf(os.Stdout)
		console.Program = program()
		err = report.Card(console, card)
	}
	if err != nil && !cli.ReaderLeft(err) {
		return err
	}
	if card.Verdict != ci.Success {
		return exitStatus(1)
	}
	return nil
}

func warn(message string) { fmt.Fprintln(os.Stderr, "sag:", text.Terminal(message)) }
