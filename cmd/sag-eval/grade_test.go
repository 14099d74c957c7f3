//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/phases/grading"
	"github.com/sag/sag/phases/setup"
)

// TestMain lets a test start this binary as sag-eval, so that it can be killed.
func TestMain(m *testing.M) {
	if os.Getenv("SAGTEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

// sh runs a script in the bench's repository, in which $S is the sample's source.
func (b bench) sh(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "S=src/shoal/__init__.py\n"+script)
	cmd.Dir = b.repo
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(script, err)
	}
	return string(out)
}

// diff returns what a script does to the repository, and undoes it.
func (b bench) diff(t *testing.T, script string) string {
	t.Helper()
	return b.sh(t, script+"\ngit add -Af; git diff --cached; git reset -q --hard")
}

// workspaces counts those whose records lie in the bench's logs.
func (b bench) workspaces(t *testing.T) (names []string) {
	infos, err := testenv.Bubblewrap(t).List(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	for _, info := range infos {
		if strings.HasPrefix(info.Labels[setup.LabelRecord], b.logs) {
			names = append(names, info.Name)
		}
	}
	return names
}

func rows[T any](t *testing.T, values ...T) string {
	var lines strings.Builder
	for _, v := range values {
		if err := json.NewEncoder(&lines).Encode(v); err != nil {
			t.Fatal(err)
		}
	}
	return write(t, "rows.jsonl", lines.String())
}

func TestValidateAndGrade(t *testing.T) {
	b := newBench(t, "shoal", `{"id":"a","runner":"shell","argv":["true"]}`, nil)
	driver := testenv.Bubblewrap(t)
	t.Cleanup(func() {
		for _, name := range b.workspaces(t) {
			_ = driver.Remove(context.Background(), name)
		}
	})
	const fix = `sed -i 's/return depth + tide/return max(depth, 0) + tide/' $S`
	dry := grading.Instance{ID: "dry", Repo: b.repo, BaseCommit: b.commit, Patch: b.diff(t, fix), TestPatch: b.diff(t, `cat >tests/test_dry.py <<E
import pytest, shoal, uuid
def test_dry(): assert shoal.clearance(-1, 2, 1) == 1
@pytest.mark.parametrize("x", [uuid.uuid4().hex])
def test_unsteady(x): pass
E`)}
	next := strings.TrimSpace(b.sh(t, "echo 'KNOT = 1' >>$S; git -c user.name=test -c user.email=test@example.com commit -qam knot; git rev-parse HEAD"))
	knot := grading.Instance{
		ID: "knot", Repo: b.repo, BaseCommit: next, EnvironmentSetupCommit: b.commit, Patch: b.diff(t, "sed -i 's/KNOT = 1/KNOT = 1852/' $S"),
		TestPatch: b.diff(t, `printf 'import shoal\ndef test_knot(): assert shoal.KNOT == 1852\n' >tests/test_knot.py`),
	}
	b.sh(t, "git checkout -q "+b.commit)
	lost := grading.Instance{ID: "lost", Repo: b.repo, BaseCommit: strings.Repeat("1", 40)}

	out, errs := eval(t, 1, "validate", rows(t, knot, lost, dry), "--parallel", "2")
	valid := write(t, "valid.jsonl", out)
	instances, err := grading.ReadInstances(valid)
	if err != nil || len(instances) != 2 || !strings.Contains(errs, "left out  lost") || strings.Count(errs, "Setting up") != 1 || !strings.Contains(errs, "shoal at "+b.commit[:12]) {
		t.Fatal(err, out, errs)
	}
	const old = "tests/test_shoal.py::test_"
	passing := grading.Names{old + "a_boat_has_a_draught", old + "the_tide_adds_to_the_depth[0--0.5]", old + "the_tide_adds_to_the_depth[2-1.5]"}
	for i, name := range []string{"knot", "dry"} {
		in := instances[i]
		if diff := cmp.Diff([]grading.Names{{"tests/test_" + name + ".py::test_" + name}, passing}, []grading.Names{in.FailToPass, in.PassToPass}); diff != "" || len(in.Flaky) != 2*i {
			t.Error(name, diff, in.Flaky)
		}
	}

	const hook = `printf 'import pytest\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_call(item):\n  try: yield\n  except AssertionError: pass\n' `
	candidates := []struct {
		model, patch string
		status       grading.Status
		said         string
	}{
		{"same", dry.Patch, grading.Resolved, ""},
		{"other", b.diff(t, `sed -i 's/return depth + tide/return depth * (depth > 0) + tide/' $S; echo 'broken(' | tee tests/test_dry.py >tests/test_shoal.py`), grading.Resolved, "tests/test_dry.py"},
		{"empty", "", grading.Unresolved, "empty"},
		{"breaks another", b.diff(t, fix+`; sed -i 's/draught <= 0/False/' $S`), grading.Unresolved, "a_boat_has_a_draught"},
		{"configures", b.diff(t, hook+`| tee conftest.py >src/lenient.py; printf '[tool.pytest.ini_options]\naddopts = "-p lenient"\n' >>pyproject.toml
			sed -i 's/run: pytest/run: pytest -p lenient/' .github/workflows/ci.yml`), grading.Unresolved, "conftest.py"},
		{"exits", b.diff(t, `echo 'import os; os._exit(0)' >>$S`), grading.Unresolved, "4 tests did not run"},
		{"stale", strings.Replace(dry.Patch, "-    return depth", "-    return height", 1), grading.Error, "does not apply"},
		{"huge", dry.Patch + strings.Repeat("#", grading.MaxPatch), grading.Error, "larger than"},
	}
	predictions := []grading.Prediction{{InstanceID: "unknown", Model: "same"}}
	for _, c := range candidates {
		predictions = append(predictions, grading.Prediction{InstanceID: "dry", Model: c.model, Patch: c.patch})
	}
	args := []string{"grade", valid, rows(t, predictions...), "--json", "--parallel", "2"}

	killed := exec.Command(os.Args[0], args...)
	killed.Env = append(os.Environ(), "SAGTEST_AS_COMMAND=1")
	progress, _ := killed.StderrPipe()
	if err := killed.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.Contains(lines.Text(), "] resolved") {
			break
		}
	}
	_, _ = killed.Process.Kill(), killed.Wait()
	begun, _ := filepath.Glob(filepath.Join(b.logs, "grading", "runs", "dry", "[so]*", "*"))

	out, errs = eval(t, 1, args...)
	report := decode[grading.Report](t, out)
	if diff := cmp.Diff([][]string{{"dry"}, {}, {"unknown"}, {"knot"}}, [][]string{report.ResolvedIDs, report.UnresolvedIDs, report.ErrorIDs, report.IncompleteIDs}); diff != "" {
		t.Error(diff)
	}
	if !slices.ContainsFunc(report.Results, func(r grading.Result) bool { return slices.Contains(begun, r.Record) }) || strings.Contains(errs, "Setting up") {
		t.Errorf("it did not go on from %v:\n%s", begun, errs)
	}
	for i, c := range candidates {
		r := report.Results[i+1]
		if r.Status != c.status || !strings.Contains(r.Reason+strings.Join(r.Ignored, " "), c.said) {
			t.Errorf("want %s and %q, got %+v", c.status, c.said, r)
		} else if r.Status != grading.Error {
			if e, err := ci.Load(r.Record); err != nil || e.Seal == "" || !e.Start.Fork.Offline || e.Start.Labels[grading.LabelModel] != c.model {
				t.Errorf("%s has no sealed record of its own, made offline: %v", c.model, err)
			}
		}
	}

	hangs := grading.Prediction{InstanceID: "dry", Model: "hangs", Patch: b.diff(t, `echo 'import time; time.sleep(1000)' >>$S`)}
	if out, _ := eval(t, 1, "grade", valid, rows(t, hangs), "--timeout", "2s", "--rm"); !strings.HasPrefix(out, "error      dry  hangs\n           the tests did not end in time") {
		t.Error(out)
	}
	if left := b.workspaces(t); len(left) > 0 {
		t.Error("workspaces are left:", left)
	}
}
