package ci_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/sumdb/note"
	"pgregory.net/rapid"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/ledger"
)

// An attempt is a run of taskJSON, to be written as a sealed record. newAttempt's meets targetJSON.
type attempt struct {
	inputs map[string]string
	start  ledger.RunStarted
	// build and test are left out if nil.
	build, test *ledger.Receipt
	// outcomes are the test step's, each "name status".
	outcomes []string
	runs     int
	more     []ledger.Payload
	signer   note.Signer
}

func newAttempt(t testing.TB) *attempt {
	receipt := func(step, command string, goals ...string) *ledger.Receipt {
		module := ledger.Module{Name: "Tide Core", Path: "core", Status: "success"}
		for _, goal := range goals {
			module.Goals = append(module.Goals, ledger.Goal{Name: goal, Status: "ran"})
		}
		return &ledger.Receipt{
			Step: step, Command: command, Origin: ledger.OriginStep, Cwd: ".", Ending: ledger.EndingExited,
			Toolchains: map[string]string{"java": "17.0.2"}, Modules: []ledger.Module{module},
		}
	}
	a := &attempt{
		inputs: goodInputs(t), outcomes: []string{"a passed", "b passed"},
		start: ledger.RunStarted{Format: 1, Version: "v1", Mode: ledger.ModeProject, Repository: ledger.Repository{Slug: "acme/tide", Commit: commit}},
		build: receipt("build", "mvn install -DskipTests", "compiler:compile", "jar:jar", "install:install"), test: receipt("test", "mvn verify", "surefire:test"),
	}
	a.build.Artifacts = []ledger.Artifact{{Path: "core/target/core.jar", Size: 9}}
	return a
}

