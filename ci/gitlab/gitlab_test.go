package gitlab_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci/gitlab"
	"github.com/sag/sag/ci/internal/readertest"
	"github.com/sag/sag/ci/pipeline"
)

func ExampleReader() {
	files := fstest.MapFS{".gitlab-ci.yml": {Data: []byte("unit: {script: [make, make test]}")}}
	jobs, _ := pipeline.Read(gitlab.Reader{}, pipeline.Checkout{FS: files})
	for _, cell := range pipeline.Cells(jobs) {
		fmt.Println(cell.Name, "runs", cell.Steps[len(cell.Steps)-1].Run)
	}
	// Output: .gitlab-ci.yml: unit runs make test
}

func TestArchives(t *testing.T) { readertest.Archives(t, gitlab.Reader{}, "CI", "GITLAB") }

func FuzzRead(f *testing.F) { readertest.Fuzz(f, gitlab.Reader{}) }

func TestLimits(t *testing.T) {
	many, doubling := "["+strings.Repeat("a, ", 1001)+"]", "a: {script: a}\nvariables:\n  V0: text\n"
	for i := range 40 {
		doubling += fmt.Sprintf("  V%d: $V%d$V%[2]d\n", i+1, i)
	}
	readertest.Refuses(t, gitlab.Reader{}, map[string]string{
		"more than 256 entries":          "a: {script: a, parallel: {matrix: [{V: " + many + "}]}}",
		"more than 1000 steps":           "a: {script: " + many + "}",
		"it expands to more":             doubling,
		"a includes itself":              "a: {extends: b}\nb: {extends: a}",
		"[a, script] includes itself":    "a: {script: [!reference [a, script]]}",
		".gitlab-ci.yml includes itself": "include: .gitlab-ci.yml",
		"it refers to .b, which is not":  "a: {extends: .b}",
		"the repository has no such":     "include: ../outside.yml",
	})
}
