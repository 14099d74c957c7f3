package azure_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci/azure"
	"github.com/sag/sag/ci/internal/readertest"
	"github.com/sag/sag/ci/pipeline"
)

func ExampleReader() {
	files := fstest.MapFS{"azure-pipelines.yml": {Data: []byte("steps: [{task: Maven@4}]")}}
	jobs, _ := pipeline.Read(azure.Reader{}, pipeline.Checkout{FS: files})
	for _, cell := range pipeline.Cells(jobs) {
		fmt.Println(cell.Name, "runs", cell.Steps[len(cell.Steps)-1].Run)
	}
	// Output: azure-pipelines.yml: build runs mvn -f pom.xml package
}

func TestArchives(t *testing.T) {
	readertest.Archives(t, azure.Reader{}, "AGENT_", "BUILD_", "SYSTEM_", "TF_", "COMMON_", "PIPELINE_")
}

func FuzzRead(f *testing.F) { readertest.Fuzz(f, azure.Reader{}) }

func TestLimits(t *testing.T) {
	many, doubling := "["+strings.Repeat("{script: a}, ", 1001)+"]", "steps: [{script: $(v9)}]\nvariables:\n  v0: text\n"
	for i := range 9 {
		doubling += fmt.Sprintf("  v%d: %s\n", i+1, strings.Repeat(fmt.Sprintf("$(v%d)", i), 20))
	}
	readertest.Refuses(t, azure.Reader{}, map[string]string{
		"more than 256 entries":      "{strategy: {parallel: 300}, steps: [{script: a}]}",
		"more than 1000 steps":       "steps: " + many,
		"it expands to more":         doubling,
		"includes itself":            "steps: [{template: azure-pipelines.yml}]",
		"the repository has no such": "steps: [{template: ../outside.yml}]",
		"in another repository":      "extends: {template: a.yml@shared}",
		"known only in CI":           "jobs: [{job: a, strategy: {matrix: '$[ dependencies.b.outputs.c ]'}}]",
	})
}
