package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/keyfile"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

func verifyCommand(a *app) *cobra.Command {
	var keyFlag string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify SESSION|WORKSPACE",
		Short: "Check that a record has not been changed",
		Long: "Check a record's hash chain, every file that it refers to, its verdict.json and, with --key, who signed it.\n\n" +
			"Exit status: 0 for an intact record, 1 for one that is not, 2 when there is no such record.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := keyfile.Verifier(keyFlag)
			if err != nil {
				return err
			}
			dir, err := a.record(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			v, err := resultcard.Verify(dir, key)
			if err != nil {
				warn("not verified: " + err.Error())
				return exitStatus(1)
			}
			if asJSON {
				return cli.PrintJSON(os.Stdout, v)
			}
			fmt.Println(text.Terminal(verified(v)))
			return nil
		},
	}
	cmd.Flags().StringVar(&keyFlag, "key", "", "the signer's public key, or a file that holds it")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func verified(v ledger.Verification) string {
	signer, seal := "who made it was not checked (see --key)", "seal "+v.Seal
	if v.Signer != "" {
		signer = "signed by " + v.Signer
	}
	if v.Seal == "" {
		seal = "not sealed: the run is still going or was cut off, and lines taken from the end would not show"
	}
	if v.Torn {
		seal += "\nthe last line is torn, and was passed over"
	}
	return fmt.Sprintf("intact: %s and %s match their hashes\n%s\n%s", text.Plural(int(v.Events), "event"), text.Plural(v.Blobs, "stored file"), signer, seal)
}
