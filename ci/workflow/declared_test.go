package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/ledger"
)

var calling = fstest.MapFS{
	workflow.Folder + "/ci.yml": {Data: []byte(`on: push
jobs:
  windows:
    runs-on: windows-latest
    steps: [{run: make, working-directory: win}]
  check:
    name: Check it
    needs: windows
    uses: ./.github/workflows/called.yml
    with: {dir: backend}
  each:
    needs: check
    runs-on: ubuntu-latest
    strategy: {matrix: {dir: [web, web-admin]}}
    steps: [{run: "make ${{ secrets.A }}", working-directory: "${{ matrix.dir }}", env: {TOKEN: "${{ secrets.B }}"}}]
  nightly:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps: [{run: make, working-directory: "${{ steps.find.outputs.dir || needs.a.outputs.dir || github.event.x || fromJSON('') }}"}]
  remote:
    uses: other/repository/.github/workflows/ci.yml@v1
`)},
	workflow.Folder + "/called.yml": {Data: []byte(`on: {workflow_call: {inputs: {dir: {type: string}}}}
jobs:
  build:
    runs-on: ubuntu-latest
    defaults: {run: {working-directory: "${{ inputs.dir }}"}}
    steps: [{run: make, continue-on-error: true}]
  test:
    needs: build
    runs-on: ubuntu-latest
    steps: [{run: make}]
`)},
}

func TestJobsNameWhatTheyNeed(t *testing.T) {
	jobs, notes := pipeline.Read(workflow.Reader{}, pipeline.Checkout{FS: calling})
	var got []string
	for _, job := range jobs {
		got = append(got, fmt.Sprintf("%s: %d, after %s", job.Name, len(job.Cells), strings.Join(job.Needs, ", ")))
	}
	want := []string{
		"windows: 0, after ", "check / build: 1, after windows", "check / test: 1, after windows, check / build",
		"each: 2, after check / build, check / test", "remote: 1, after ", "nightly: 0, after ",
	}
	if diff := cmp.Diff(want, got); diff != "" || notes != nil {
		t.Fatal(diff, notes)
	}
	if got := jobs[3].Cells[0].Secrets; !cmp.Equal(got, []string{"TOKEN"}) {
		t.Errorf("the variables with secrets are %q", got)
	}
}

func TestDeclaredScriptsAreFoundByTheJobsNameInARun(t *testing.T) {
	declared, err := workflow.ReadDeclared(calling, ledger.Repository{}, workflow.Folder+"/ci.yml")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"windows": "win false", "Check it / build": "backend true", "Check it / test": ". false", "nightly": " false",
		"each (web)": "web false", "each (web-admin)": "web-admin false", "each (web-admin, cut of...": "web-admin false",
		"remote / test": "", "each other": "",
	} {
		got := ""
		if scripts, found := declared.Scripts(name); found {
			got = fmt.Sprint(scripts[0].Cwd, " ", scripts[0].Optional)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if scripts, _ := declared.Scripts("each (web)"); !scripts[0].Matches("make  ***\n") || scripts[0].Matches("cmake") {
		t.Error("a script is matched by its text outside expressions")
	}
}
