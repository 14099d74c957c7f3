package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

func testsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tests FILE|FOLDER...",
		Short: "Count the tests in JUnit XML, TAP or `go test -json` reports",
		Long: "Count the tests in JUnit XML, TAP or `go test -json` reports. A folder stands for its TEST-*.xml files.\n\n" +
			"Exit status: 1 if a file cannot be read; the counts are then those of the others.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := reportFiles(args)
			if err != nil {
				return err
			}
			var total *ledger.Counts
			for _, file := range testreport.CountFiles(cmd.Context(), paths) {
				if file.Err != nil {
					warn(cmd, fmt.Errorf("%s: %w", file.Path, file.Err))
					err = errShown
					continue
				}
				total = cmp.Or(total, &ledger.Counts{})
				total.Add(file.Tests)
			}
			if asJSON {
				return cmp.Or(cli.PrintJSON(cmd.OutOrStdout(), total), err)
			}
			if total != nil {
				bound := map[bool]string{true: "≥"}[err != nil]
				fmt.Fprintf(cmd.OutOrStdout(), "%s%s: %s passed (%s flaky), %s failed, %s, %s skipped\n", bound, text.Plural(total.Total(), "test"),
					text.Number(total.Passed), text.Number(total.Flaky), text.Number(total.Failed), text.Plural(total.Errors, "error"), text.Number(total.Skipped))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts as JSON; null if no file could be read")
	return cmd
}

func reportFiles(args []string) (paths []string, err error) {
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			paths = append(paths, arg)
			continue
		}
		before := len(paths)
		err := filepath.WalkDir(arg, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.Name() == "junitreports" { // TestNG's second copy of its tests.
				return filepath.SkipDir
			}
			if jvm.IsSuiteFile(entry.Name()) {
				paths = append(paths, path)
			}
			return nil
		})
		if err != nil || len(paths) == before {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no TEST-*.xml: name the reports themselves", arg))
		}
	}
	return paths, nil
}
