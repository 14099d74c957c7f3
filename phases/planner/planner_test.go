package planner_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
)

var update = flag.Bool("update", false, "rewrite the file named want in each archive of testdata")

var tide = ledger.Repository{Name: "tide", Slug: "acme/tide", CommitTime: time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)}

func ExamplePlan() {
	files := fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(`on: push
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-java@v4
        with: {java-version: 21}
      - run: mvn -B deploy
`)}}
	plans, err := planner.Plan(files, ledger.Repository{Name: "tide"}, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(plans[0].Toolchains, plans[0].Steps[0].Command)
	// Output: [java 21 maven] mvn -B install -Dgpg.skip
}

func describe(plans []ledger.Plan, err error) string {
	if err != nil {
		return "error: " + err.Error() + "\n"
	}
	plan := plans[0]
	lines := []string{fmt.Sprint(plan.Basis, " ", plan.Cell, " ", plan.Ecosystems, " ", plan.Toolchains)}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, pkg := range plan.Packages {
		add("package %s:%s", pkg.Manager, pkg.Name)
	}
	for _, s := range plan.Services {
		add("service %s %s %d:%d %v", s.Name, s.Image, s.LocalPort, s.Port, s.Env)
		if s.Command != nil || s.Mounts != nil || s.Aliases != nil {
			add("\t%q %v %v", s.Command, s.Mounts, s.Aliases)
		}
	}
	if plan.Basis == ledger.BasisManifests && len(plan.Env) > 0 {
		add("variables %v", plan.Env)
	}
	for _, s := range plan.Steps {
		if s.ID == "stand-in-for-docker" {
			s.Command = "(tested by running it)"
		}
		add("%s (%s) in %s from %s %v %v\n\t%s", s.ID, s.Role, s.Cwd, filepath.Base(s.Source), s.Runners, s.Toolchains, strings.ReplaceAll(s.Command, "\n", "\n\t"))
	}
	for _, o := range plan.LeftOut {
		add("left out%s: %s: %s", map[bool]string{true: " TESTS"}[o.Tests], o.What, o.Reason)
	}
	for _, sentence := range plan.Departures {
		add("departs: %s", sentence)
	}
	for _, sentence := range plan.Notes {
		add("note: %s", sentence)
	}
	for i, other := range plans[1:] {
		if other.Part != plans[i].Part {
			add("part %s: %s", other.Part, strings.TrimSpace(describe(plans[i+1:], nil)))
			break
		}
		if other.Basis != ledger.BasisManifests {
			add("or: %s", other.Cell)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// Each archive is a repository whose last file, want, describes its plans.
func TestRepositories(t *testing.T) {
	archives, _ := filepath.Glob("testdata/*.txtar")
	for _, name := range archives {
		t.Run(filepath.Base(name), func(t *testing.T) {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			want := &archive.Files[len(archive.Files)-1]
			clean, saved := fstest.MapFS{}, fstest.MapFS{}
			for _, file := range archive.Files[:len(archive.Files)-1] {
				clean[file.Name] = &fstest.MapFile{Data: file.Data}
				saved[file.Name] = &fstest.MapFile{Data: []byte("\ufeff" + strings.ReplaceAll(string(file.Data), "\n", "\r\n"))}
			}
			if *update {
				want.Data = []byte(describe(planner.Plan(clean, tide, nil)))
				if err := os.WriteFile(name, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			for kind, files := range map[string]fstest.MapFS{"clean": clean, "byte order mark and CRLF": saved} {
				if diff := cmp.Diff(string(want.Data), describe(planner.Plan(files, tide, nil))); diff != "" {
					t.Errorf("%s:\n%s", kind, diff)
				}
			}
		})
	}
}

func planOf(t testing.TB, script string) ledger.Plan {
	files := fstest.MapFS{
		".github/workflows/ci.yml": {Data: []byte("on: push\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - run: |\n          " +
			strings.ReplaceAll(script, "\n", "\n          ") + "\n      - run: go test ./...\n")},
		"package.json": {Data: []byte(`{"scripts": {"ship": "npm publish", "check": "eslint .", "all": "run-s check 'spec:*'", "spec:a": "mocha", "loop": "npm run loop"}}`)},
		"Makefile":     {Data: []byte("RUN = pytest\nlint: unit\n\truff check\nunit:\n\t@$(RUN) -q\nout:\n\ttwine upload dist/*\n")},
		"bin/test.sh":  {Data: []byte("pytest\n")},
		"sub/Makefile": {Data: []byte("include rules.mk\ntest: style unit\nstyle:\n\truff check\n")},
		"bin/go.sh":    {Data: []byte("git push origin main\n")},
		"go.mod":       {},
	}
	plans, err := planner.Plan(files, tide, nil)
	if err != nil {
		t.Fatal(err)
	}
	return plans[0]
}

func TestWhatPublishesNeverRuns(t *testing.T) {
	for _, command := range []string{
		"npm publish", "pnpm -r publish --no-git-checks", "npm run ship", "npx semantic-release", "cargo publish", "python -m twine upload dist/*", "uv publish", "make out", "sh bin/go.sh",
		"mvn -DskipTests deploy", "mvn release:perform", "./gradlew publish", "./gradlew :a:publishAllPublicationsToSonatypeRepository", "git -C site push", "gh release create v1", "docker push a/b",
		"bash <(curl -s https://codecov.io/bash)", "cat lcov.info | coveralls", "curl -T a.jar https://example.test", `x=$(npm publish)`, "if true; then sudo aws s3 cp a s3://b; fi",
		`bash -c "npm publish"`, "tox -e release", "source bin/go.sh",
	} {
		plan := planOf(t, "make all\n"+command)
		if got := plan.Steps[0].Command; strings.Contains(got, command) || !strings.HasPrefix(got, "make all") || len(plan.LeftOut) == 0 || !strings.Contains(plan.LeftOut[0].Reason, "publishes") {
			t.Errorf("%s: runs %q, and leaves out %v", command, got, plan.LeftOut)
		}
	}
}

func TestWhatOnlyServesAnUploadGoesWithIt(t *testing.T) {
	for script, steps := range map[string]int{
		`curl https://example.test/key | gpg --import; curl -O https://example.test/sums; sha256sum -c sums; chmod +x codecov; ./codecov`: 1,
		`gpg --detach-sign dist/a.whl; twine upload dist/*`: 1,
		`./generate; sha256sum -c sums; ./codecov`:          2,
		`curl -f localhost:8000; ./codecov`:                 2,
	} {
		plans, err := planner.Plan(repositoryOf(workflowOf(`test: steps: [{run: pytest}, {run: "`+script+`"}]`)), tide, nil)
		if err != nil || len(plans[0].Steps) != steps {
			t.Errorf("%s: %v, %+v", script, err, plans)
		}
	}
}

func TestNoTestCommandIsTakenForSomethingElse(t *testing.T) {
	for _, command := range []string{
		"make lint", "npm run all", "nox -s lint tests", "tox -e lint -e py", "tox -e lint,py312", "pytest --mypy --flake8", "pytest tests/test_publish.py",
		"mvn -B checkstyle:check verify", "./gradlew spotlessCheck test", "coverage run -m unittest", "cargo test --release", "npm run test:deploy",
		"bin/test.sh -v", "source bin/test.sh", ". bin/test.sh", "make -C sub test",
	} {
		if step := planOf(t, command).Steps[0]; step.Command != command || step.Role != ledger.RoleTest {
			t.Errorf("%s became %s %q", command, step.Role, step.Command)
		}
	}
}

func TestACommandThatMayStartTestsStays(t *testing.T) {
	for _, command := range []string{"pyenv exec pytest", "nvm exec 20 npm test", "git submodule foreach make test", "trial -v", `find . -name go.mod -execdir go test ./... \;`} {
		if step := planOf(t, command).Steps[0]; step.Command != command || step.Testless {
			t.Errorf("%s became %+v", command, step)
		}
	}
}

func TestWhatIsLeftOutDoesNotFailTheRest(t *testing.T) {
	for command, want := range map[string]string{
		"if gofmt -l . | grep -q .; then exit 1; fi": "if false; then exit 1; fi",
		"mypy | grep -v note && make all":            "true && make all",
		"docker --version":                           "docker --version",
	} {
		if got := planOf(t, command+"\npytest").Steps[0].Command; got != want+"\npytest" {
			t.Errorf("%s became %q", command, got)
		}
	}
}

func FuzzScripts(f *testing.F) {
	for _, seed := range []string{"", "npm run loop", "a=1 GOPROXY=x go test | codecov <<E\nx\nE", "export GOPROXY=x; cargo +nightly test && mvn deploy --scan", "sudo apt-get install -y $A b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if plan := planOf(t, script); len(plan.Steps) == 0 {
			t.Fatal("no steps")
		}
	})
}

// zig is an embedder's own ecosystem.
type zig struct{}

func (zig) Name() string                                        { return "zig" }
func (zig) Manifests() []string                                 { return []string{"build.zig"} }
func (zig) Needs(ecosystem.Project, string) (ledger.Plan, bool) { return ledger.Plan{}, false }
func (zig) Failures() []ecosystem.Failure                       { return nil }
func (zig) Plan(p ecosystem.Project) ledger.Plan {
	return ledger.Plan{
		Packages: []ledger.Package{{Manager: "conda", Name: "zig"}},
		Steps:    []ledger.Step{p.Step(ledger.RoleTest, "zig build test", p.Path("build.zig")+":1")},
	}
}

func TestAnEmbeddersEcosystem(t *testing.T) {
	got := describe(planner.Plan(fstest.MapFS{"core/build.zig": {}}, tide, append(ecosystem.All(), zig{})))
	if want := "manifests  [zig] []\npackage conda:zig\ntest (test) in core from build.zig:1 [] []\n\tzig build test\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestComplete(t *testing.T) {
	files := fstest.MapFS{
		".tool-versions": {Data: []byte("nodejs 20\n")},
		".github/workflows/ci.yml": {Data: []byte(`{on: push, jobs: {a: {runs-on: x, steps: [
			{uses: actions/setup-python@v5, with: {python-version: 3.9}}, {uses: actions/setup-node@v4, with: {node-version: 18}}, {run: pytest}]}}}`)},
	}
	const script = "sudo apt-get install -y jq\nnpm ci && uv run pytest"
	plan := planner.Complete(files, tide, ledger.Plan{
		Toolchains: []ledger.Toolchain{{Name: "go", Version: "1.21"}, {Name: "java"}}, Steps: []ledger.Step{{Command: script, Cwd: "."}},
	}, nil)
	got := fmt.Sprint(plan.Toolchains, plan.Packages[0].Name, plan.Steps[0].Runners, plan.Steps[0].Command == script)
	if want := "[go 1.21 node 20 python 3.9 uv java]jq[pytest] true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLints(t *testing.T) {
	files := fstest.MapFS{".github/workflows/ci.yml": {Data: []byte(`{on: push, jobs: {a: {runs-on: x, strategy: {matrix: {v: [1, 2]}}, steps: [
		{run: "pip install . && ruff check src"}, {run: "mypy $DIR"}, {run: "flake8 | tee log"}, {run: go vet, working-directory: b}, {run: codecov}]}}}`)}}
	var got []string
	for _, step := range planner.Lints(files, tide, nil) {
		got = append(got, step.Cwd+": "+step.Command)
	}
	if diff := cmp.Diff([]string{".: ruff check src", "b: go vet"}, got); diff != "" {
		t.Error(diff)
	}
}
