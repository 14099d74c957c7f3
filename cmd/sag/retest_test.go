//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

var (
	editRounds = flag.Int("edits", 1, "how many random changes TestAForkAgreesWithACleanRun tries in each project")
	editSeed   = flag.Uint64("edit-seed", 1, "their seed")
)

// A layout is a project whose modules each hold a number. The test of a module finds it at run time, so
// that it is red if the module is gone, and wants 1. In the templates NAME is the module's, and VALUE its number.
type layout struct {
	// sample, if set, gives the manifests.
	sample       string
	manifests    []string
	files        map[string]string
	module, test [2]string
	// skips is set if an edit of a module leaves a step that need not run.
	skips bool
}

func pythonLayout(backend, install, test string) layout {
	return layout{
		skips: strings.Contains(install, " -e "),
		files: map[string]string{
			"pyproject.toml":        backend + "\n[project]\nname = 'gauge'\nversion = '1'\ndescription = 'd'\n",
			"src/gauge/__init__.py": "",
			"tox.ini":               "[testenv]\ncommands = python -m unittest discover -s tests\n",
			".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n" +
				"      - {uses: actions/setup-python@v5, with: {python-version: '3.12'}}\n      - run: " + install + "\n      - run: " + test + "\n",
		},
		module: [2]string{"src/gauge/NAME/__init__.py", "value = VALUE\n"},
		test: [2]string{"tests/test_NAME.py", `import importlib, os, unittest
class Test(unittest.TestCase):
    def test_value(self):
        self.assertEqual(importlib.import_module("gauge.NAME").value, 1)
    def test_nothing_is_left_from_before(self):
        for folder in "made-NAME", "/tmp/made-NAME", os.path.expanduser("~/made-NAME"):
            os.mkdir(folder)
`},
	}
}

func javaLayout(sample string, manifests ...string) layout {
	return layout{
		sample: sample, manifests: manifests,
		module: [2]string{"src/main/java/MNAME.java", "public class MNAME { public static int value = VALUE; }\n"},
		test: [2]string{"src/test/java/MNAMETest.java",
			`public class MNAMETest { @org.junit.Test public void value() throws Exception { org.junit.Assert.assertEquals(1, Class.forName("MNAME").getField("value").get(null)); } }`},
	}
}

// inConda runs a Python layout's steps in an environment that an action makes from a file.
func inConda(l layout, action, file, content string) layout {
	const workflow = ".github/workflows/ci.yml"
	l.files[workflow] = strings.Replace(l.files[workflow], "{uses: actions/setup-python@v5, with: {python-version: '3.12'}}", action, 1)
	l.files[file] = content
	return l
}

const (
	setuptools = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'"
	flit       = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'"
	unittests  = "python -m unittest discover -s tests"
)

