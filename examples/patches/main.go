// Patches sets a repository up once and tests each patch on it: go run ./examples/patches URL|PATH PATCH...
package main

import (
	"context"
	"log"
	"os"

	"github.com/sag/sag/phases/setup"
)

func main() {
	ctx, config := context.Background(), setup.Config{}
	base, err := setup.Project(ctx, config, setup.Request{Location: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range os.Args[2:] {
		diff, err := os.ReadFile(name)
		if err != nil {
			log.Print(err)
			continue
		}
		result, err := setup.Test(ctx, config, setup.TestRequest{Workspace: base.Record, Patches: []setup.Patch{{Name: name, Diff: diff}}, Offline: true})
		if err != nil {
			log.Print(err)
			continue
		}
		change := result.Card.Change
		log.Printf("%s: %s, %d newly green, %d newly red, %d gone", name, result.Card.Verdict, len(change.NewlyGreen), len(change.NewlyRed), len(change.Gone))
	}
	if err := config.RemoveWorkspace(ctx, base.Workspace); err != nil {
		log.Fatal(err)
	}
}
