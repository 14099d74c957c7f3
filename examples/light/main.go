// Light sets a repository up on bubblewrap with the planner alone. It wires the engine itself, in
// place of package setup, so it links no Docker, Kubernetes or model provider.
//
//	go run ./examples/light URL|PATH
package main

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/report"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
	"github.com/sag/sag/sandbox/network"
)

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, location string) error {
	source, err := phases.Fetch(ctx, location, "", "")
	if err != nil {
		return err
	}
	defer source.Close()
	home, _ := os.UserHomeDir()
	settings, err := network.FromHost(network.Config{Env: network.Environ(os.Environ()), Home: home})
	if err != nil {
		return err
	}
	driver, err := bubblewrap.New(ctx, bubblewrap.Config{Settings: settings})
	if err != nil {
		return err
	}
	name := fmt.Sprint("light-", os.Getpid())
	ws, err := driver.Create(ctx, sandbox.Spec{Name: name})
	if err != nil {
		return err
	}
	defer func() { ws.Close(); _ = driver.Remove(ctx, name) }()
	record, err := ledger.Create("logs")
	if err != nil {
		return err
	}
	run, err := phases.Open(ctx, phases.Config{
		Record: record, Source: source, Workspace: ws, Tools: tools.All(), Reporter: report.Write,
		Planner: func(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
			return planner.Plan(files, repo, nil)
		},
	})
	if err != nil {
		return err
	}
	card, err := run.Finish(ctx, phases.Drive(ctx, run, planner.Actor{}))
	if err != nil {
		return err
	}
	return report.Card(os.Stdout, card)
}
