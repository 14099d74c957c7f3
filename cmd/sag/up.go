package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/phases/mcp"
	"github.com/sag/sag/phases/setup"
)

func upCommand(a *app) *cobra.Command {
	request := setup.UpRequest{Output: os.Stdout}
	cmd := &cobra.Command{
		Use:   "up URL|PATH|WORKSPACE",
		Short: "Start a repository's app and its services, and print the address to open",
		Long: "Set a repository up if need be, start its services and its app, forward the app's ports to this machine's\n" +
			"loopback, and follow the log until Ctrl-C. No tests are run.\n\n" +
			"Exit status: 0 after Ctrl-C, 1 if the app did not come up or failed later, 2 when SAG could not try.",
		Example: "  sag up .\n  sag up https://github.com/miguelgrinberg/microblog\n  sag up sag-shop --command 'npm run preview' --port 9000",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Target = args[0]
			config, err := a.upConfig(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			config.Console = os.Stdout
			running, err := setup.Up(cmd.Context(), config, request)
			if err == nil {
				fmt.Printf("✓ %s is up at %s · Ctrl-C stops it\n", running.Workspace, running.Addresses()[0].URL)
				err = errors.Join(running.Wait(cmd.Context()), running.Close())
			}
			if errors.Is(err, setup.ErrNotUp) {
				warn(err.Error())
				return exitStatus(1)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Command, "command", "", "the command that starts the app (default: those that the repository shows, in turn)")
	flags.IntVar(&request.Port, "port", 0, "the port on this machine (default: the app's own if that is a usual one and free, else any)")
	flags.DurationVar(&request.Timeout, "timeout", 0, "how long a command may take to listen (default 10m, or 45s of doing nothing)")
	flags.StringVar(&request.Ref, "ref", "", "a branch, tag or commit (default: a folder as it stands, or the default branch)")
	flags.StringVar(&request.Name, "name", "", "the workspace's name (default sag-<repository>)")
	flags.BoolVar(&request.Remove, "rm", false, "remove the workspace afterwards, if it was made for this")
	return cmd
}

// upConfig reads the settings for a target. A .env inside the project does not count, also where a workspace stands for it.
func (a *app) upConfig(ctx context.Context, target string) (setup.Config, error) {
	if _, err := os.Stat(target); err != nil && plainName.MatchString(target) {
		if dir, err := a.record(ctx, target); err == nil {
			target = setup.Location(dir)
		}
	}
	return a.config(target)
}

// runApp is the MCP tool up.
func (a *app) runApp(ctx context.Context, request mcp.UpRequest, log io.Writer, ready func(url string)) error {
	config, err := a.upConfig(ctx, request.Target)
	if err != nil {
		return err
	}
	config.Console = log
	running, err := setup.Up(ctx, config, setup.UpRequest{Target: request.Target, Ref: request.Ref, Command: request.Command, Output: log})
	if err != nil {
		return err
	}
	ready(running.Addresses()[0].URL)
	return errors.Join(running.Wait(ctx), running.Close())
}
