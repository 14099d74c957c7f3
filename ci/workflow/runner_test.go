package workflow_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/pipeline"
)

// scripts lists the steps of each cell as "folder: script".
func scripts(t *testing.T, text string, more ...string) (all []string) {
	cells, notes := read(text, more...)
	if notes != nil {
		t.Error(notes)
	}
	for _, cell := range cells {
		for _, step := range cell.Steps {
			if step.Run != "" && step.Skipped == "" {
				all = append(all, strings.TrimPrefix(step.Cwd+": "+step.Run, ".: "))
			}
		}
	}
	return all
}

func TestStepsAreWhatGitHubWouldRun(t *testing.T) {
	files := []string{
		"x/y/deep.lock", "", "setup/action.yml", "runs:\n  using: composite\n  steps:\n    - parallel:\n        - {run: npm ci, shell: bash}\n",
		".github/workflows/called.yml", "on: workflow_call\njobs: {b: {runs-on: x, steps: [{run: called}]}}",
	}
	for name, c := range map[string]struct{ text, want string }{
		"a parallel group":           {job("steps:\n- &a {run: a}\n- parallel:\n  - {run: 'b ${{ env.X }}', env: {X: 1}, working-directory: d}\n  - {run: c, if: false}\n  - *a\n- run: e"), "a|d: b 1|a|e"},
		"steps that are waited for":  {job("steps: [{id: a, run: a, background: true}, {wait: a}, {wait-all: }, {run: b}]"), "a|b"},
		"an action of this commit":   {job("steps: [{uses: actions/checkout@v4, with: {path: app}}, {uses: $/setup}]"), "cd ..\nnpm ci"},
		"a workflow of this commit":  {"on: push\njobs: {a: {uses: $/.github/workflows/called.yml}}", "called"},
		"the temporary folder":       {job("steps: [{run: 'ls ${{ runner.temp }}'}]"), "ls /tmp/runner"},
		"a toolchain's variable":     {job("steps: [{run: '${{ env.JAVA_HOME_8_X64 }}/bin/java${{ env.OTHER }}'}]"), "${JAVA_HOME_8_X64}/bin/java"},
		"a shell without -e":         {job("steps: [{run: a; b, shell: 'bash -l {0}'}, {run: a; b, shell: 'bash -le {0}'}, {run: a; b, shell: bash}]"), "set +e\na; b|a; b|a; b"},
		"shards":                     {job("strategy: {matrix: {s: [1, 2]}}\nsteps: [{run: '${{ strategy.job-index }}/${{ strategy.job-total }}'}]"), "0/2|1/2"},
		"files at any depth":         {job("steps: [{run: a, if: hashFiles('**/deep.lock')}, {run: b, if: hashFiles('x/**/*.lock')}, {run: c, if: hashFiles('**/eep.lock')}]"), "a|b"},
		"include by ==":              {job("strategy: {matrix: {os: [Ubuntu], v: [8.0], include: [{os: ubuntu, v: 8, f: x}]}}\nsteps: [{run: '${{ matrix.os }} ${{ matrix.f }}'}]"), "Ubuntu x"},
		"the case of keys":           {job("strategy: {matrix: {c: [{Env: {Mixed_Case: <1>}}]}}\nsteps: [{run: '${{ toJSON(matrix.c.env) }}'}]"), "{\n  \"Mixed_Case\": \"<1>\"\n}"},
		"a checkout in a folder":     {job("steps: [{uses: actions/checkout@v4, with: {path: app}}, {run: cd app/web && ls $GITHUB_WORKSPACE/app/a}]"), "web: ls /workspace/tide/a"},
		"steps outside the checkout": {job("steps: [{run: a, working-directory: ..}, {run: b, working-directory: '${{ runner.temp }}'}, {run: c, working-directory: /opt}]"), "cd ..\na|cd /tmp/runner\nb|/opt: c"},
		"tools are not crates":       {job("steps: [{uses: taiki-e/install-action@v2, with: {tool: 'protoc,wasmtime,just'}}, {uses: dtolnay/install@" + strings.Repeat("a", 40) + "}]"), "cargo install --locked just"},
		"uv's environment in v5": {job("steps: [{uses: astral-sh/setup-uv@v5, with: {python-version: 3.12}}, {uses: astral-sh/setup-uv@v6, with: {python-version: 3.12}}]"),
			`uv venv && echo "$PWD/.venv/bin" >> "$GITHUB_PATH" && echo "VIRTUAL_ENV=$PWD/.venv" >> "$GITHUB_ENV"`},
		"a checkout by its absolute path": {job("steps: [{uses: actions/checkout@v4, with: {path: '${{ github.workspace }}/a'}}, {run: b, working-directory: '${{ github.workspace }}/a'}]"), "../a: b"},
		"jobs after one that is skipped": {`on: push
jobs:
  a: {runs-on: x, if: github.event_name == 'schedule', steps: [{run: a}]}
  b: {runs-on: x, needs: a, steps: [{run: b}]}
  c: {runs-on: x, needs: a, if: always() && needs.a.result == 'skipped', steps: [{run: c, if: success()}]}
  d: {runs-on: x, needs: c, steps: [{run: d}]}
  e: {runs-on: x, needs: b, if: success(), steps: [{run: e}]}
`, "c"},
	} {
		if diff := cmp.Diff(c.want, strings.Join(scripts(t, c.text, files...), "|")); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestACancelledStepIsDetached(t *testing.T) {
	got := scripts(t, job("steps: [{id: web, run: serve, background: true}, {run: a}, {cancel: web}]"))
	if len(got) != 3 || !strings.Contains(got[0], "serve\n)") || !strings.Contains(got[0], "&\n") || !strings.Contains(got[2], "kill") {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsNotCarriedOverIsSaid(t *testing.T) {
	cells, _ := read(job("services: {db: {image: redis, command: x, ports: [1, 2]}}\nenv: ${{ fromJSON('{\"lower\":1}') }}\nsteps: [{future: x}]"))
	cell := cells[0]
	got := fmt.Sprint(cell.Departures, cell.Steps[0].Purpose == pipeline.Unreadable, cell.Steps[0].Uses, cell.Env["lower"], cell.Env["GITHUB_JOB"])
	const service = "The service db (.github/workflows/ci.yml:5) starts without its "
	if want := "[" + service + "port 2. " + service + "command.] truefuture1a"; got != want {
		t.Errorf("got %s", got)
	}
}
