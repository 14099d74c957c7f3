package planner_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/planner"
)

// repositoryOf has the files given as "name" or "name=text".
func repositoryOf(files ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		all[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return all
}

// workflowOf takes jobs as "name: keys", in YAML's flow style.
func workflowOf(jobs ...string) string {
	text := ".github/workflows/ci.yml=on: [push, pull_request]\njobs:\n"
	for _, job := range jobs {
		name, keys, _ := strings.Cut(job, ": ")
		if !strings.Contains(keys, "runs-on") {
			keys += ", runs-on: ubuntu-latest"
		}
		text += "  " + name + ": {" + keys + "}\n"
	}
	return text
}

// partsOf lists each part with its commands, and then what has tests and does not run: "!" caps the verdict and "~" does not.
func partsOf(t *testing.T, files ...string) string {
	plans, err := planner.Plan(repositoryOf(files...), tide, nil)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, part := range ledger.Parts(plans) {
		var commands []string
		for _, step := range part[0].Steps {
			commands = append(commands, strings.TrimPrefix(step.Cwd+"$ "+step.Command, ".$ "))
		}
		all = append(all, strings.TrimPrefix(part[0].Part+": "+strings.Join(commands, "; "), ": "))
	}
	for _, o := range plans[0].LeftOut {
		if o.Tests {
			all = append(all, "!"+o.What)
		} else if o.Aside {
			all = append(all, "~"+o.What)
		}
	}
	return strings.Join(all, " | ")
}

func TestPartsOfCI(t *testing.T) {
	project := []string{
		"pyproject.toml", "tests/a/test_a.py", "tests/b/test_b.py", "examples/test_c.py", "web/x.test.js", `web/package.json={"scripts": {"test": "jest", "one": "npm test -- x.test.js", "two": "npm test -- y.test.js"}}`, "web/y.test.js",
		"tox.ini=[testenv:a]\ncommands = pytest {posargs:tests/a}\n[testenv:b]\ncommands = pytest tests/b", "Makefile=a:\n\tpytest tests/a\nb:\n\tpytest tests/b",
	}
	const web = " | ~the node project in web"
	matrix := func(values, command string) string {
		return fmt.Sprintf(`test: strategy: {matrix: {v: [%s]}}, steps: [{run: "%s"}]`, values, strings.ReplaceAll(command, "$V", "${{ matrix.v }}"))
	}
	for name, c := range map[string]struct {
		jobs []string
		want string
	}{
		"versions and flags are alternatives": {[]string{matrix("1, 2", "pytest -n $V"), "cover: steps: [{run: pytest --cov web}]"}, "pytest -n 1" + web},
		"folders":                             {[]string{matrix("a, b", "pytest tests/$V")}, "test-a: pytest tests/a | test-b: pytest tests/b" + web},
		"through tox":                         {[]string{matrix("a, b", "tox -e $V")}, "test-a: tox -e a | test-b: tox -e b" + web},
		"through make":                        {[]string{matrix("a, b", "make $V")}, "test-a: make a | test-b: make b" + web},
		"markers":                             {[]string{matrix("fast, not fast", "pytest -m '$V'")}, "test-fast: pytest -m 'fast' | test-not-fast: pytest -m 'not fast'" + web},
		"modules":                             {[]string{matrix("a, b", "python -m unittest tests.$V.test_$V")}, "test-a: python -m unittest tests.a.test_a | test-b: python -m unittest tests.b.test_b" + web},
		"a suite that is off by default": {
			[]string{"test: steps: [{run: pytest}]", "more: steps: [{run: pytest --run-slow}]", "less: steps: [{run: pytest --skip-slow}]"},
			"test: pytest | more: pytest --run-slow" + web,
		},
		"sessions": {[]string{"test: steps: [{run: nox -s unit}]", "more: steps: [{run: nox -s integration}]"}, "test: nox -s unit | more: nox -s integration" + web},
		"files through two scripts": {
			[]string{matrix("one, two", "npm run $V --prefix web")}, "test-one: npm run one --prefix web | test-two: npm run two --prefix web | ~the python project at the top",
		},
		"shards through a script": {
			[]string{matrix("1, 2", "cd web && npm test -- --shard=$V/${{ strategy.job-total }}")},
			"test-1: cd web && npm test -- --shard=1/2 | test-2: cd web && npm test -- --shard=2/2 | ~the python project at the top",
		},
		"another language":             {[]string{"test: steps: [{run: pytest}]", "ui: steps: [{run: npm test, working-directory: web}]"}, "test: pytest | ui: web$ npm test"},
		"a subset is no part":          {[]string{"test: steps: [{run: pytest tests}]", "a: steps: [{run: pytest tests/a}]", "all: steps: [{run: pytest}]"}, "pytest tests | ~the job ci.yml: a | ~the job ci.yml: all" + web},
		"a step of one cell":           {[]string{`test: strategy: {matrix: {v: [1, 2]}}, steps: [{run: make a}, {run: make b, if: matrix.v == 2}]`}, "make a; make b" + web},
		"a step of the default branch": {[]string{`test: steps: [{run: make a}, {run: make b, if: github.ref == 'refs/heads/main'}, {run: ./ship, if: github.ref == 'refs/heads/main'}]`}, "make a; make b" + web},
		"a step that needs a secret":   {[]string{`test: steps: [{run: make a}, {run: make b, if: env.T, env: {T: "${{ secrets.T }}"}}]`}, "make a | ~make b" + web},
		"another repository's tests": {
			[]string{"test: steps: [{run: pytest}]", "user: steps: [{uses: actions/checkout@v4, with: {repository: acme/user}}, {run: pytest}]"},
			"pytest | ~the job ci.yml: user" + web,
		},
		"what success does not need": {[]string{
			"test: steps: [{run: make a}]", "samples: steps: [{run: pytest examples}]", "flaky: continue-on-error: true, steps: [{run: make b}]",
			"win: runs-on: windows-latest, steps: [{run: make b}]", "nightly: if: github.event_name == 'schedule', steps: [{run: make b}]",
		}, "make a | ~the job ci.yml: samples | ~the job ci.yml: flaky | ~the job ci.yml: win | ~the job ci.yml: nightly" + web},
		"parts that cannot run": {
			[]string{"test: steps: [{run: make a}]", "db: steps: [{run: docker compose up -d}, {run: make b}]", "swift: steps: [{run: swift test}]"},
			"test: make a | !the job ci.yml: db | !the job ci.yml: swift" + web,
		},
		"manifests stand in": {
			[]string{"test: steps: [{run: pytest}]", "ui: steps: [{run: docker compose up -d}, {run: npm test, working-directory: web}]"},
			"test: pytest | web: web$ npm install; web$ npm run test",
		},
		"an artifact": {
			[]string{
				"build: steps: [{run: python -m build}, {uses: actions/upload-artifact@v4, with: {name: w, path: dist}}]",
				"test: needs: build, steps: [{uses: actions/download-artifact@v4, with: {name: w, path: in}}, {run: pytest}]",
			},
			"python -m build; mkdir -p /tmp/artifact-0\nif [ -d dist ]; then cp -R dist/. /tmp/artifact-0; else cp -R dist /tmp/artifact-0; fi; mkdir -p 'in'\ncp -R /tmp/artifact-0/. 'in'; pytest" + web,
		},
	} {
		if diff := cmp.Diff(c.want, partsOf(t, append(project, workflowOf(c.jobs...))...)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestPartsWithoutCI(t *testing.T) {
	const tested = `/package.json={"scripts": {"test": "node --test"}}`
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"nested modules": {[]string{"go.mod", "a_test.go", "b/go.mod", "b/b_test.go", "tools/go.mod", "tools/t.go"}, "go: go build ./...; go test ./... | b: b$ go build ./...; b$ go test ./..."},
		"a name inside a word": {
			[]string{`package.json={"scripts": {"test": "jest"}, "devDependencies": {"webpack": "5"}}`, "web" + tested},
			"node: npm install; npm run test | web: web$ npm install; web$ npm run test",
		},
		"members use the workspace's installer": {
			[]string{"package.json={}", "pnpm-lock.yaml", "pnpm-workspace.yaml=packages: ['lib/*']", "lib/a" + tested, "lib/b" + tested},
			"lib-a: lib/a$ pnpm install; lib/a$ pnpm run test | lib-b: lib/b$ pnpm install; lib/b$ pnpm run test",
		},
		"fixtures are no parts":      {[]string{"." + tested, "example_apps/a" + tested, "example_apps/a/a.test.js", "testing/b" + tested}, "npm install; npm run test | ~the projects in example_apps"},
		"members that the top tests": {[]string{`package.json={"workspaces": ["lib/*"], "scripts": {"test": "npm test --workspaces"}}`, "lib/a" + tested}, "npm install; npm run test"},
		"modules of one build":       {[]string{"pom.xml=<module>core</module>", "core/pom.xml", "core/src/test/ATest.java"}, "mvn -B verify"},
		"an unsupported language":    {[]string{"." + tested, "api/mix.exs", "api/test/test_helper.exs"}, "node: npm install; npm run test | !the Elixir project in api"},
		"a file that pytest passes over": {
			[]string{"requirements.txt", "tests/test_a.py", "app/tests.py=def test_b(): pass"},
			"python -m pip install -r requirements.txt pytest; python -m pytest -o 'python_files=test*.py *_test.py'",
		},
	} {
		for i := range c.files {
			c.files[i] = strings.TrimPrefix(c.files[i], "./")
		}
		if diff := cmp.Diff(c.want, partsOf(t, c.files...)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestStepsAreLeftOutForWhatTheyDo(t *testing.T) {
	for steps, want := range map[string]string{
		`{name: Check the format, run: ./check}, {name: Upload, run: ./lint.sh}`:             "; ./check; ./lint.sh",
		`{run: cp a b}, {run: grep -q right b}, {run: cp a c}`:                               "; cp a b; grep -q right b",
		`{run: ./notify, env: {T: "${{ secrets.T }}"}}, {run: "s3cmd put a s3://b"}`:         "",
		`{run: "curl -d a http://localhost:80/a"}, {run: "curl -d a localhost https://b.c"}`: "; curl -d a http://localhost:80/a",
		`{run: sphinx-build docs out}, {run: python -m sphinx -b doctest docs out}`:          "; python -m sphinx -b doctest docs out",
		`{run: npm test}`: "; npm test --ignore-scripts",
		`{future: x}`:     " | !future",
	} {
		files := []string{`package.json={"scripts": {"test": "jest", "posttest": "codecov"}}`, "lint.sh=./cli | diff - expected", workflowOf("test: steps: [{run: jest}, " + steps + "]")}
		if diff := cmp.Diff("jest"+want, partsOf(t, files...)); diff != "" {
			t.Errorf("%s:\n%s", steps, diff)
		}
	}
}

func TestAPlanWithTheDocumentsThatWereLeftOutIsKept(t *testing.T) {
	plans, err := planner.Plan(repositoryOf(workflowOf("test: steps: [{run: sphinx-build docs out}, {run: codecov}, {run: pytest}]")), tide, nil)
	if err != nil || len(plans) != 2 || len(plans[0].Steps) != 1 || len(plans[1].Steps) != 2 || plans[1].Steps[0].Command != "sphinx-build docs out" {
		t.Errorf("got %+v, %v", plans, err)
	}
}

func TestTheOverviewShowsPartsThenTestsThatDoNotRun(t *testing.T) {
	plans, err := planner.Plan(repositoryOf(workflowOf("a: steps: [{run: flake8}, {run: pytest}]", "b: steps: [{run: go test}]", "c: steps: [{run: dotnet test}]")), tide, nil)
	if err != nil {
		t.Fatal(err)
	}
	overview := planner.NewOverview(plans)
	rest := overview.Text(tide)
	for _, want := range []string{"2 parts", "Part a", "pytest", "Part b", "go test", "Tests that will not run", "(part c)", "Left out", "flake8"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || overview.Part != "a" || len(overview.Parts) != 2 {
			t.Fatalf("no %q in its place in\n%s", want, overview.Text(tide))
		}
	}
}
