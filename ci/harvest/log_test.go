package harvest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
)

func TestRealLogs(t *testing.T) {
	dir := testenv.Shared(t, "cilogs")
	data, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err != nil {
		t.Fatal(err)
	}
	var samples []struct {
		Path, Project, Toolchain, Result string
		Commands                         []string
		Modules                          []struct{ Name, Status string }
		Tests                            ledger.Counts
		Complete                         bool `json:"tests_complete"`
	}
	if err := json.Unmarshal(data, &samples); err != nil {
		t.Fatal(err)
	}
	for _, want := range samples {
		t.Run(want.Path, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join(dir, want.Path))
			if err != nil {
				t.Fatal(err)
			}
			log, _ := readLog(nil, strings.NewReader(string(content)))
			if counts, complete := log.tests(); counts == nil || *counts != want.Tests || complete != want.Complete {
				t.Errorf("counted %+v (complete: %v), want %+v (%v)", counts, complete, want.Tests, want.Complete)
			}
			statuses := map[string]string{}
			for _, module := range log.build.Modules() {
				statuses[module.Name] = module.Status
				for _, task := range module.Goals {
					statuses[strings.TrimSuffix(module.Name, ":")+":"+task.Name] = strings.NewReplacer("ran", "success", "failed", "failure").Replace(task.Status)
				}
			}
			for _, module := range want.Modules {
				if statuses[module.Name] != module.Status {
					t.Errorf("%s is %q, want %s", module.Name, statuses[module.Name], module.Status)
				}
			}
			if tool := log.toolchains[0].String(); tool != want.Toolchain {
				t.Errorf("the toolchain is %s, want %s", tool, want.Toolchain)
			}

			result, err := Files{Logs: []string{filepath.Join(dir, want.Path)}}.Harvest(Request{})
			if err != nil {
				t.Fatal(err)
			}
			cell := result.Target.Matched()
			if diff := cmp.Diff(want.Commands, strings.Split(cell.Command, "\n")); diff != "" {
				t.Error(diff)
			}
			bound := cell.LowerBound
			if result.Task.Repo != want.Project || len(result.Task.Steps) != len(want.Commands) || bound == want.Complete || cell.Laundered ||
				cell.Executed != want.Tests.Total() || cell.Red != want.Tests.Red() || (cell.Build == "ok") != (want.Result == "success") {
				t.Errorf("got %+v\nand %+v", result.Target, result.Task)
			}
			if _, version, java := strings.Cut(want.Toolchain, "java "); java && version != jsonOf(t, result.Task.Steps[0].JavaMajor) {
				t.Errorf("the task pins Java %d, want %s", result.Task.Steps[0].JavaMajor, version)
			}
			if _, err := ci.ParseRequirements("draft", []byte(jsonOf(t, result.Requirements))); err != nil {
				t.Error(err)
			}
		})
	}
}

