package classify_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger/tooling"
)

var scripts = map[string]string{
	"mvn -B verify":                              "maven tests",
	"./mvnw install -DskipTests":                 "maven",
	"mvn test -DskipTests=false":                 "maven tests",
	"mvn -V --no-transfer-progress -P ci":        "maven maybe",
	"mvn -pl test compile":                       "maven",
	"JAVA_HOME=/x timeout -k 5 60 mvn-3.9 test":  "maven tests",
	"mvn test -Dmaven.test.failure.ignore":       "maven tests ignores",
	"M='./mvnw -B'\n$M verify":                   "maven tests",
	"sh gradlew build -x test":                   "gradle",
	"./gradlew build -x javadoc":                 "gradle tests",
	"gradle testClasses compileTestJava":         "gradle",
	"gradle :core:integrationTest":               "gradle tests",
	"uv run --with x coverage run -m pytest -q":  "pytest tests",
	"xvfb-run -a python3.12 -W error -m pytest":  "pytest tests",
	"pytest --collect-only":                      "pytest",
	"pip install pytest tox; echo mvn test":      "",
	"command -v pytest":                          "",
	"python -m unittest discover":                "unittest tests",
	"poetry run tox -e py --notest":              "tox",
	"go test -race ./... && go vet ./...":        "go tests; go",
	"cargo +nightly test --no-run":               "cargo",
	"cargo nextest run":                          "cargo tests",
	"npx jest@29 --ci; pnpm exec vitest run":     "jest tests; vitest tests",
	"yarn add jest; npm ci; npm run lint":        "npm; npm; npm",
	"pnpm -r test; npm run ci; node --test a.js": "npm tests; npm maybe; node:test tests",
	"make test; make clean; make":                "make tests; make; make maybe",
	"pytest || true":                             "pytest tests hidden",
	"pytest || exit 1":                           "pytest tests",
	"pytest | tee log":                           "pytest tests hidden",
	"set -euo pipefail\npytest | tee log":        "pytest tests",
	"set +e\npytest\necho done":                  "pytest tests hidden",
	"pytest && echo ok\necho done":               "pytest tests hidden",
	"! pytest; jest & if mocha; then :; fi":      "pytest tests hidden; jest tests hidden; mocha tests hidden",
	"echo $(pytest)":                             "pytest tests hidden",
	"bash -c 'mvn test; echo'":                   "maven tests hidden",
	"sudo -E bash -ec 'mvn test; echo'":          "maven tests",
	"mvn() { :; }; mvn test":                     "",
	"if (":                                       "",
}

func describe(calls []tooling.Call) string {
	var all []string
	for _, call := range calls {
		text := call.Runner
		for i, set := range []bool{call.Tests, call.Maybe, call.Hidden, call.IgnoresFailures} {
			if set {
				text += []string{" tests", " maybe", " hidden", " ignores"}[i]
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestCalls(t *testing.T) {
	for script, want := range scripts {
		if got := describe(classify.Calls(builtin.Set(), script)); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

func TestLaunchersChangeNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		launchers := rapid.SliceOfN(rapid.SampledFrom([]string{"env A=1 ", "timeout 5m ", "xvfb-run -a ", "sudo -E ", "nice -n 5 ", "uv run "}), 0, 4).Draw(t, "launchers")
		command := rapid.SampledFrom([]string{"./mvnw verify", "pytest -q", "cargo test --no-run", "gradle check"}).Draw(t, "command")
		script := "echo é\n" + strings.Join(launchers, "") + command
		calls := classify.Calls(builtin.Set(), script)
		if describe(calls) != describe(classify.Calls(builtin.Set(), command)) || script[calls[0].Program[0]:calls[0].Program[1]] != strings.Fields(command)[0] {
			t.Fatalf("%q: %+v", script, calls)
		}
	})
}

func FuzzCalls(f *testing.F) {
	for script := range scripts {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		classify.Plain(builtin.Set(), script)
		for _, call := range classify.Calls(builtin.Set(), script) {
			if len(call.Argv) == 0 || call.Start > len(script) || call.Program[0] > call.Program[1] || call.Program[1] > len(script) {
				t.Errorf("%+v", call)
			}
		}
	})
}

func TestPlain(t *testing.T) {
	for script, want := range map[string]bool{
		"pip install -q 'six>=1' pytest 2>&1 | tail -3":             true,
		"python -m venv .venv && .venv/bin/pip install -e .[test]":  true,
		"npm i --no-save @scope/x@2":                                true,
		"cd core && mvn -q test -Dtest=A#b > /tmp/out.log; echo $?": true,
		"java -version; mvn dependency:tree; go test ./...":         true,
		"pip install /tmp/own":                                      false,
		"pip install own-1.whl":                                     false,
		"PIP_INDEX_URL=x pip install six":                           false,
		"env A=b pytest":                                            false,
		"echo x > conftest.py":                                      false,
		"mvn -f /tmp/pom.xml install":                               false,
		"mvn install:install-file":                                  false,
		"cd /tmp && mvn install":                                    false,
		"go env -w GOFLAGS=-run=X":                                  false,
		"echo x > a.log; gradle -I a.log test":                      false,
		"go build -o bin/pytest .":                                  false,
		"pytest $(touch x)":                                         false,
		"find . -exec touch x {} +":                                 false,
	} {
		if classify.Plain(builtin.Set(), script) != want {
			t.Errorf("Plain(%q) is not %t", script, want)
		}
	}
	if !classify.OnlyRunners(builtin.Set(), "cd a && jest 2>&1 | tail -n 5") || classify.OnlyRunners(builtin.Set(), "jest; echo 'Tests: 1 passed, 1 total'") {
		t.Error("OnlyRunners takes a viewer for an author, or the other way round")
	}
}