// cell changes the target's matched cell.
func (a *attempt) cell(t testing.TB, change func(*ci.Cell)) {
	target := must(ci.ParseTarget("target", []byte(a.inputs["target.json"])))(t)
	change(target.Matched())
	a.inputs["target.json"] = string(must(json.Marshal(target))(t))
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// write returns the record's folder, and the evidence as the live run had it.
func (a *attempt) write(t testing.TB) (string, *ci.Evidence) {
	w := must(ledger.Create(t.TempDir()))(t)
	defer w.Close()
	put := func(text string) ledger.Blob { return must(w.Blobs().Put(strings.NewReader(text)))(t) }
	start := a.start
	start.RunID, start.Task, start.Target, start.Requirements = filepath.Base(w.Dir()), put(a.inputs["task.json"]), put(a.inputs["target.json"]), put(a.inputs["requirements.json"])
	plan := must(ci.ParseTask("task", []byte(taskJSON)))(t).Plan()
	events := []ledger.Payload{&start, &ledger.Checkout{Commit: start.Repository.Commit}, &ledger.PlanFrozen{Plan: plan}}
	for _, tool := range plan.Toolchains {
		events = append(events, &ledger.Provisioned{Toolchain: &ledger.Installation{Wanted: tool}})
	}
	if a.build != nil {
		a.build.Output = put("[\x1b[1;34mINFO\x1b[m] Installing /w/core/target/core.jar to /m2/acme/core/1/core-1.jar\n")
		events = append(events, a.build)
	}
	if r := a.test; r != nil {
		var outcomes []ledger.Outcome
		r.Tests, r.Red = &ledger.Counts{}, nil
		for _, words := range a.outcomes {
			name, status, _ := strings.Cut(words, " ")
			o := ledger.Outcome{Module: "core", Class: "c", Name: name, Status: ledger.Status(status), Runs: a.runs}
			outcomes = append(outcomes, o)
			r.Tests.Count(o)
		}
		r.Output, r.Outcomes = put("tests"), must(ledger.WriteOutcomes(w.Blobs(), outcomes))(t)
		r.Reports = []ledger.Report{{Path: "core/target/surefire-reports/TEST-c.xml", Copy: put("<testsuite/>"), Tests: *r.Tests}}
		events = append(events, r)
	}
	live := &ci.Evidence{Blobs: w.Blobs()}
	for _, payload := range slices.Concat(events, a.more, []ledger.Payload{&ledger.RunEnded{End: ledger.EndCompleted}}) {
		live.Add(must(w.Append(payload))(t))
	}
	live.Add(must(w.Seal(a.signer))(t))
	return w.Dir(), live
}

func (a *attempt) score(t testing.TB) ci.Score {
	dir, _ := a.write(t)
	return must(ci.ScoreRecord(dir, nil))(t)
}

func (a *attempt) red(outcomes ...string) {
	a.outcomes, a.test.Exit, a.test.Modules[0].Status = outcomes, 1, "failure"
}

func TestComparison(t *testing.T) {
	counted := func(c *ci.Cell) { c.ExecutedIDs = nil }
	edit := &ledger.Receipt{Origin: ledger.OriginActor, Changes: []ledger.Change{{Path: "A.java", Kind: ledger.ChangeModified}}}
	for name, c := range map[string]struct {
		change func(*attempt)
		// want is the status, the score, and a part of the JSON.
		want, says string
	}{
		"the same":                 {func(*attempt) {}, "met 2/2", `"tests_by":"identity"`},
		"one more":                 {func(a *attempt) { a.outcomes = append(a.outcomes, "z passed") }, "exceeded 2/2", `"extra_tests":1`},
		"another test":             {func(a *attempt) { a.outcomes[1] = "z passed" }, "partial 1/2", `"missing_tests":["c#b"]`},
		"by count":                 {func(a *attempt) { a.cell(t, counted); a.outcomes[1] = "z passed" }, "met 2/2", `"tests_by":"count"`},
		"printed counts":           {func(a *attempt) { a.test.FromConsole = true }, "met 2/2", `"tests_by":"count"`},
		"names of SAG's own":       {func(a *attempt) { a.test.OwnNames, a.outcomes = true, []string{"y passed", "z passed"} }, "met 2/2", `"tests_by":"count"`},
		"own names that CI shares": {func(a *attempt) { a.test.OwnNames, a.outcomes[1] = true, "z passed" }, "partial 1/2", `"missing_tests":["c#b"]`},
		"a suite that runs twice": {func(a *attempt) {
			a.runs, a.test.Runs = 2, &ledger.Counts{Passed: 4}
			a.cell(t, func(c *ci.Cell) {
				c.Executed, c.ExecutedIDs = 4, []string{"c#a", "c#b", "c#a [duplicate-name 2]", "c#b [duplicate-name 2]"}
			})
		}, "met 4/4", `"tests_by":"identity"`},
		"newly skipped": {func(a *attempt) { a.outcomes[1] = "b skipped" }, "partial 1/2", `"skipped_tests":["c#b"]`},
		"newly red":     {func(a *attempt) { a.red("a passed", "b failed") }, "not_met 2/2", `"newly_red":["c#b"]`},
		"flaky in CI": {func(a *attempt) {
			a.red("a passed", "b failed")
			a.cell(t, func(c *ci.Cell) { c.FlakyIDs = []string{"c#b"} })
		}, "met 2/2", `"red":1`},
		"another is red": {func(a *attempt) {
			a.red("a error", "b passed")
			a.cell(t, func(c *ci.Cell) { c.Red, c.RedIDs = 1, []string{"c#b"} })
		}, "not_met 2/2", `"newly_red":["c#a"]`},
		"red by count": {func(a *attempt) {
			a.red("a error", "b passed")
			a.cell(t, func(c *ci.Cell) { c.Red = 1 })
		}, "met 2/2", "compared by count"},
		"a repeat is missing": {func(a *attempt) {
			a.cell(t, func(c *ci.Cell) { c.Executed, c.ExecutedIDs = 3, []string{"c#a", "c#a [duplicate-name 2]", "c#b"} })
		}, "partial 2/3", "duplicate-name 2"},
		"modules by path": {func(a *attempt) {
			a.cell(t, func(c *ci.Cell) { c.Modules, c.ModulesBasis = []string{":core", "web", "cli"}, "declared" })
		}, "partial 1/3", `"missing_modules":["cli","web"]`},
		"one module under two names": {func(a *attempt) {
			a.cell(t, func(c *ci.Cell) { c.Modules = []string{"core", "Tide Core"} })
		}, "partial 1/2", `"missing_modules":["core"]`},
		"a module without tests is no extra": {func(a *attempt) {
			a.test.Modules = append(a.test.Modules, ledger.Module{Name: "Parent", Path: ".", Status: "success"})
			a.cell(t, func(c *ci.Cell) { c.ModulesBasis = "test_bearing" })
		}, "met 2/2", "test_bearing"},
		"the build breaks":   {func(a *attempt) { a.build.Exit, a.build.Modules[0].Status, a.test = 1, "failure", nil }, "partial 0/2", "exited 1"},
		"a check fails last": {func(a *attempt) { a.test.Exit = 1 }, "partial 2/2", "exited 1"},
		"the same lifecycle": {func(a *attempt) {
			a.cell(t, func(c *ci.Cell) { c.Command = "./mvnw -B -DskipTests=true install && X=1 mvn -ntp verify" })
		}, "met 2/2", `"lifecycle":"same"`},
		"another lifecycle": {func(a *attempt) { a.cell(t, func(c *ci.Cell) { c.Command = "mvn verify -Pits" }) }, "met 2/2", `"lifecycle":"different","ci_command":"mvn verify -Pits","run_command":"mvn install`},
		"no modules":        {func(a *attempt) { a.cell(t, func(c *ci.Cell) { c.Modules, c.ModulesBasis = nil, "" }) }, "met", "names no modules"},
		"no scope":          {func(a *attempt) { a.cell(t, func(c *ci.Cell) { *c = ci.Cell{ID: c.ID, Build: "ok", Grade: "B"} }) }, "invalid", "names no module"},
		"no matched cell":   {func(a *attempt) { a.inputs["target.json"] = strings.Replace(targetJSON, `"linux"`, "null", 1) }, "invalid", "no job to compare with"},
		"another revision":  {func(a *attempt) { a.inputs["target.json"] = strings.Replace(targetJSON, "aaaaaaa", "bbbbbbb", 1) }, "invalid", "another revision"},
		"edited sources":    {func(a *attempt) { a.more = append(a.more, edit) }, "invalid", "A.java"},
		"another JDK":       {func(a *attempt) { a.test.Toolchains["java"] = "21" }, "invalid", "pinned to java 17"},
		"not finished":      {func(a *attempt) { a.test.Ending = ledger.EndingUnseen }, "invalid", "not seen to end"},
	} {
		a := newAttempt(t)
		c.change(a)
		official := a.score(t).Official
		got, text := official.Status, string(must(json.Marshal(official))(t))
		if official.Score != nil {
			got += fmt.Sprintf(" %d/%d", official.Score.Count, official.Score.Of)
		}
		if got != c.want || !strings.Contains(text, c.says) {
			t.Errorf("%s: got %s, want %s with %s: %s", name, got, c.want, c.says, text)
		}
	}
}

func TestRequirements(t *testing.T) {
	replace := func(a *attempt, old, now string) {
		a.inputs["requirements.json"] = strings.Replace(a.inputs["requirements.json"], old, now, 1)
	}
	// Each want has the whole, the groups build and test, the preconditions, and compile, jar, install and unit.
	for want, change := range map[string]func(*attempt){
		"complete complete complete passed passed passed passed passed passed":     func(*attempt) {},
		"incomplete complete incomplete passed passed passed passed passed failed": func(a *attempt) { a.red("a failed") },
		// The tests' JVM dies, and the classes before that have left green reports.
		"incomplete complete unavailable passed passed passed passed passed unavailable": func(a *attempt) {
			a.red("a passed")
			a.test.Modules = nil
		},
		"incomplete complete complete passed passed passed passed passed passed": func(a *attempt) {
			a.red("a passed")
			a.test.Modules[0].Goals = append(a.test.Modules[0].Goals, ledger.Goal{Name: "checkstyle:check", Status: "failed"})
		},
		"incomplete incomplete incomplete passed passed failed not_run not_run not_run": func(a *attempt) {
			a.build.Exit, a.build.Artifacts, a.test = 1, nil, nil
			a.build.Modules[0].Goals = []ledger.Goal{{Name: "compiler:compile", Status: "failed"}}
		},
		"incomplete incomplete complete passed passed not_run passed passed passed":       func(a *attempt) { a.build.Modules[0].Goals[0].Status = "no-source" },
		"unavailable unavailable complete passed passed unavailable passed passed passed": func(a *attempt) { replace(a, "native_goal", "antunit") },
		"unavailable unavailable complete passed passed passed unavailable passed passed": func(a *attempt) { a.build.Artifacts = nil },
		"unavailable unavailable complete passed passed passed passed unavailable passed": func(a *attempt) { replace(a, "core-1.jar", "core-1-sources.jar") },
		"unavailable complete unavailable passed passed passed passed passed unavailable": func(a *attempt) { replace(a, `"kind":"test"`, `"kind":"test","subtype":"integration"`) },
		"incomplete incomplete incomplete passed failed passed passed passed unavailable": func(a *attempt) { a.test.Toolchains["java"] = "21" },
		"complete unavailable unavailable passed passed passed passed passed passed":      func(a *attempt) { replace(a, `"complete"`, `"review_required"`) },
		"incomplete incomplete incomplete failed passed passed passed passed passed": func(a *attempt) {
			a.more = append(a.more, &ledger.Receipt{Origin: ledger.OriginActor, Changes: []ledger.Change{{Path: "pom.xml", Kind: ledger.ChangeModified}}})
		},
	} {
		a := newAttempt(t)
		change(a)
		f := a.score(t).Requirements
		got := fmt.Sprint(f.Status, " ", f.Groups["build"], " ", f.Groups["test"])
		for _, finding := range slices.Concat(f.Preconditions, f.Requirements) {
			got += " " + finding.Status
		}
		if got != want {
			t.Errorf("got  %s\nwant %s\n%+v", got, want, f)
		}
	}
}

func drawAttempt(t *testing.T, r *rapid.T) *attempt {
	a := newAttempt(t)
	a.outcomes = rapid.SliceOfN(rapid.StringMatching(`[abz] (passed|passed|failed|skipped)`), 0, 4).Draw(r, "outcomes")
	a.build.Exit, a.test.Exit = rapid.IntRange(0, 3).Draw(r, "build")/3, rapid.IntRange(0, 1).Draw(r, "test")
	if rapid.Bool().Draw(r, "by count") {
		a.cell(t, func(c *ci.Cell) { c.ExecutedIDs = nil })
	}
	return a
}

// noBetter fails unless what is left of the evidence proves no more than the whole did.
func noBetter(r *rapid.T, whole, rest *ci.Evidence) {
	a, b := ci.Assess(whole), ci.Assess(rest)
	f, g := ci.Fulfil(whole, &a), ci.Fulfil(rest, &b)
	if b.Official.Score != nil && !cmp.Equal(a.Official, b.Official) || b.Verdict == ci.Success && a.Verdict != ci.Success || g.Status == ci.Complete && f.Status != ci.Complete {
		r.Fatalf("less evidence gave\n%+v\nin place of\n%+v", b, a)
	}
	for i, finding := range g.Requirements {
		if finding.Status == "passed" && f.Requirements[i].Status != "passed" {
			r.Fatalf("%s passes on less evidence", finding.ID)
		}
	}
}

func TestLostEvidenceNeverImprovesAScore(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir, live := drawAttempt(t, r).write(t)
		score, assessed := must(ci.ScoreRecord(dir, nil))(t), ci.Assess(live)
		if diff := cmp.Diff([]any{assessed.Verdict, assessed.Tests, assessed.Official, ci.Fulfil(live, &assessed)}, []any{score.Verdict, score.Tests, score.Official, score.Requirements}); diff != "" {
			r.Fatal("live and offline differ:", diff)
		}

		rest, lost := *live, rapid.IntRange(0, 1).Draw(r, "receipt")
		rest.Pass.Receipts = slices.Delete(slices.Clone(live.Pass.Receipts), lost, lost+1)
		noBetter(r, live, &rest)

		damaged := filepath.Join(t.TempDir(), "copy")
		must(0, os.CopyFS(damaged, os.DirFS(dir)))(t)
		rest = *live
		rest.Blobs = ledger.Blobs(damaged)
		if name := filepath.Join(damaged, ledger.FileName); rapid.Bool().Draw(r, "lose a line") {
			lines := bytes.SplitAfter(must(os.ReadFile(name))(t), []byte("\n"))
			i := rapid.IntRange(0, len(lines)-2).Draw(r, "line")
			must(0, os.WriteFile(name, bytes.Join(slices.Delete(lines, i, i+1), nil), 0o644))(t)
		} else {
			blobs := must(filepath.Glob(filepath.Join(damaged, "blobs", "*")))(t)
			must(0, os.Remove(blobs[rapid.IntRange(0, len(blobs)-1).Draw(r, "blob")]))(t)
			noBetter(r, live, &rest)
		}
		if got, err := ci.ScoreRecord(damaged, nil); err == nil || got.Completion != ci.Unavailable || got.Verdict != "" || got.Official.Score != nil {
			r.Fatalf("a damaged record gave %+v, %v", got, err)
		}
	})
}

