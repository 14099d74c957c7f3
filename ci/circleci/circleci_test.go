package circleci_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci/circleci"
	"github.com/sag/sag/ci/internal/readertest"
	"github.com/sag/sag/ci/pipeline"
)

func ExampleReader() {
	files := fstest.MapFS{".circleci/config.yml": {Data: []byte("{orbs: {n: circleci/node@5}, workflows: {all: {jobs: [n/test]}}}")}}
	jobs, _ := pipeline.Read(circleci.Reader{}, pipeline.Checkout{FS: files})
	for _, cell := range pipeline.Cells(jobs) {
		fmt.Println(cell.Name, "runs", cell.Steps[len(cell.Steps)-1].Run)
	}
	// Output: config.yml: n/test runs npm run test
}

func TestArchives(t *testing.T) { readertest.Archives(t, circleci.Reader{}, "CIRCLE") }

func FuzzRead(f *testing.F) { readertest.Fuzz(f, circleci.Reader{}) }

func TestLimits(t *testing.T) {
	many, doubling := "["+strings.Repeat("{run: a}, ", 1001)+"]", "jobs: {build: {steps: [c0]}}\ncommands:\n  c9: {steps: []}\n"
	for i := range 9 {
		doubling += fmt.Sprintf("  c%d: {steps: [%s]}\n", i, strings.Repeat(fmt.Sprintf("c%d, ", i+1), 20))
	}
	readertest.Refuses(t, circleci.Reader{}, map[string]string{
		"more than 256 entries": "jobs: {build: {parallelism: 300, steps: [{run: a}]}}",
		"more than 1000 steps":  "jobs: {build: {steps: " + many + "}}",
		"it expands to more":    doubling,
		"a includes itself":     "jobs: {build: {steps: [a]}}\ncommands: {a: {steps: [a]}}",
		"b includes itself":     "jobs: {build: {steps: [b]}}\ncommands: {b: {steps: [{steps: [b]}]}}",
		"it is not defined":     "workflows: {all: {jobs: [a]}}",
	})
}
