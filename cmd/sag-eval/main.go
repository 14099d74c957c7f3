// Command sag-eval scores records offline, records the work of other agents, and grades patches.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/internal/version"
)

// errShown ends a command with status 1, after it has printed its result.
var errShown = errors.New("see the output")

func main() { os.Exit(run(os.Args[1:], os.Stdout, os.Stderr)) }

func run(args []string, stdout, stderr io.Writer) int {
	ctx, stop := cli.Context()
	defer stop()
	root := &cobra.Command{
		Use: "sag-eval", Short: "Score records offline, record the work of other agents, and grade patches",
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(testsCommand(), scoreCommand(), aggregateCommand(), schemaCommand(), recordCommand(), observeCommand(), validateCommand(), gradeCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch err := root.ExecuteContext(ctx); {
	case err == nil, cli.ReaderLeft(err):
		return 0
	case errors.Is(err, errShown):
		return 1
	default:
		warn(root, err)
		return 2
	}
}

func warn(cmd *cobra.Command, message any) {
	cmd.PrintErrln("sag-eval:", text.Terminal(fmt.Sprint(message)))
}