var layouts = map[string]layout{
	"pip":      pythonLayout(setuptools, "pip install .", unittests),
	"editable": pythonLayout(flit, "pip install -e .", unittests),
	"wheel":    pythonLayout(flit, "pip wheel -w dist . && pip install dist/*.whl", unittests),
	"uv":       pythonLayout(flit, "uv sync --no-editable", "uv run --no-sync "+unittests),
	"tox":      pythonLayout(flit, "pip install tox", "tox -e py"),
	"conda": inConda(pythonLayout(flit, "pip install -e .", unittests), "{uses: mamba-org/setup-micromamba@v2, with: {environment-file: environment.yml}}",
		"environment.yml", "channels: [conda-forge]\ndependencies: [python=3.12, pip]\n"),
	"pixi": inConda(pythonLayout(flit, "pixi install", "pixi run "+unittests), "{uses: prefix-dev/setup-pixi@v0.9.0}", "pixi.toml",
		"[workspace]\nchannels = ['conda-forge']\nplatforms = ['linux-64']\nconda-pypi-map = {}\n[dependencies]\npython = '3.12.*'\n[pypi-dependencies]\ngauge = {path = '.'}\n"),
	"cmake": {
		files: map[string]string{"CMakeLists.txt": `cmake_minimum_required(VERSION 3.16)
project(gauge C)
enable_testing()
file(GLOB tests tests/*.c)
foreach(test ${tests})
  get_filename_component(name ${test} NAME_WE)
  add_executable(${name} ${test})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
`},
		module: [2]string{"NAME.h", "int value = VALUE;\n"},
		test:   [2]string{"tests/of_NAME.c", "#if __has_include(\"../NAME.h\")\n#include \"../NAME.h\"\n#else\nint value;\n#endif\nint main(void) { return value != 1; }\n"},
	},
	"maven":  javaLayout("tide", "pom.xml"),
	"gradle": javaLayout("ripple", "build.gradle"),
	"sbt":    javaLayout("swell", "build.sbt", "project/build.properties"),
	"node": {
		skips:  true,
		files:  map[string]string{"package.json": `{"name": "gauge", "engines": {"node": "22"}, "scripts": {"build": "mkdir dist && cp src/* dist", "test": "node --test"}}`},
		module: [2]string{"src/NAME.js", "module.exports = VALUE;\n"},
		test:   [2]string{"test/NAME.test.js", `require("node:test")("NAME", () => require("assert").equal(require("../dist/NAME.js"), 1));`},
	},
	"go": {
		sample: "current", manifests: []string{"go.mod"},
		module: [2]string{"NAME.go", "package gauge\n\nfunc init() { values[\"NAME\"] = VALUE }\n"},
		files:  map[string]string{"gauge.go": "package gauge\n\nvar values = map[string]int{}\n"},
		test:   [2]string{"NAME_test.go", "package gauge\n\nimport \"testing\"\n\nfunc Test_NAME(t *testing.T) {\n\tif values[\"NAME\"] != 1 {\n\t\tt.Fail()\n\t}\n}\n"},
	},
	"rust": {
		sample: "keel", manifests: []string{"Cargo.toml"},
		module: [2]string{"src/bin/NAME.rs", `fn main() { print!("VALUE") }`},
		files:  map[string]string{"src/lib.rs": ""},
		test:   [2]string{"tests/of_NAME.rs", `#[test] fn value() { assert_eq!(std::process::Command::new("target/debug/NAME").output().unwrap().stdout, b"1"); }`},
	},
}

// A model says which modules have what number, and which have a test.
type model struct {
	values map[string]int
	tested map[string]bool
}

func (l layout) lay(t *testing.T, dir string, m model) {
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	for _, name := range l.manifests {
		manifest, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "samples", l.sample, name))
		testenv.Need(t, err)
		write(t, dir, name, string(manifest))
	}
	for name, content := range l.files {
		write(t, dir, name, content)
	}
	add := func(template [2]string, name string) {
		r := strings.NewReplacer("NAME", name, "VALUE", fmt.Sprint(m.values[name]))
		write(t, dir, r.Replace(template[0]), r.Replace(template[1]))
	}
	for name := range m.values {
		add(l.module, name)
	}
	for name := range m.tested {
		add(l.test, name)
	}
}

// edit makes the edit of a kind to the module of a name. The module z and its test stay.
func (m model) edit(kind int, name string) {
	switch kind {
	case 0:
		delete(m.values, name)
	case 1:
		m.values[name] = 1 + m.values[name]%2
	case 2:
		delete(m.tested, name)
	default:
		m.values[name+"2"], m.tested[name+"2"] = m.values[name], true
		delete(m.values, name)
	}
}

// ended waits for a run of any verdict, and returns its card and the status of each test.
func (p *process) ended(t *testing.T) (card resultcard.Card, statuses map[string]ledger.Status) {
	t.Helper()
	_ = p.Wait()
	err := json.Unmarshal(p.stdout.Bytes(), &card)
	if err == nil {
		card, err = resultcard.Load(card.Record)
	}
	statuses = map[string]ledger.Status{}
	if err == nil {
		err = card.Assessment.Outcomes(ledger.Blobs(card.Record), func(o ledger.Outcome) { statuses[o.ID()] = o.Status })
	}
	if err != nil || len(statuses) == 0 {
		t.Fatalf("%v: %v\n%s\n%s\n%s", p.Args, err, &p.stdout, &p.stderr, outputsOf(t, card.Record))
	}
	return card, statuses
}

