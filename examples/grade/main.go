// Command grade says whether a patch resolves the first instance of a SWE-bench file: grade INSTANCES PATCH.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sag/sag/phases/grading"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: grade INSTANCES PATCH")
	}
	instances, err := grading.ReadInstances(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	patch, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	// An instance without FAIL_TO_PASS is validated first.
	predictions := []grading.Prediction{{InstanceID: instances[0].ID, Model: "mine", Patch: string(patch)}}
	report, err := grading.Grade(context.Background(), grading.Config{Remove: true}, instances, predictions)
	if err != nil {
		log.Fatal(err)
	}
	result := report.Results[0]
	fmt.Println(result.Status, result.Reason, result.Record)
}
