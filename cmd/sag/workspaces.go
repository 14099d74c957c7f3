package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/terminal"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/setup"
)

func listCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the workspaces",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config("")
			if err != nil {
				return err
			}
			infos, err := config.Workspaces(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				return cli.PrintJSON(os.Stdout, infos)
			case len(infos) == 0:
				fmt.Println("There is no workspace. `sag project URL|PATH` makes one.")
				return nil
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "WORKSPACE\tREPOSITORY\tRESULT\tDRIVER\tCREATED")
			for _, info := range infos {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", info.Name, text.Line(info.Labels[setup.LabelRepository]),
					config.Standing(info), info.Driver, info.Created.Local().Format("2006-01-02 15:04"))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func shellCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "shell WORKSPACE [-- COMMAND...]",
		Short:   "Open a shell, or run a command, in a workspace's checkout with the steps' environment",
		Example: "  sag shell sag-commons-cli\n  sag shell sag-commons-cli -- mvn -q test",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.inPlace(func(ctx context.Context, place *setup.Place, argv []string) error {
			if len(argv) == 0 && term.IsTerminal(int(os.Stdin.Fd())) || slices.Contains(strings.Fields(strings.Join(argv, " ")), "rg") {
				if err := place.ProvideSearch(ctx, os.Stderr); err != nil {
					warn(err.Error())
				}
			}
			if len(argv) == 0 {
				argv = []string{"bash"}
			}
			command, err := place.Command(ctx, argv...)
			if err != nil {
				return err
			}
			status, err := terminal.Attach(ctx, place, command)
			if err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		}),
	}
}

func removeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "remove WORKSPACE...",
		Aliases: []string{"rm"},
		Short:   "Delete workspaces; their records stay",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config("")
			if err != nil {
				return err
			}
			var errs []error
			for _, name := range args {
				if err := config.RemoveWorkspace(cmd.Context(), name); err != nil {
					errs = append(errs, err)
				} else {
					fmt.Println("removed", name)
				}
			}
			return errors.Join(errs...)
		},
	}
}