func TestAForkAgreesWithACleanRun(t *testing.T) {
	t.Parallel()
	for name, l := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, dir, random := environment(t, "bubblewrap", t.TempDir()), filepath.Join(t.TempDir(), "gauge"), rand.New(rand.NewPCG(*editSeed, 0))
			base := model{map[string]int{"a": 1, "b": 2, "c": 1, "z": 1}, map[string]bool{"a": true, "b": true, "c": true, "z": true}}
			l.lay(t, dir, base)
			snapshot, before := launch(t, env, "project", dir).ended(t)

			// One test runs of a change that keeps the file's size, and is within the second.
			m := model{maps.Clone(base.values), maps.Clone(base.tested)}
			m.edit(1, "b")
			l.lay(t, dir, m)
			i := slices.IndexFunc(snapshot.Red, func(o ledger.Outcome) bool { return !o.NotATest })
			// The red test stopped Maven before it had downloaded the plug-in that packs the jar. pixi builds nothing offline.
			offline := fmt.Sprint("--offline=", name != "maven" && name != "pixi")
			card, statuses := launch(t, env, "test", snapshot.Record, offline, "--select", snapshot.Red[i].ID()).ended(t)
			if card.Verdict != ci.Success || len(card.Change.NewlyGreen) != 1 || len(card.Change.Gone) > 0 || !slices.Contains([]string{"rust", "cmake", "sbt"}, name) && len(statuses) > 1 {
				t.Errorf("a fix of %s gives %s, %q, %v", snapshot.Red[i].ID(), card.Verdict, card.Blockers, statuses)
			}
			if skipped := card.Assessment.Steps[0].Receipt.Reused; skipped != (l.skips || name == "tox") {
				t.Errorf("the first step was skipped: %t", skipped)
			}
			if said := string(outputsOf(t, card.Record)); name == "gradle" && !strings.Contains(said, ":compileTestJava UP-TO-DATE") {
				t.Errorf("the tests were compiled again:\n%s", said)
			}

			for round := range *editRounds {
				m := model{maps.Clone(base.values), maps.Clone(base.tested)}
				// The first round has a deletion, and the others may have none.
				for i, name := range random.Perm(3) {
					if kind := random.IntN(5); round == 0 && i == 0 {
						m.edit(0, "a")
					} else if kind < 4 {
						m.edit(kind, string(rune('a'+name)))
					}
				}
				l.lay(t, dir, m)
				card, got := launch(t, env, "test", snapshot.Record, offline).ended(t)
				clean, want := launch(t, env, "project", dir, "--rm").ended(t)
				if diff := cmp.Diff(want, got); diff != "" || card.Verdict != clean.Verdict {
					t.Errorf("%+v: the fork is %s and the clean run %s (-clean +fork):\n%s", m, card.Verdict, clean.Verdict, diff)
				}
				if c := card.Change; len(before)+len(c.New)-len(c.Gone) != len(got) {
					t.Errorf("%d tests became %d, with %d new and %d gone", len(before), len(got), len(c.New), len(c.Gone))
				}
			}
		})
	}
}

func TestWatchingAFolderAndTestingItOverMCP(t *testing.T) {
	t.Parallel()
	env, dir := environment(t, "bubblewrap", t.TempDir()), unittestProject(t, "")
	snapshot := launch(t, env, "project", dir).card(t, ci.Success)

	watch := exec.CommandContext(t.Context(), "sag", "test", snapshot.Workspace, "--watch", "--json")
	watch.Env = env
	stdout, _ := watch.StdoutPipe()
	testenv.Need(t, watch.Start())
	cards := json.NewDecoder(bufio.NewReader(stdout))
	for _, want := range []ci.Verdict{ci.Success, ci.Partial} {
		var card resultcard.Card
		if err := cards.Decode(&card); err != nil || card.Verdict != want {
			t.Fatalf("want %s, got %s, %v", want, card.Verdict, err)
		}
		if want == ci.Success {
			write(t, dir, "test_more.py", "import unittest\nclass More(unittest.TestCase):\n    def test_b(self): self.fail()\n")
		}
	}
	if _ = watch.Process.Signal(os.Interrupt); watch.Wait() != nil {
		t.Errorf("the watch ended with %v", watch.ProcessState)
	}

	server := exec.Command("sag", "mcp")
	server.Env = env
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for arguments, want := range map[string]string{
		``:                     `"name":"test_b"`,
		`,"select":["test_a"]`: `"verdict":"success"`,
		`,"patches":["words"]`: "patch 1 does not apply",
	} {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "test", Arguments: json.RawMessage(fmt.Sprintf(`{"workspace":%q%s}`, snapshot.Workspace, arguments))})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(text, want) {
			t.Errorf("%s: want %q in %s", arguments, want, text)
		}
	}
}
