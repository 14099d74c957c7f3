package workflow_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/ledger"
)

// hosted is a checkout whose neighbors lie in its folders "owner/name@ref".
type hosted struct {
	fstest.MapFS
	asked *[]string
}

func (h hosted) Fetch(slug, ref string) (fs.FS, string, error) {
	*h.asked = append(*h.asked, slug)
	if _, err := h.Stat(slug + "@" + ref); err != nil {
		return nil, "", errors.New("not found")
	}
	files, err := h.Sub(slug + "@" + ref)
	return files, "c0ffee", err
}

func TestOtherRepositories(t *testing.T) {
	files := hosted{fstest.MapFS{}, new([]string)}
	for name, text := range map[string]string{
		workflow.Folder + "/ci.yml":      "on: push\njobs:\n  a: {uses: org/ci/.github/workflows/go.yml@v1, with: {v: '1.22'}}\n  b: {uses: org/gone/x.yml@v1}",
		workflow.Folder + "/nightly.yml": "on: workflow_dispatch\njobs: {a: {uses: org/nightly/x.yml@v1}}",
		"own/action.yml":                 "runs: {using: composite, steps: [{run: own, shell: bash}]}",
		"org/ci@v1/.github/workflows/go.yml": "on: {workflow_call: {inputs: {v: {type: string}}}}\n" +
			"jobs: {go: {uses: ./.github/workflows/inner.yml, with: {v: '${{ inputs.v }}'}}}",
		"org/ci@v1/.github/workflows/inner.yml": "on: {workflow_call: {inputs: {v: {type: string}}}}\n" +
			"jobs: {test: {runs-on: x, steps: [{uses: ./own}, {uses: org/tools/prepare@main}, {uses: org/tools/scripted@main}, {uses: codecov/codecov-action@v4}, {run: 'go${{ inputs.v }} test'}]}}",
		"org/tools@main/prepare/action.yaml": "runs: {using: composite, steps: [{run: prepare, shell: bash}]}",
		"org/tools@main/scripted/action.yml": "runs: {using: composite, steps: [{run: $GITHUB_ACTION_PATH/x, shell: bash}]}",
	} {
		files.MapFS[name] = &fstest.MapFile{Data: []byte(text)}
	}
	cells, got := workflow.Read(files, ledger.Repository{Name: "tide"}, "/workspace/tide")
	for _, cell := range cells {
		got = append(append(got, cell.Name+" "+cell.Remote), cell.Departures...)
		for _, step := range cell.Steps {
			got = append(got, fmt.Sprint(step.Run, step.Uses, " from ", step.Source))
		}
	}
	const inner = " from org/ci/.github/workflows/inner.yml@v1:2"
	want := []string{
		"ci.yml: a / go / test ", "org/tools@main was read at its commit c0ffee.", "org/ci@v1 was read at its commit c0ffee.",
		"own from own/action.yml:1", "prepare from org/tools/prepare/action.yaml@main:1", "org/tools/scripted" + inner, "codecov/codecov-action" + inner, "go1.22 test" + inner,
		"ci.yml: b org/gone/x.yml@v1", "it could not be fetched: not found.",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if asked := strings.Join(*files.asked, " "); strings.Contains(asked, "codecov") || strings.Contains(asked, "nightly") {
		t.Errorf("fetched what no plan needs: %s", asked)
	}
}

func TestWorkflowsForReleaseBranches(t *testing.T) {
	for filter, runs := range map[string]bool{
		"'[0-9].[0-9]'": false, "'release/**', 'v*'": false, "release": false, "'*.x', '!main'": false,
		"main, 'release/*'": true, "'**'": true, "'ma*'": true, "unstable": true, "2.x": true,
	} {
		for _, event := range []string{"push", "pull_request"} {
			cells, _ := read("on: {" + event + ": {branches: [" + filter + "]}}\njobs: {a: {runs-on: x, steps: [{run: make test}]}}")
			if (len(cells) > 0) != runs {
				t.Errorf("%s to %s: %d cells", event, filter, len(cells))
			}
		}
	}
}
