package travis_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci/internal/readertest"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ci/travis"
)

func ExampleReader() {
	files := fstest.MapFS{".travis.yml": {Data: []byte("{language: rust, rust: stable}")}}
	jobs, _ := pipeline.Read(travis.Reader{}, pipeline.Checkout{FS: files})
	for _, cell := range pipeline.Cells(jobs) {
		fmt.Println(cell.Name, "runs", cell.Steps[len(cell.Steps)-1].Run)
	}
	// Output: .travis.yml: test (rust=stable) runs cargo test --verbose
}

func TestArchives(t *testing.T) { readertest.Archives(t, travis.Reader{}, "TRAVIS", "CONTINUOUS") }

func FuzzRead(f *testing.F) { readertest.Fuzz(f, travis.Reader{}) }

func TestLimits(t *testing.T) {
	many := "[" + strings.Repeat("a, ", 1001) + "]"
	readertest.Refuses(t, travis.Reader{}, map[string]string{
		"more than 256 entries": "env: " + many,
		"more than 1000 steps":  "script: " + many,
		"it expands to more":    "env: A=1234567890\nscript: [" + strings.Repeat("export A=$A$A, ", 40) + "]",
		"does not read imp":     "import: acme/shared:node.yml",
	})
}
