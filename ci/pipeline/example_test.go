package pipeline_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing/fstest"

	"github.com/sag/sag/ci/pipeline"
)

// lines reads a CI format that has one command on each line.
type lines struct{}

func (lines) System() pipeline.System {
	return pipeline.System{Name: "Lines CI", Noun: "list", Paths: []string{"ci.txt"}}
}

func (lines) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	data, err := fs.ReadFile(checkout.FS, "ci.txt")
	if err != nil {
		return nil, []string{fmt.Sprintf("ci.txt was not used: %v.", err)}
	}
	var cell pipeline.Cell
	for i, line := range strings.Split(string(data), "\n") {
		cell.Steps = append(cell.Steps, pipeline.Step{Run: line, Source: fmt.Sprint("ci.txt:", i+1)})
	}
	return []pipeline.Job{{File: "ci.txt", Name: "test", Cells: []pipeline.Cell{cell}}}, nil
}

func ExampleReader() {
	jobs, _ := pipeline.Read(lines{}, pipeline.Checkout{FS: fstest.MapFS{"ci.txt": {Data: []byte("make\nmake test")}}})
	for _, cell := range pipeline.Cells(jobs) {
		for _, step := range cell.Steps {
			fmt.Printf("%s runs %q in %s (%s)\n", cell.Name, step.Run, step.Cwd, step.Source)
		}
	}
	// Output:
	// ci.txt: test runs "make" in . (ci.txt:1)
	// ci.txt: test runs "make test" in . (ci.txt:2)
}
