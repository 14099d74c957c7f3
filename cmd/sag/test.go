package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
)

func testCommand(a *app) *cobra.Command {
	var request setup.TestRequest
	var patches []string
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "test WORKSPACE",
		Short: "Test a change in a fork of a run's snapshot, without setting up again",
		Long: "Test a change in a fork of a run's snapshot, without setting up again.\n\n" +
			"It takes the present files of the folder that the run came from, or applies patches to the run's own.\n" +
			"Only the steps that the change can affect run, and nothing is repaired.\n\n" +
			"Exit status: 0 for success, 1 for any other verdict, 2 when a patch does not apply or the run could not start.",
		Example: "  sag test sag-tide\n  sag test sag-tide --patch fix.diff --json\n  git diff | sag test sag-tide --patch -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Patches, err = readPatches(patches); err != nil {
				return err
			}
			if watch {
				return a.watch(cmd.Context(), args[0], request, asJSON)
			}
			return a.test(cmd.Context(), args[0], request, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.From, "from", "", "the folder or URL of the sources (default: where the run found them)")
	flags.StringVar(&request.Ref, "ref", "", "a branch, tag or commit of them")
	flags.StringArrayVar(&patches, "patch", nil, "a diff to apply, or - for standard input; may be repeated")
	flags.StringArrayVar(&request.Parts, "part", nil, "run only the part of this name; may be repeated")
	flags.StringArrayVar(&request.Select, "select", nil, "run only the test, class or file of this name; may be repeated")
	flags.BoolVar(&watch, "watch", false, "test again whenever the folder changes, until interrupted")
	flags.BoolVar(&request.Offline, "offline", false, "give the fork no network")
	flags.BoolVar(&asJSON, "json", false, "print the card alone, as JSON")
	return cmd
}

func (a *app) test(ctx context.Context, name string, request setup.TestRequest, asJSON bool) error {
	return a.carryOn(ctx, name, request.From, asJSON, func(config setup.Config, dir string) (resultcard.Card, error) {
		request.Workspace = dir
		result, err := setup.Test(ctx, config, request)
		return result.Card, err
	})
}

// watch tests a folder now and after each change. It ends at an interrupt, or if the first run cannot start.
func (a *app) watch(ctx context.Context, name string, request setup.TestRequest, asJSON bool) error {
	dir, err := a.record(ctx, name)
	if err != nil {
		return err
	}
	if request.Ref != "" || request.From == "" && len(request.Patches) > 0 {
		return errors.New("--watch follows a folder as it stands: leave --ref out, and with --patch name the folder with --from")
	}
	request.From = cmp.Or(request.From, setup.Location(dir))
	config, err := a.config(request.From)
	if err != nil {
		return err
	}
	started := false
	for err := range config.Changes(ctx, request.From) {
		if err == nil {
			err = a.test(ctx, dir, request, asJSON)
		}
		if _, shown := errors.AsType[exitStatus](err); err != nil && !shown && ctx.Err() == nil {
			if !started {
				return err
			}
			warn(err.Error())
		}
		if started = true; ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "\nWaiting for changes in %s. Ctrl-C ends this.\n", text.Line(request.From))
		}
	}
	return nil
}

func readPatches(names []string) (patches []setup.Patch, err error) {
	for _, name := range names {
		file := os.Stdin
		if name == "-" {
			name = "standard input"
		} else if file, err = os.Open(name); err != nil {
			return nil, fmt.Errorf("cannot read the patch: %w", err)
		}
		// One byte more is enough to have it refused.
		diff, err := io.ReadAll(io.LimitReader(file, git.MaxPatch+1))
		if file.Close(); err != nil {
			return nil, fmt.Errorf("cannot read the patch: %w", err)
		}
		patches = append(patches, setup.Patch{Name: name, Diff: diff})
	}
	return patches, nil
}