func TestTheSealIsCheckedAgainstAKey(t *testing.T) {
	keys := func() (note.Signer, note.Verifier) {
		private, public, _ := note.GenerateKey(rand.Reader, "bench")
		return must(note.NewSigner(private))(t), must(note.NewVerifier(public))(t)
	}
	a := newAttempt(t)
	var right note.Verifier
	a.signer, right = keys()
	dir, _ := a.write(t)
	if score, err := ci.ScoreRecord(dir, right); err != nil || score.Signer != "bench" {
		t.Errorf("got %+v, %v", score, err)
	}
	_, wrong := keys()
	if score, err := ci.ScoreRecord(dir, wrong); err == nil || score.Completion != ci.Unavailable {
		t.Errorf("another key gave %+v, %v", score, err)
	}
}

func TestSAGCannotFillInForAnObservedAgent(t *testing.T) {
	a := newAttempt(t)
	a.start.Mode, a.build.Origin, a.test.Origin = ledger.ModeObserve, ledger.OriginObserved, ledger.OriginReplay
	dir, _ := a.write(t)
	if _, err := ci.ScoreRecord(dir, nil); err == nil || !strings.Contains(err.Error(), "it mixes") {
		t.Errorf("got %v", err)
	}
}

func TestWhatARunSpent(t *testing.T) {
	a := newAttempt(t)
	a.more = []ledger.Payload{&ledger.ModelRequest{Usage: &ledger.Usage{In: 7, Out: 2}}, &ledger.ModelRequest{Advisor: true}}
	if score := a.score(t); *score.Tokens != (ci.Tokens{In: 7, Out: 2}) || score.AdvisorTokens != nil {
		t.Errorf("got %v and %v", score.Tokens, score.AdvisorTokens)
	}

	// Each event takes 0.2 s, and only the gap before the resume is no part of the run.
	r := recordtest.Begin(t, t.TempDir(), "killed", "tide")
	r.Add(&ledger.RunResumed{})
	dir := r.End(ledger.RunEnded{End: ledger.EndBlocked})
	want := 0.2 * float64(must(ci.Load(dir))(t).EndSequence-2)
	if got := must(ci.ScoreRecord(dir, nil))(t).Seconds; math.Abs(got-want) > 0.01 {
		t.Errorf("a run that was killed and resumed took %.1f s, want %.1f", got, want)
	}
}