func jsonOf(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

const (
	commitA = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	commitB = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
)

const mavenOutput = `Apache Maven 3.9.9 (8e8579a9e76f7d015ee5ec7bfcdc97d260186937)
[INFO] -------------------------< acme:tide >--------------------------
[INFO] Building Tide Tables 1.0
[INFO]   from pom.xml
[INFO] --- compiler:3.13.0:compile (default-compile) @ tide ---
[INFO] --- surefire:3.2.5:test (default-test) @ tide ---
[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1, Time elapsed: 0.1 s -- in acme.TideTest
[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1
[INFO] --- jar:3.4.1:jar (default-jar) @ tide ---
[INFO] BUILD SUCCESS
`

// actionsLog writes the log of a job that checks out a commit, runs one script and uploads an artifact.
func actionsLog(commit, script, output, artifact string) string {
	log := "##[group]Run actions/checkout@v4\nwith:\n  repository: acme/tide\n##[endgroup]\nSyncing repository: acme/tide\n" +
		"[command]/usr/bin/git log -1 --format=%H\n" + commit + "\n" +
		"##[group]Run actions/setup-java@v4\nwith:\n  java-version: 17\n##[endgroup]\n" +
		"##[group]Run " + strings.Split(script, "\n")[0] + "\n\x1b[36;1m" + script + "\x1b[0m\nshell: /usr/bin/bash -e {0}\nenv:\n  PROFILE: fast\n##[endgroup]\n" + output +
		"##[group]Run actions/upload-artifact@v4\nwith:\n  name: " + artifact + "\n##[endgroup]\nCleaning up orphan processes"
	return "\ufeff2026-01-31T12:00:00.0000000Z " + strings.ReplaceAll(log, "\n", "\r\n2026-01-31T12:00:01.0000000Z ") + "\r\n"
}

func harvestLog(t *testing.T, log string, req Request) (*Result, error) {
	name := filepath.Join(t.TempDir(), "job.log")
	if err := os.WriteFile(name, []byte(log), 0o644); err != nil {
		t.Fatal(err)
	}
	return Files{Logs: []string{name}}.Harvest(req)
}

func TestCommandsBecomeLiteralSteps(t *testing.T) {
	script := "echo start\ncd core && mvn -V -P$PROFILE deploy 2>&1 | tee out.log\n./gradlew publish\n./check.sh 'a b'"
	result, err := harvestLog(t, actionsLog(commitA, script, mavenOutput, "x"), Request{})
	if err != nil {
		t.Fatal(err)
	}
	want := []ci.TaskStep{
		{ID: "ci-step-1", Runner: "maven", Argv: []string{"mvn", "-V", "-Pfast", "install"}, Cwd: "core", JavaMajor: 17, MavenVersion: "3.9.9"},
		{ID: "ci-step-2", Runner: "native", Argv: []string{"./check.sh", "a b"}, Cwd: "core"},
	}
	if diff := cmp.Diff(want, result.Task.Steps); diff != "" {
		t.Error(diff)
	}
	notes := strings.Join(result.Target.Notes, "\n")
	if !result.Target.Matched().Laundered || !strings.Contains(notes, "deploy became install") || !strings.Contains(notes, "`./gradlew publish`: it publishes") {
		t.Errorf("got %+v", result.Target)
	}
	var kinds []string
	for _, q := range result.Requirements.Requirements {
		kinds = append(kinds, q.Kind)
	}
	if diff := cmp.Diff([]string{"compile", "test", "package", "unclassified"}, kinds); diff != "" || !result.Requirements.Draft() {
		t.Error("not the draft that was expected:", diff)
	}
}

func TestATaskKeepsEveryBuildOfACompoundCommand(t *testing.T) {
	for script, want := range map[string]string{
		"mvn compile && mvn test || true":   ".: mvn compile; .: mvn test",
		"cd core && mvn test || true":       "core: mvn test",
		"yes | mvn test":                    ".: bash -e -c 'yes | mvn test'",
		"test -e done || mvn test":          ".: bash -e -c 'test -e done || mvn test'",
		"TZ=UTC mvn deploy -Dkey=$KEY":      ".: bash -e -c 'TZ=UTC mvn install -Dkey=$KEY'",
		"mvn test\nA=b ./gradlew publish":   ".: mvn test",
		"mvn test\nmvn sonar:sonar -D$SOME": ".: mvn test",
	} {
		result, err := harvestLog(t, actionsLog(commitA, script, mavenOutput, "x"), Request{})
		if err != nil || result.Task == nil {
			t.Errorf("%s: no task: %v", script, err)
			continue
		}
		var steps []string
		for _, step := range result.Task.Steps {
			steps = append(steps, step.Cwd+": "+step.Command())
		}
		if got := strings.Join(steps, "; "); got != want {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestCommandsThatFitNoTaskStillGiveATarget(t *testing.T) {
	for script, want := range map[string]string{strings.Repeat("mvn test\n", 33): "at most 32", "cd ../other && mvn test": "cwd"} {
		result, err := harvestLog(t, actionsLog(commitA, script, mavenOutput, "x"), Request{})
		if err != nil || result.Task != nil || !strings.Contains(strings.Join(result.Target.Notes, "\n"), want) {
			t.Errorf("got %+v, %v; want a note with %q", result, err, want)
		}
	}
}

func TestCountsAreALowerBoundWhenTheLogIsCutOff(t *testing.T) {
	log := actionsLog(commitA, "mvn verify", mavenOutput, "x")
	result, err := harvestLog(t, log[:strings.Index(log, "[INFO] --- jar")], Request{})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(result.Target.Notes, ci.LowerBoundNote("job")) || result.Target.Matched().Build != "unknown" {
		t.Errorf("got %+v", result.Target)
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	swallowed := actionsLog(commitA, "./gradlew build || true", "> Task :test\nBUILD SUCCESSFUL in 3s\n", "x")
	for log, want := range map[string]string{
		"":          "do not show the repository",
		mavenOutput: "do not show the repository",
		swallowed:   "swallows failures",

		actionsLog(commitA, "echo hello", "hello\n", "x"): "shows no module and no test",
	} {
		if _, err := harvestLog(t, log, Request{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := harvestLog(t, actionsLog(commitB, "mvn test", mavenOutput, "x"), Request{Commit: commitA}); err == nil || !strings.Contains(err.Error(), "another commit") {
		t.Errorf("a log of another commit gave %v", err)
	}
}

func FuzzLog(f *testing.F) {
	f.Add(actionsLog(commitA, "mvn -B verify", mavenOutput, "x"))
	f.Add("+ ./gradlew test\n> Task :a:test FAILED\n3 tests completed, 1 failed\nBUILD FAILED in 1s\nFinished: FAILURE\n")
	f.Add("+ >x\n+ a=b\n+ if mvn test; then :; fi\n=== 1 passed in 1s ===\n")
	f.Fuzz(func(t *testing.T, text string) {
		log, _ := readLog(nil, strings.NewReader(text))
		if result, err := assemble(Request{Repo: "a/b", Commit: commitA}, []*job{{name: "j", log: log}}); err == nil && result.Target.Matched() == nil {
			t.Error("a result has no matched cell")
		}
	})
}
