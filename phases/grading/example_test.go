package grading_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sag/sag/phases/grading"
)

func ExampleValidate() {
	instances, err := grading.ReadInstances("bugs.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	validations, err := grading.Validate(context.Background(), grading.Config{Parallel: 4}, instances)
	if err != nil {
		log.Fatal(err)
	}
	for _, v := range validations {
		fmt.Println(v.Instance.ID, v.Instance.FailToPass, v.Problem)
	}
}
