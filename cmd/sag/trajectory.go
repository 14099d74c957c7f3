package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report"
	"github.com/sag/sag/trajectory"
)

func trajectoryCommand(a *app) *cobra.Command {
	var format, detailName string
	var follow bool
	cmd := &cobra.Command{
		Use:   "trajectory SESSION|WORKSPACE",
		Short: "List the turns of a run, with their times and tokens",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			detail, known := map[string]trajectory.Detail{"summary": trajectory.Summary, "full": trajectory.Full}[detailName]
			if !known {
				return fmt.Errorf("--detail is %q: use summary or full", detailName)
			}
			if format != "table" && format != "json" {
				return fmt.Errorf("--format is %q: use table or json", format)
			}
			dir, err := a.record(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if follow {
				return followTurns(cmd.Context(), dir, format == "json", detail)
			}
			if format == "json" {
				return printTrajectory(dir, detail)
			} else if detail == trajectory.Full {
				return report.TurnsWhere(os.Stdout, dir, func(trajectory.Turn) bool { return true })
			}
			t, err := trajectory.Load(dir, detail)
			if err != nil {
				return err
			}
			return report.Table(os.Stdout, t)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "table", "table or json")
	flags.StringVar(&detailName, "detail", "summary", "summary, or full for arguments, results and receipts")
	flags.BoolVarP(&follow, "follow", "f", false, "show each turn as it ends, until the run does; json is then one turn a line")
	return cmd
}

// printTrajectory writes a Trajectory as JSON, without holding its turns. So they come first.
func printTrajectory(dir string, detail trajectory.Detail) error {
	out, separator := bufio.NewWriterSize(os.Stdout, 64<<10), ""
	fmt.Fprint(out, `{"turns": [`+"\n")
	t, err := trajectory.Each(dir, detail, func(turn trajectory.Turn) error {
		fmt.Fprint(out, separator)
		separator = ","
		return cli.PrintJSON(out, turn)
	})
	if err != nil {
		return err
	}
	var rest bytes.Buffer
	if err := cli.PrintJSON(&rest, struct {
		*trajectory.Trajectory
		Turns []int `json:"turns,omitempty"`
	}{Trajectory: t}); err != nil {
		return err
	}
	fmt.Fprintf(out, "],%s", bytes.TrimPrefix(rest.Bytes(), []byte("{")))
	return out.Flush()
}

func followTurns(ctx context.Context, dir string, asJSON bool, detail trajectory.Detail) error {
	switch {
	case asJSON:
		return trajectory.Follow(ctx, dir, detail, func(turn trajectory.Turn) error { return json.NewEncoder(os.Stdout).Encode(turn) })
	case detail == trajectory.Full:
		return trajectory.Follow(ctx, dir, detail, func(turn trajectory.Turn) error { return report.Turns(os.Stdout, dir, turn) })
	}
	stream := report.NewStream(os.Stdout, dir)
	defer stream.Close()
	return ledger.Follow(ctx, dir, stream.Add)
}
