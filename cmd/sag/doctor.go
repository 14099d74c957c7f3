package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/phases/setup"
)

func doctorCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine can run SAG, and say what to do if not",
		Long: "Checks git, the folders, the sandboxes, certificates, proxy, mirrors, repositories and the model's settings.\n" +
			"It downloads nothing and spends no tokens. The exit status is 1 if SAG could not run.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var checks []setup.Check
			if config, err := a.config(""); err != nil {
				checks = []setup.Check{{Name: "settings", Health: setup.CheckFailed, Detail: err.Error(), Advice: "Correct that, and run `sag doctor` again."}}
			} else {
				checks = config.Doctor(cmd.Context())
			}
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			ready := setup.Ready(checks)
			if !asJSON {
				for _, check := range checks {
					fmt.Println(check)
				}
			} else if err := cli.PrintJSON(os.Stdout, map[string]any{"ready": ready, "checks": checks}); err != nil {
				return err
			}
			if !ready {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the checks as JSON")
	return cmd
}
