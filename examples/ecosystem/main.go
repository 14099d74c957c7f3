// Ecosystem teaches SAG a language, with its toolchain and its runner, and a CI format:
//
//	go run ./examples/ecosystem URL|PATH
package main

import (
	"context"
	"log"
	"os"

	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/setup"
)

func extend(config setup.Config) setup.Config {
	config.Ecosystems = append(ecosystem.All(), lua{})
	config.Readers = append(planner.Readers(), checklist{})
	return config
}

func main() {
	request := setup.Request{Location: os.Args[len(os.Args)-1], Remove: true}
	card, err := setup.Project(context.Background(), extend(setup.Config{Console: os.Stdout}), request)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("%s, tests %+v", card.Verdict, card.Tests)
}
