package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/ledger"
)

// read reads a ci.yml with the given text, and further files by name and text.
func read(text string, more ...string) ([]workflow.Cell, []string) {
	files := fstest.MapFS{workflow.Folder + "/ci.yml": {Data: []byte(text)}}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = &fstest.MapFile{Data: []byte(more[i+1])}
	}
	return workflow.Read(files, ledger.Repository{Name: "tide", Slug: "acme/tide"}, "/workspace/tide")
}

func job(body string) string {
	return "on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    " + strings.ReplaceAll(strings.TrimSpace(body), "\n", "\n    ") + "\n"
}

func names(cells []workflow.Cell) string {
	var all []string
	for _, cell := range cells {
		all = append(all, strings.TrimPrefix(cell.Name, "ci.yml: "))
	}
	return strings.Join(all, "; ")
}

func ExampleRead() {
	files := fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(`on: push
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix: {os: [ubuntu-latest, windows-latest], python: [3.9, 3.10]}
    steps:
      - run: tox -e py${{ matrix.python }}
`)}}
	cells, _ := workflow.Read(files, ledger.Repository{Name: "tide"}, "/workspace/tide")
	for _, cell := range cells {
		fmt.Println(cell.Name, "runs", cell.Steps[0].Run)
	}
	// Output:
	// ci.yml: test (os=ubuntu-latest, python=3.9) runs tox -e py3.9
	// ci.yml: test (os=ubuntu-latest, python=3.10) runs tox -e py3.10
}

func TestMatrices(t *testing.T) {
	for matrix, want := range map[string]string{
		"{v: [1, 2], w: [x, y], exclude: [{v: 1, w: y}]}":              "a (v=1, w=x); a (v=2, w=x); a (v=2, w=y)",
		"{v: [1, 2], include: [{c: red}, {v: 2, c: blue}, {v: 3}]}":    "a (c=red, v=1); a (c=blue, v=2); a (v=3)",
		"{include: [{v: 1}, {w: 2}]}":                                  "a (v=1); a (w=2)",
		"{v: [{n: 1, m: 1}, {n: 2, m: 1}], exclude: [{v: {n: 1}}]}":    "a (v.m=1, v.n=2)",
		`{v: "${{ fromJSON('[3.10, 4]') }}"}`:                          "a (v=3.10); a (v=4)",
		`"${{ fromJSON('{\"V\": [1], \"include\": [{\"w\": 2}]}') }}"`: "a (v=1, w=2)",
	} {
		if cells, notes := read(job("strategy:\n  matrix: " + matrix + "\nsteps: [{run: x}]")); names(cells) != want {
			t.Errorf("%s gives %q %q, want %q", matrix, names(cells), notes, want)
		}
	}
}

func TestAMatrixFromAnotherJob(t *testing.T) {
	const text = `on: push
jobs:
  list:
    runs-on: ubuntu-latest
    outputs: {v: "${{ steps.s.outputs.v }}"}
    steps:
      - id: s
        run: echo %s >> "$GITHUB_OUTPUT"
  b:
    needs: list
    runs-on: ubuntu-latest
    strategy: {matrix: {v: "${{ fromJSON(needs.list.outputs.v) }}"}}
    steps: [{run: "x ${{ matrix.v }}"}]
`
	if cells, _ := read(fmt.Sprintf(text, `'v=["1","2"]'`)); names(cells) != "list; b (v=1); b (v=2)" {
		t.Errorf("a literal output gives %s", names(cells))
	}
	if cells, _ := read(fmt.Sprintf(text, `"v=$(ls)"`)); names(cells) != "list; b" || !cmp.Equal(cells[1].Steps[0].Unknown, []string{"needs.list.outputs.v"}) {
		t.Errorf("a computed output gives %+v", cells)
	}
}

func TestTriggersAndJobConditions(t *testing.T) {
	for header, want := range map[string]string{
		"on: {push: {tags: ['v*']}}\njobs:\n  a:":                                    "",
		"on: {schedule: [{cron: '0 0 * * *'}]}\njobs:\n  a:":                         "",
		"on: push\njobs:\n  a:\n    if: startsWith(github.ref, 'refs/tags/')":        "",
		"on: push\njobs:\n  a:\n    if: github.ref == 'refs/heads/master'":           "a",
		"on: [push, pull_request]\njobs:\n  a:\n    if: github.event_name != 'push'": "a",
		"on: push\njobs:\n  a:\n    needs: a\n    key-of-the-future: 1":              "a",
	} {
		if cells, notes := read(header + "\n    runs-on: ubuntu-latest\n    steps: [{run: x}]\n"); names(cells) != want || notes != nil {
			t.Errorf("%s\ngives %q %q, want %q", header, names(cells), notes, want)
		}
	}
}

