package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci/harvest"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
)

func ciCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "ci", Short: "Work with a project's official CI"}
	cmd.AddCommand(harvestCommand(a))
	return cmd
}

func harvestCommand(a *app) *cobra.Command {
	var request harvest.Request
	var files harvest.Files
	var jenkins, out string
	var requirements, force bool
	cmd := &cobra.Command{
		Use:   "harvest [OWNER/NAME|URL]",
		Short: "Write task.json and target.json from GitHub Actions, Jenkins, or logs and reports on disk",
		Long: "Write task.json and target.json from GitHub Actions, Jenkins, or logs and reports on disk.\n\n" +
			"GitHub needs GITHUB_TOKEN, and GITHUB_API_URL for GitHub Enterprise. Jenkins may need JENKINS_USER_ID and JENKINS_API_TOKEN.",
		Example: "  sag ci harvest apache/commons-cli --out bench/commons-cli\n  sag ci harvest --log job.log --reports test-results.zip",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				m := regexp.MustCompile(`([\w.-]+/[\w.-]+?)(?:\.git)?/?$`).FindStringSubmatch(args[0])
				if m == nil {
					return fmt.Errorf("%q is neither owner/name nor a repository's URL", args[0])
				}
				request.Repo = m[1]
			}
			names := []string{"target.json", "task.json", "requirements.json"}
			if !requirements {
				names = names[:2]
			}
			for _, name := range names {
				if _, err := os.Stat(filepath.Join(out, name)); err == nil && !force {
					return fmt.Errorf("%s is there already: choose another --out, or replace it with --force", filepath.Join(out, name))
				}
			}
			config, err := a.config("")
			if err != nil {
				return err
			}
			setting := config.Settings().Text
			var result *harvest.Result
			switch {
			case len(files.Logs)+len(files.Reports) > 0:
				result, err = files.Harvest(request)
			case jenkins != "":
				result, err = harvest.Jenkins{URL: jenkins, User: setting("JENKINS_USER_ID"), Token: setting("JENKINS_API_TOKEN")}.Harvest(cmd.Context(), request)
			case request.Repo != "":
				result, err = harvest.GitHub{API: setting("GITHUB_API_URL"), Token: setting("GITHUB_TOKEN"), Log: os.Stderr}.Harvest(cmd.Context(), request)
			default:
				err = errors.New("name a repository on GitHub, or give --jenkins, --log or --reports")
			}
			if err != nil {
				return err
			}
			return writeHarvest(result, out, names)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Commit, "ref", "", "the commit (default: the newest with a usable run)")
	flags.StringVar(&request.Cell, "cell", "", "the job to match (default: the best on Linux)")
	flags.StringVar(&request.Command, "command", "", "the command that CI ran, where the log does not show it")
	flags.StringVar(&jenkins, "jenkins", "", "the URL of a Jenkins job or build")
	flags.StringArrayVar(&files.Logs, "log", nil, "a job's log")
	flags.StringArrayVar(&files.Reports, "reports", nil, "a JUnit report, or a folder or zip archive of them")
	flags.StringVarP(&out, "out", "o", ".", "the folder to write to")
	flags.BoolVar(&requirements, "requirements", false, "also draft requirements.json, marked as needing review")
	flags.BoolVar(&force, "force", false, "replace files that are there")
	cmd.MarkFlagsMutuallyExclusive("jenkins", "log")
	cmd.MarkFlagsMutuallyExclusive("jenkins", "reports")
	return cmd
}

func writeHarvest(result *harvest.Result, out string, names []string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	target, cell := result.Target, result.Target.Matched()
	tests := "no test counted"
	if cell.Executed > 0 {
		tests = fmt.Sprintf("%s (%d red, %d skipped)", text.Plural(cell.Executed, "test"), cell.Red, cell.Skipped)
		if cell.LowerBound {
			tests = "≥" + tests
		}
	}
	fmt.Printf("%s at %.12s, %s: build %s, %s, %s\n", target.Repo, target.SHA, text.Line(cell.ID), cell.Build, text.Plural(len(cell.Modules), "module"), tests)
	for _, note := range target.Notes {
		fmt.Println("  " + text.Line(note))
	}
	if result.Task == nil {
		warn("no task was written: say what CI ran with --command")
		names = names[:1]
	}
	for i, name := range names {
		var content bytes.Buffer
		if err := cli.PrintJSON(&content, []any{target, result.Task, result.Requirements}[i]); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(out, name), content.Bytes(), 0o644); err != nil {
			return err
		}
		fmt.Println("wrote", filepath.Join(out, name))
	}
	return nil
}
