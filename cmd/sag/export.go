package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/phases/recipe"
)

func exportCommand(a *app) *cobra.Command {
	var format, out string
	cmd := &cobra.Command{
		Use:     "export SESSION|WORKSPACE",
		Short:   "Print a run's recipe as a Dockerfile, or write it as a devcontainer, an environment file or a task",
		Example: "  sag export sag-tide --out ~/src/tide\n  sag export sag-tide --format devcontainer --out ~/src/tide\n  sag export sag-tide --format task >task.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config("")
			if err != nil {
				return err
			}
			dir, err := config.FindRecord(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			kept, err := recipe.Load(dir)
			if err != nil {
				return err
			}
			files, err := kept.Export(format, config.BaseImage)
			if err != nil {
				return err
			}
			if kept.Verdict != ci.Success {
				warn("the run's verdict was " + string(kept.Verdict) + ", so nothing proves that this recipe works")
			}
			if format == "task" {
				_, notes, _ := kept.Task()
				for _, note := range notes {
					warn(note)
				}
			}
			if out == "" && len(files) == 1 {
				_, err := os.Stdout.Write(files[0].Content)
				return err
			}
			written, err := kept.WriteFiles(cmp.Or(out, "."), files)
			for _, name := range written {
				fmt.Println("wrote", name)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&format, "format", "dockerfile", "dockerfile, standalone (a Dockerfile that checks the commit out and tests offline), devcontainer, environment, task or json")
	cmd.Flags().StringVarP(&out, "out", "o", "", "the repository's folder to write into; no file is replaced, and a .dockerignore gets more lines (default: print a single file, else .)")
	return cmd
}
