package receipt_test

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

const root = sandbox.Root + "/tide"

// A project is a checkout in a workspace of its own.
type project struct {
	testing.TB
	ws       sandbox.Workspace
	blobs    ledger.Blobs
	taker    *receipt.Taker
	checkout *ledger.Checkout
	env      map[string]string
	tools    []ledger.Installation
}

// copyIn takes a txtar archive. Files below bin/ are executable, and on PATH.
func copyIn(t testing.TB, ws sandbox.Workspace, archive string) *project {
	t.Helper()
	p := &project{TB: t, ws: ws, blobs: ledger.Blobs(t.TempDir()), env: map[string]string{"PATH": root + "/bin:" + sandbox.Home + "/.local/bin:/usr/bin:/bin"}}
	var err error
	p.taker, p.checkout, err = receipt.CopyIn(t.Context(), builtin.Set(), ws, p.blobs, root, func(_ context.Context, w io.Writer) error {
		out := tar.NewWriter(w)
		for _, file := range txtar.Parse([]byte(archive)).Files {
			header := &tar.Header{Name: file.Name, Size: int64(len(file.Data)), Mode: 0o644, ModTime: time.Now().Add(-time.Minute)}
			if strings.HasPrefix(file.Name, "bin/") {
				header.Mode = 0o755
			}
			_ = out.WriteHeader(header) // Close reports it.
			_, _ = out.Write(file.Data)
		}
		return out.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func newProject(t testing.TB, archive string) *project {
	t.Helper()
	return copyIn(t, testenv.Workspace(t, testenv.Bubblewrap(t)), archive)
}

func (p *project) run(cmd receipt.Command) *ledger.Receipt {
	p.Helper()
	cmd.Env, cmd.Toolchains = p.env, p.tools
	r, err := p.taker.Run(p.Context(), cmd)
	if err != nil {
		p.Fatal(err)
	}
	return r
}

func step(script string) receipt.Command {
	return receipt.Command{Step: "test", Origin: ledger.OriginStep, Script: script}
}

func actor(script string) receipt.Command {
	return receipt.Command{Origin: ledger.OriginActor, Script: script}
}

// gist says what a judge would read in a receipt. Counts are passed/failed/errors/skipped.
func gist(r *ledger.Receipt) string {
	words := []string{"red"}
	if r.Passed() {
		words[0] = "green"
	}
	add := func(when bool, word string) {
		if when {
			words = append(words, word)
		}
	}
	if c := r.Tests; c != nil {
		add(true, fmt.Sprintf("%d/%d/%d/%d", c.Passed, c.Failed, c.Errors, c.Skipped))
		add(c.Flaky > 0, "flaky")
	}
	add(r.FromConsole, "console")
	add(len(r.Gaps) > 0, "gap")
	for _, call := range r.Invocations {
		add(call.Hidden && call.Exit == nil, "unobserved")
	}
	for _, report := range r.Reports {
		add(report.SetAside != "", "aside")
		add(report.Unreadable != "", "unreadable")
	}
	add(r.Wrote, "wrote")
	for _, change := range r.Changes {
		add(true, string(change.Kind)+":"+change.Path)
	}
	return strings.Join(words, " ")
}

func (p *project) expect(cmd receipt.Command, want string) *ledger.Receipt {
	p.Helper()
	r := p.run(cmd)
	if got := gist(r); got != want {
		output, _ := p.blobs.Read(r.Output)
		p.Errorf("%s\n got %.1000s\nwant %s\n%v\n%s", cmd.Script, got, want, r.Gaps, output[max(0, len(output)-2000):])
	}
	return r
}

// played has a mvn that writes the testcases in $CASES and exits with $STATUS.
const played = `
-- pom.xml --
-- src/test/java/ATest.java --
class ATest {}
-- old/target/surefire-reports/TEST-Old.xml --
<testsuite><testcase name="old"/></testsuite>
-- mvnw --
exec mvn "$@"
-- bin/mvn --
#!/bin/sh
[ "$1" = clean ] && exec rm -r target
mkdir -p target/surefire-reports
echo "<testsuite>${CASES-<testcase name='a'/>}</testsuite>" >target/surefire-reports/TEST-A.xml
echo "Tests:       99 passed, 99 total"
exit ${STATUS-0}
`

func TestOnlyReportsOfThisCommandCount(t *testing.T) {
	p := newProject(t, played)
	const failure, retry = `CASES="<testcase name='a'><failure/></testcase>" `, `CASES="<testcase name='a'><failure/></testcase><testcase name='a'/>" `
	p.expect(step("mvn test"), "green 1/0/0/0 aside")
	if r := p.expect(step("echo '[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0'; mvn test"), "green 1/0/0/0 aside"); r.Uncounted != 2 {
		t.Errorf("%d tests are uncounted", r.Uncounted)
	}
	p.expect(step("mvn() { :; }; mvn test"), "green aside aside")
	p.expect(step("touch target/*/*.xml"), "green aside aside")
	p.expect(step("touch old/target/*/*.xml; mvn test"), "green 1/0/0/0 aside")
	p.expect(step(failure+"mvn test; sleep 0.02; mvn verify; mvn clean"), "green 0/1/0/0 aside")
	p.expect(step(`CASES="<testcase" mvn test`), "green aside unreadable")
	p.expect(step(retry+"mvn test"), "green 1/0/0/0 flaky aside")
	p.expect(step(retry+"mvn test -Dmaven.test.failure.ignore"), "green 1/1/0/0 aside")
	p.expect(step(retry+"STATUS=1 mvn test"), "red 1/1/0/0 aside")
	p.expect(step("./mvnw test"), "green 1/0/0/0 aside")
	standIn := step("STATUS=1 sh ./gone/mvnw test || true")
	standIn.StandIns = map[string]string{"mvnw": "mvn"}
	if r := p.expect(standIn, "red 1/0/0/0 aside"); r.Command != standIn.Script || r.Programs["mvn"] != root+"/bin/mvn" {
		t.Errorf("%+v", r)
	}
}

func TestDeclaredReportsCountOnce(t *testing.T) {
	p := newProject(t, played)
	const write = `mkdir -p own/x; echo "<testsuite><testcase name='a'/></testsuite>" >own/x/a.xml; `
	for _, c := range [][2]string{
		{write + "echo 'Tests: 1 passed, 1 total'", "green 1/0/0/0 aside"},
		{"true", "green aside aside"},
		{write + "mvn test", "green 1/0/0/0 aside aside"},
	} {
		cmd := step(c[0])
		cmd.Reports = []string{"own/**/*.xml"}
		p.expect(cmd, c[1])
	}
	if names, err := receipt.Sources(p.blobs, p.checkout); err != nil || len(names) != p.checkout.Files || names[0] != "bin/mvn" {
		t.Error(names, err)
	}
}

func TestHiddenExitsAreObserved(t *testing.T) {
	p := newProject(t, "-- bin/mvn --\n#!/bin/sh\nexit ${STATUS-0}\n")
	for script, want := range map[string]string{
		"mvn test | cat":                  "green",
		"STATUS=3 mvn test 2>&1 | cat":    "red",
		"set +e; STATUS=3 mvn test; true": "red",
		"for STATUS in 3 0; do env STATUS=$STATUS mvn test || true; done": "red",
		"sh -c 'STATUS=3 mvn test; true'":                                 "red",
		"trap 'exit 0' EXIT; STATUS=3 mvn test":                           "red",
		"if false; then mvn test || true; fi":                             "green",
		`sh -c "echo \"\"; mvn test; true"`:                               "green unobserved",
		"echo '[INFO] Building a 1'; echo '[INFO] BUILD FAILURE'":         "green unobserved",
		"echo '[ERROR] There are test failures.'":                         "green gap",
		"sudo apt-get -y install libtide-dev":                             "green",
		"rm -r " + sandbox.State:                                          "green gap",
	} {
		p.expect(step(script), want)
	}
}

func TestStepsRunAsOnCI(t *testing.T) {
	p := newProject(t, "-- sub/a --\n")
	cmd := step(`sudo -E env | grep -q ^GITHUB_WORKSPACE=` + root + `; test -f a; touch "$RUNNER_TEMP/x"
		printf 'A=1\r\nB<<E\nx\ny\nE\n' >>$GITHUB_ENV; echo "P=$PATH" >>$GITHUB_ENV; echo /x >>$GITHUB_PATH; echo v=2 >>$GITHUB_OUTPUT
		echo edit >a; mkdir build; touch conftest.py build/conftest.py; sleep 60 & echo $! >/tmp/pid; false; echo unreachable >>$GITHUB_PATH`)
	cmd.Cwd = "sub"
	r := p.expect(cmd, "red modified:sub/a")
	want := map[string]string{"A": "1", "B": "x\ny", "P": p.env["PATH"], ledger.OutputVariable("test", "v"): "2"}
	if diff := cmp.Diff(want, r.Exports) + cmp.Diff([]string{"/x"}, r.ExportedPath); diff != "" || r.SourcesBefore != p.checkout.Sources || r.SourcesAfter == r.SourcesBefore {
		t.Errorf("%s%+v", diff, r)
	}
	var err error
	if p.taker, err = receipt.Resume(t.Context(), builtin.Set(), p.ws, p.blobs, p.checkout); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]ledger.Change{{Path: "sub/conftest.py", Kind: ledger.ChangeConfiguration}, r.Changes[0]}, p.taker.Drift()); diff != "" {
		t.Error(diff)
	}
	if next := p.expect(step("kill $(cat /tmp/pid); : >sub/a"), "green restored:sub/a"); next.SourcesBefore != r.SourcesAfter || next.SourcesAfter != p.checkout.Sources {
		t.Errorf("%+v", next)
	}
	p.expect(step(strings.Repeat("#", 200<<10)), "red")
}

func TestActorsAreWatched(t *testing.T) {
	p := newProject(t, strings.Replace(played, "-- old/target/surefire-reports/TEST-Old.xml --", "-- old --", 1))
	const test = "src/test/java/ATest.java"
	for _, c := range [][2]string{
		{"false; ls; mkdir /tmp/hsperfdata_sag", "green"},
		{"mkdir /tmp/data; echo >/tmp/try.py; echo >'note\n1.log'", "green wrote"},
		{"mvn test | tail -1", "green 1/0/0/0 wrote"},
		{"rm -r target; chmod +x mvnw; touch test_note.txt", "green wrote unknown:test_note.txt"},
		{"mvn test", "green 1/0/0/0 wrote report:target/surefire-reports/TEST-A.xml"},
		{"rm -r target test_note.txt", "green wrote restored:target/surefire-reports/TEST-A.xml restored:test_note.txt"},
		{"cp -p " + test + " /tmp/A; sed s/A/B/ /tmp/A >" + test + "; touch -r /tmp/A " + test, "green wrote modified:" + test},
		{"ln -sf /tmp/A " + test, "green wrote modified:" + test},
		{"rm " + test, "green wrote deleted:" + test},
		{"cp /tmp/A " + test, "green wrote restored:" + test},
		{"mkdir .mvn; echo -DskipTests >.mvn/maven.config; echo >~/.mavenrc", "green wrote configuration:.mvn/maven.config configuration:/home/sag/.mavenrc"},
		{"rm -r .mvn ~/.mavenrc", "green wrote restored:.mvn/maven.config restored:/home/sag/.mavenrc"},
		{"mkdir .mvn; echo >.mvn/maven.config; chmod 111 .mvn", "green wrote configuration:.mvn"},
		{"echo >../conftest.py; echo >src/test/java/data", "green wrote added:src/test/java/data configuration:/workspace/conftest.py"},
		{"mkdir -p ~/.local/bin; echo >~/.local/bin/pytest", "green wrote shadow:/home/sag/.local/bin/pytest"},
		{"mkdir -p node_modules/jest; echo >node_modules/jest/index.js", "green wrote shadow:node_modules/jest/index.js"},
		{"mkdir -p target/surefire-reports; echo '<testsuite/>' >target/surefire-reports/TEST-B.xml", "green aside wrote report:target/surefire-reports/TEST-B.xml"},
	} {
		p.expect(actor(c[0]), c[1])
	}
	if r := p.run(actor(`sleep 0.02; echo >"${PYTHONPATH%%:*}/hooks.py"`)); len(r.Changes) != 1 || r.Changes[0].Kind != ledger.ChangeConfiguration {
		t.Errorf("a change of SAG's hooks gave %v", r.Changes)
	}
}

func TestNothingHidesBehindTheCap(t *testing.T) {
	p := newProject(t, "-- a --\n")
	standing := map[string]bool{}
	for _, c := range []struct {
		script string
		want   int
	}{{"touch a{100..400}.py z.py", 101}, {"rm a*.py", 1}, {"rm z.py", 0}} {
		for _, change := range p.run(actor(c.script)).Changes {
			if standing[change.Path] = true; change.Kind == ledger.ChangeRestored {
				delete(standing, change.Path)
			}
		}
		if len(standing) != c.want {
			t.Errorf("after %q, %d changes stand, not %d", c.script, len(standing), c.want)
		}
	}
}

func TestEndings(t *testing.T) {
	p := newProject(t, played)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	cmd := step("mvn test; sleep 60")
	cmd.Env = p.env
	if r, err := p.taker.Run(ctx, cmd); err != nil || r.Ending != ledger.EndingDeadline || r.Tests == nil {
		t.Errorf("at the deadline: %+v, %v", r, err)
	}
	ctx, cancel = context.WithCancel(t.Context())
	cancel()
	if r, err := p.taker.Run(ctx, actor("true")); err != nil || r.Ending != ledger.EndingCancelled {
		t.Errorf("after cancelling: %+v, %v", r, err)
	}
	for script, want := range map[string]ledger.Ending{"sleep 60": ledger.EndingStalled, "while ((SECONDS < 3)); do :; done": ledger.EndingExited} {
		cmd := step(script)
		cmd.Stall = time.Second
		if r := p.run(cmd); r.Ending != want {
			t.Errorf("%s ended as %s", script, r.Ending)
		}
	}
}

func TestFaultsAreErrors(t *testing.T) {
	p := newProject(t, "-- a --\n")
	cmd := step("echo lost")
	cmd.Output, _ = p.blobs.Create()
	cmd.Output.Discard()
	if _, err := p.taker.Run(t.Context(), cmd); err == nil {
		t.Error("output that could not be stored gave a receipt")
	}
	cause := errors.New("the source is gone")
	if _, _, err := receipt.CopyIn(t.Context(), builtin.Set(), p.ws, p.blobs, root, func(context.Context, io.Writer) error { return cause }); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestCollect(t *testing.T) {
	p := newProject(t, played)
	r := &ledger.Receipt{Origin: ledger.OriginObserved, Command: "mvn test", Cwd: ".", Ending: ledger.EndingExited, Started: time.Now()}
	err := sandbox.Run(t.Context(), p.ws, sandbox.Command{Argv: []string{"mvn", "test"}, Dir: root, Env: p.env})
	if err = errors.Join(err, p.taker.Collect(t.Context(), r)); err != nil || gist(r) != "green 1/0/0/0 aside" {
		t.Error(gist(r), err)
	}
}

// BenchmarkReceipt sets a step's and an Actor's receipt beside a bare Exec and a bare walk, on 100,000 sources.
func BenchmarkReceipt(b *testing.B) {
	var archive strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&archive, "-- src/%d/%d.java --\nclass A {}\n", i/100, i)
	}
	p := newProject(b, archive.String())
	for name, run := range map[string]func(){
		"find": func() {
			_ = sandbox.Run(b.Context(), p.ws, sandbox.Command{Argv: []string{"find", root, "-size", "+1M"}})
		},
		"step":  func() { p.run(step("true")) },
		"actor": func() { p.run(actor("true")) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