const stepsFixture = `
env: {A: one}
strategy: {matrix: {quoted: ['false'], bare: [false]}}
defaults: {run: {working-directory: lib}}
steps:
  - id: first
    run: |
      echo "B=two" >> $GITHUB_ENV
      echo "C=$(date)" >> $GITHUB_ENV
      echo "day=$(date)" >> $GITHUB_OUTPUT
  - run: x ${{ env.A }} ${{ env.B }} ${{ env.C }} '<${{ steps.first.outputs.day }}>' "${{ secrets.KEY }}"
    shell: bash
    working-directory: ${{ github.workspace }}/app
    env: {D: "${{ env.A }}!", E: "it's ${{ steps.first.outputs.day }}"}
  - {run: x, if: matrix.bare}
  - {run: x, if: matrix.quoted}
  - {run: x, if: "steps.first.outputs.day == 'Monday'"}
  - {run: print(1), shell: python}
`

func TestSteps(t *testing.T) {
	cells, notes := read(job(stepsFixture))
	if len(cells) != 1 || notes != nil {
		t.Fatal(cells, notes)
	}
	var got []string
	for _, s := range cells[0].Steps[1:] {
		got = append(got, fmt.Sprintf("%s|%s|%v|%v|%s|%s|%s", s.Run, s.Cwd, s.Pipefail, s.Env, s.Skipped, s.Guard, strings.TrimPrefix(s.Source, workflow.Folder)))
	}
	want := []string{
		`export E='it'\''s '"${SAG_OUTPUT_first_day}"''` + "\n" + `x one two ${C} '<'"${SAG_OUTPUT_first_day}"'>' ""|app|true|map[D:one!]|||/ci.yml:14`,
		"x|lib|false|map[]|matrix.bare||/ci.yml:18",
		"x|lib|false|map[]|||/ci.yml:19",
		`x|lib|false|map[]||[ "${SAG_OUTPUT_first_day,,}" == 'monday' ] || exit 0|/ci.yml:20`,
		"python - <<'SAG_SCRIPT'\nprint(1)\nSAG_SCRIPT|lib|false|map[]|||/ci.yml:21",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFileAsEditorsSaveItReadsTheSame(t *testing.T) {
	text := job(stepsFixture)
	want, _ := read(text)
	for _, variant := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), text + "\n\n", strings.TrimSpace(text)} {
		if got, notes := read(variant); !cmp.Equal(want, got) {
			t.Error(notes, cmp.Diff(want, got))
		}
	}
}

func TestWhatCannotBeReadIsNoted(t *testing.T) {
	bomb := "x0: &x0 [1, 1, 1, 1, 1, 1, 1, 1]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("x%d: &x%[1]d [%s1]\n", i, strings.Repeat(fmt.Sprintf("*x%d, ", i-1), 8))
	}
	ten := "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	actions := []string{"a0/action.yml", "runs: {using: composite, steps: [{run: x, shell: bash}]}", "self/action.yml", "runs: {using: composite, steps: [{uses: ./self}]}"}
	for i := 1; i < 8; i++ {
		actions = append(actions, fmt.Sprintf("a%d/action.yml", i), "runs: {using: composite, steps: ["+strings.Repeat(fmt.Sprintf("{uses: ./a%d}, ", i-1), 20)+"]}")
	}
	for want, text := range map[string]string{
		"not valid YAML: line":             "on: push\njobs: [\n",
		"no valid workflow":                "",
		"larger than 512 KiB":              job("steps: [{run: x}]") + strings.Repeat("#\n", 300_000),
		"aliases are expanded":             bomb + job("strategy: {matrix: {v: *x19}}\nsteps: [{run: x}]"),
		"more than 256 entries":            job("strategy: {matrix: {a: " + ten + ", b: " + ten + ", c: " + ten + ", d: " + ten + ", e: " + ten + "}}\nsteps: [{run: x}]"),
		"ci.yml includes itself":           "on: [push, workflow_call]\njobs:\n  a:\n    uses: ./.github/workflows/ci.yml\n",
		"action.yml includes itself":       job("steps: [{uses: ./self}]"),
		"has no such file":                 "on: push\njobs:\n  a:\n    uses: ./../../outside.yml\n",
		"expand to more than 100000 steps": job("strategy: {matrix: {a: " + ten + ", b: " + ten + ", c: [1, 2]}}\nsteps: [{uses: ./a2}, {uses: ./a2}]"),
		"more than 1000 steps":             job("steps: [{uses: ./a7}]"),
		"is malformed":                     job(`steps: [{run: "${{ 1 + }}"}]`),
	} {
		if cells, notes := read(text, actions...); len(cells) > 0 || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("want %q, got %d cells and %q", want, len(cells), notes)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(job(stepsFixture))
	f.Add(job("services: {db: {image: x, ports: ['1:2']}}\ncontainer: python:3.9\nstrategy: {matrix: {v: [1], include: [{w: {a: b}}]}}\nsteps: [{uses: actions/setup-java@v4, with: {java-version: 8}}]"))
	f.Add("on: {push: , workflow_call: {inputs: {a: {type: boolean}}}}\njobs: {a: {uses: ./.github/workflows/ci.yml, with: {a: 1}}}")
	f.Fuzz(func(t *testing.T, text string) {
		cells, _ := read(text)
		for _, cell := range cells {
			for _, step := range cell.Steps {
				if strings.Contains(step.Run, "\x00") {
					t.Fatalf("a hole is left in %q", step.Run)
				}
			}
		}
	})
}
