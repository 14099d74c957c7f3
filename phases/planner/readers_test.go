package planner_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/phases/planner"
)

// acme is an embedder's own CI system.
type acme struct{}

func (acme) System() pipeline.System {
	return pipeline.System{Name: "Acme CI", Noun: "recipe", Paths: []string{"acme.ci"}}
}

func (acme) Read(pipeline.Checkout) ([]pipeline.Job, []string) {
	return []pipeline.Job{{File: "acme.ci", Name: "test", Cells: []pipeline.Cell{{
		Wants: []pipeline.Want{{Name: "go", Spec: "1.22"}},
		Env:   map[string]string{"GO": "go", "GOPROXY": "direct"},
		Steps: []pipeline.Step{
			{Uses: "tidy", Purpose: pipeline.ServesRunner}, {Run: "$GO test ./...", Source: "acme.ci:2"}, {Run: "npm publish"}, {Uses: "store", Purpose: pipeline.Publishes},
		},
	}}}}, nil
}

func TestAnEmbeddersReader(t *testing.T) {
	readers := append(planner.Readers(), acme{})
	files := fstest.MapFS{"acme.ci": {}, "go.mod": {}}
	want := `workflow acme.ci: test [go] [go 1.22]
test (test) in . from acme.ci:2 [go] []
	$GO test ./...
left out: tidy: it serves only Acme's runner
left out: npm publish: it publishes, deploys or uploads
left out: store: it publishes, deploys or uploads
departs: The recipe's GOPROXY is not set, so that this machine's package sources and toolchains apply.
`
	if diff := cmp.Diff(want, describe(planner.Plan(files, tide, nil, readers...))); diff != "" {
		t.Error(diff)
	}
	for script, want := range map[string]string{
		"go test": "note: acme.ci was not used, because GitHub Actions runs tests.\n",
		"go vet":  "workflow acme.ci: test",
	} {
		files[".github/workflows/ci.yml"] = &fstest.MapFile{Data: []byte("{on: push, jobs: {a: {runs-on: x, steps: [{run: " + script + "}]}}}")}
		if got := describe(planner.Plan(files, tide, nil, readers...)); !strings.Contains(got, want) {
			t.Errorf("beside a workflow that runs %s:\n%s", script, got)
		}
	}
}

func TestAPlanFromManifestsNamesWhatSAGCannotRead(t *testing.T) {
	files := repositoryOf("build.gradle", "src/test/A.java", "app/src/main/AndroidManifest.xml", "Jenkinsfile", "queue/Queue.csproj", "store/Store.csproj")
	got := describe(planner.Plan(files, tide, nil))
	for want, n := range map[string]int{"Jenkinsfile was not read": 1, "the Android SDK": 1, "queue/Queue.csproj is not built": 1, "needs .NET": 1} {
		if strings.Count(got, want) != n {
			t.Errorf("want %q %d times in\n%s", want, n, got)
		}
	}
}
