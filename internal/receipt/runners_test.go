package receipt_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox/toolchain"
)

// realProject copies in testdata/NAME.txtar and provides its toolchains.
func realProject(t *testing.T, name string, tools ...ledger.Toolchain) *project {
	t.Helper()
	if testing.Short() {
		t.Skip("runs a real build tool")
	}
	archive, err := os.ReadFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	driver := testenv.Bubblewrap(t)
	spec := testenv.Spec(driver)
	spec.Cache = "receipt-test"
	ws, err := driver.Create(t.Context(), spec)
	testenv.Need(t, err)
	t.Cleanup(func() {
		ws.Close()
		_ = driver.Remove(context.Background(), spec.Name)
	})
	p := copyIn(t, ws, string(archive))
	for _, tool := range tools {
		installed, err := toolchain.Provide(t.Context(), ws, tool, io.Discard)
		testenv.Need(t, err)
		p.tools = append(p.tools, installed)
	}
	if p.env, err = toolchain.Activate(t.Context(), ws, p.tools); err != nil {
		t.Fatal(err)
	}
	p.env["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" // halves the CPU of short builds
	return p
}

func (p *project) measured(script, want string, lines ledger.Fraction) *ledger.Receipt {
	p.Helper()
	cmd := step(script)
	cmd.Coverage = true
	r := p.expect(cmd, want)
	if len(r.Coverage) == 0 || r.Coverage[0].Lines != lines {
		p.Errorf("%s: coverage is %+v, want lines %v", script, r.Coverage, lines)
	}
	return r
}

func located(o ledger.Outcome) string { return fmt.Sprintf("%s:%d %s", o.File, o.Line, o.Selector) }

var java = ledger.Toolchain{Name: "java", Version: "17"}

func TestMaven(t *testing.T) {
	p := realProject(t, "maven", java, ledger.Toolchain{Name: "maven"})
	r := p.measured("mvn -B package -Dmaven.test.failure.ignore", "green 1/1/0/0", ledger.Fraction{Count: 1, Of: 3})
	if len(r.Modules) != 3 || r.Modules[2].Path != "b" || r.Red[0].Module != "b" || len(r.Artifacts) != 2 || r.Toolchains["java"] == "" || r.Toolchains["maven"] == "" {
		t.Errorf("%+v", r)
	}
	p.expect(actor("mvn -q clean test -pl a 2>&1 | tail"), "green 1/0/0/0 aside wrote")
}

func TestGradle(t *testing.T) {
	p := realProject(t, "gradle", java, ledger.Toolchain{Name: "gradle", Version: "8"})
	p.expect(step("gradle test --build-cache"), "green 1/0/0/0")
	p.measured("gradle test --build-cache", "green 1/0/0/0", ledger.Fraction{Count: 1, Of: 3})
	later := step("gradle check")
	later.Step = "later"
	if r := p.expect(later, "green aside"); len(r.Modules) != 1 || r.Modules[0].Path != "." {
		t.Errorf("%+v", r.Modules)
	}
}

func TestPython(t *testing.T) {
	p := realProject(t, "python", ledger.Toolchain{Name: "python", Version: "3.12"})
	p.expect(actor("pip install -q pytest pytest-xdist pytest-rerunfailures tox"), "green wrote")
	p.expect(actor("python -m venv env && env/bin/pip install -q six; pytest -q test_good.py | tail -1"), "green 1/0/0/0 wrote")
	const all = "3/1/2/2 flaky"
	mixed := p.outcomes(p.expect(step("PYTHONPATH=. pytest --junitxml=own.xml test_mixed.py || true"), "red "+all))
	if len(mixed) < 5 || mixed[3].ExpectedFailure || !mixed[4].ExpectedFailure || located(mixed[4]) != "test_mixed.py:26 test_mixed.py::test_expected" {
		t.Errorf("%+v", mixed)
	}
	p.expect(step("python -m pytest -n 2 test_mixed.py"), "red "+all)
	p.expect(step("sh both.sh"), "green 2/0/0/0 gap")
	p.expect(step("tox"), "green 1/0/0/0")
	p.expect(step("env PYTHONPATH= pytest test_good.py"), "green 1/0/0/0")
	p.expect(step("env SAG_SESSIONS= pytest test_good.py"), "green 1/0/0/0 console")
	p.expect(step("python -m doctest example.txt"), "red 0/1/0/0")
	p.expect(step("pytest test_stops.py -k 'first or polite'"), "green 1/0/1/0")
	if r := p.expect(step("pytest broken.py test_good.py"), "red 0/0/1/0"); !r.Red[0].NotATest || len(r.Errors) == 0 {
		t.Errorf("%+v", r)
	}
	if r := p.expect(step("python -m unittest -b plain"), "red 1/1/1/2"); r.Red[0].ID() != "plain.A#test_parts" || !r.Red[1].NotATest {
		t.Errorf("%+v", r.Red)
	}
	p.measured("pytest test_good.py", "green 1/0/0/0", ledger.Fraction{Count: 3, Of: 4})
}

func TestGo(t *testing.T) {
	p := realProject(t, "go", ledger.Toolchain{Name: "go"})
	p.measured(`test "$(go list . 2>&1)" = tide; go test .`, "green 2/0/0/1", ledger.Fraction{Count: 2, Of: 3})
	if r := p.expect(step("GOFLAGS=-mod=mod go test -vet=off ./... | cat"), "red 2/0/1/1"); len(r.Red) == 0 || !strings.Contains(r.Red[0].Message, "undefined: missing") {
		t.Errorf("%+v", r.Red)
	}
	p.expect(step(`go test -json . | grep -c '"Action":"pass"'`), "green 2/0/0/1")
	p.expect(step(`go build $GOFLAGS . && go test -count=2 . >log; grep -q '^ok  	tide' log`), "green 2/0/0/1")
	p.expect(step(`"$(go env GOROOT)"/bin/go test .`), "green 2/0/0/1 console")
}

func TestNode(t *testing.T) {
	p := realProject(t, "node", ledger.Toolchain{Name: "node", Version: "22"})
	p.expect(actor("npm i --no-save --no-audit mocha@11 jest@29 vitest@3"), "green wrote")
	for script, want := range map[string]string{
		"npm test": "own.cjs:0", "node_modules/.bin/mocha -R dot a.spec.js": "a.spec.js:3", "node_modules/.bin/jest --json": "a.spec.js:3",
		"npm run twice": "a.spec.js:3", "node_modules/.bin/vitest run --globals": "a.spec.js:3",
	} {
		r := p.expect(step(script), "red 1/1/0/1")
		if len(r.Red) == 0 || r.Red[0].Name != "tide > falls" || located(r.Red[0]) != want+" tide falls" || !strings.HasSuffix(r.Red[0].Message, "still high") {
			t.Errorf("%s: %+v", script, r.Red)
		}
	}
	p.expect(step("env SAG_SESSIONS= node_modules/.bin/mocha a.spec.js"), "red 1/1/0/1 console")
	p.expect(step("npm run nested"), "green 1/0/0/0")
	covered := p.expect(step("node --test --experimental-test-coverage own.cjs"), "red 1/1/0/1")
	if output, _ := p.blobs.Read(covered.Output); !strings.Contains(string(output), "all files") || strings.Contains(string(output), "hooks.cjs ") {
		t.Errorf("the hooks are in the project's coverage, or there is none:\n%s", output)
	}
	p.expect(step("npm run piped"), "red")
	p.expect(step("node --test exits.cjs"), "green 1/0/0/0 gap")
}

func TestCargo(t *testing.T) {
	p := realProject(t, "cargo", ledger.Toolchain{Name: "rust"})
	p.expect(step("cargo test --no-fail-fast"), "red 2/1/0/1 console")
}