// BenchmarkRequirementsOf200Modules judges four requirements in each module of a build that left 5,000 reports.
func BenchmarkRequirementsOf200Modules(b *testing.B) {
	a := newAttempt(b)
	spec := must(ci.ParseRequirements("requirements", []byte(a.inputs["requirements.json"])))(b)
	usual := spec.Requirements
	_, e := a.write(b)
	build, test := e.Pass.Receipts[0], e.Pass.Receipts[1]
	for i := range 200 {
		name := fmt.Sprint("m", i)
		build.Modules = append(build.Modules, ledger.Module{Name: name, Path: name, Status: "success", Goals: build.Modules[0].Goals})
		build.Artifacts = append(build.Artifacts, ledger.Artifact{Path: name + "/target/m.jar", Size: 9})
		test.Modules = append(test.Modules, ledger.Module{Name: name, Path: name, Status: "success", Goals: test.Modules[0].Goals})
		for j := range 25 {
			test.Reports = append(test.Reports, ledger.Report{Path: fmt.Sprintf("%s/target/TEST-%d.xml", name, j), Copy: test.Output, Tests: *test.Tests})
		}
		for _, q := range usual {
			q.ID, q.Module, q.DependsOn, q.Scope, q.Expectations = name+q.ID, name, nil, ci.Scope{}, ci.Expectations{}
			spec.Requirements = append(spec.Requirements, q)
		}
	}
	e.Start.Requirements = must(e.Blobs.Put(bytes.NewReader(must(json.Marshal(spec))(b))))(b)
	assessed := ci.Assess(e)
	for b.Loop() {
		if f := ci.Fulfil(e, &assessed); f.Status != ci.Complete {
			b.Fatal(f)
		}
	}
}

// BenchmarkScore100000Identities verifies a record, reads its target and compares every test by name.
func BenchmarkScore100000Identities(b *testing.B) {
	a := newAttempt(b)
	a.outcomes = nil
	a.cell(b, func(c *ci.Cell) {
		c.Executed, c.ExecutedIDs = 100_000, nil
		for i := range c.Executed {
			name := fmt.Sprintf("org.example.tide.TablesTest.predictsHighWater[%d]", i)
			c.ExecutedIDs, a.outcomes = append(c.ExecutedIDs, "c#"+name), append(a.outcomes, name+" passed")
		}
	})
	dir, _ := a.write(b)
	for b.Loop() {
		if score := must(ci.ScoreRecord(dir, nil))(b); score.Official.Status != "met" {
			b.Fatal(score.Official)
		}
	}
}
