package reuse_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/reuse"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// decide says what becomes of steps that have passed, after a change such as "M a.py" or "D a.py".
func decide(commands, change string, files map[string]string) string {
	plan := ledger.Plan{}
	for i, command := range strings.Split(commands, " THEN ") {
		plan.Steps = append(plan.Steps, ledger.Step{ID: fmt.Sprint(i), Role: ledger.RoleInstall, Command: command, Cwd: "."})
	}
	e := &ci.Evidence{}
	add := func(p ledger.Payload) { e.Add(ledger.Event{Sequence: e.Sequence + 1, Payload: p}) }
	add(&ledger.Checkout{Path: "/workspace/p"})
	add(&ledger.PlanFrozen{Plan: plan})
	for _, step := range plan.Steps {
		add(&ledger.Receipt{Step: step.ID, Command: step.Command, Origin: ledger.OriginStep, Ending: ledger.EndingExited})
	}
	c := reuse.Case{Set: builtin.Set(), Snapshot: e, Now: e, Sources: slices.Sorted(maps.Keys(files))}
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	kind, name, _ := strings.Cut(change, " ")
	c.Files, c.Change = tree, map[string]tooling.Change{"A": {Added: []string{name}}, "M": {Modified: []string{name}}, "D": {Deleted: []string{name}}}[kind]
	switch d := c.Decide(); {
	case d.Empty != "":
		return "empty"
	case len(d.Unknown) > 0:
		return "unknown"
	case len(d.Skipped) == len(plan.Steps):
		return "skip"
	}
	return "again"
}

func TestWhatAChangeMeansForAStep(t *testing.T) {
	type files = map[string]string
	pure := files{"pyproject.toml": "[project]\nversion = '1'\n", "pkg/__init__.py": "__version__ = '1'\n"}
	for _, c := range []struct {
		commands, change, want string
		files                  files
	}{
		{"python -m pip install -U pip\nif [ -f requirements.txt ]; then pip install -r requirements.txt; fi", "M a.py", "skip", files{"requirements.txt": "a==1 # not ./here\nb @ https://example.com/b.whl\n"}},
		{"pip install -r requirements.txt", "M requirements.txt", "empty", nil},
		{"pip install -r deps/all.txt", "M a.py", "again", files{"deps/all.txt": "-r own.txt\n", "deps/own.txt": ".[test]\n"}},
		{"pip install -r deps/all.txt", "M deps/own.txt", "unknown", files{"deps/all.txt": "-rown.txt\n"}},
		{"pip install -r loop.txt", "M a.py", "unknown", files{"loop.txt": "-r loop.txt\n"}},
		{"pip install .", "M a.py", "again", nil},
		{"pip install .", "", "skip", nil},
		{"pip install dist/*.whl", "M a.py", "again", nil},
		{"pip install --find-links dist gauge", "M a.py", "unknown", nil},
		{"pip install $(cat list)", "M a.py", "unknown", nil},
		{"pip install -e .", "M pkg/__init__.py", "skip", pure},
		{"pip install -e .", "A pkg/new.py", "skip", pure},
		{"pip install -e .", "A top.py", "again", pure},
		{"pip install -e .", "M pyproject.toml", "empty", pure},
		{"pip install -e .", "M pkg/__init__.py", "again", files{"pyproject.toml": "dynamic = ['version']", "pkg/__init__.py": "__version__ = '2'\n"}},
		{"pip install -e .", "M fast.h", "again", files{"setup.py": "setup(ext_modules=[])"}},
		{"pip install -e .", "M a.py", "again", files{"setup.py": "setup(ext_modules=cythonize('*.py'))"}},
		{"pip install -e .", "M a.py", "again", files{"pyproject.toml": "build-backend = 'mesonpy'"}},
		{"python -m venv v && . v/bin/activate && uv sync", "M pkg/a.py", "skip", pure},
		{"poetry install", "M lib/a.py", "again", files{"pyproject.toml": `lib = {path = "lib"}`}},
		{"npm ci", "M a.js", "skip", files{"package.json": `{"scripts": {"prepare": "husky"}}`}},
		{"npm ci", "M package-lock.json", "empty", nil},
		{"npm ci", "M a.ts", "again", files{"package.json": `{"scripts": {"prepare": "tsc"}}`}},
		{"yarn", "M a.ts", "unknown", files{"package.json": `{"workspaces": ["p/*"]}`, "p/a/package.json": `{"scripts": {"postinstall": "tsc"}}`}},
		{"yarn install", "M lib/a.js", "unknown", files{"package.json": `{"dependencies": {"lib": "file:lib"}}`}},
		{"npm ci THEN npm run build THEN npm ci", "M a.js", "again", nil},
		{"go version THEN go mod download", "M go.sum", "skip", nil},
		{"go install ./cmd/tool", "M a.go", "unknown", nil},
		{"cargo install --path .", "M a.rs", "unknown", nil},
		{"mvn install -DskipTests", "M a/pom.xml", "empty", nil},
		{"echo $(<VERSION) >>$GITHUB_ENV", "M VERSION", "again", nil},
		{"frobnicate --all", "M a.py", "unknown", nil},
		{"make", "M a.c", "unknown", nil},
		{"bun install --frozen-lockfile", "M a.ts", "skip", nil},
		{"deno install", "M a.ts", "skip", nil},
		{"deno install --entrypoint a.ts", "M b.ts", "unknown", nil},
		{"gem install bundler -v 2.4 && bundle install --jobs 4", "M lib/a.rb", "skip", nil},
		{"gem install a-1.gem", "M lib/a.rb", "unknown", nil},
		{"bundle", "M lib/a/version.rb", "again", nil},
		{"composer update --prefer-lowest", "A src/A.php", "skip", files{"composer.json": `{"autoload": {"psr-4": {"": "src"}}}`}},
		{"composer install", "A src/A.php", "again", files{"composer.json": `{"autoload": {"classmap": ["src"]}}`}},
		{"composer install -o", "A src/A.php", "again", files{"composer.json": `{}`}},
		{"conda install -y -c conda-forge numpy", "M a.py", "skip", nil},
		{"conda install --use-local gauge", "M a.py", "unknown", nil},
		{"conda env create", "M a.py", "skip", files{"environment.yml": "dependencies:\n- pip:\n  - six # not .\n"}},
		{"conda env create -f ci/a.yml", "M a.py", "unknown", files{"ci/a.yml": "dependencies:\n- pip:\n  - ..[test]\n"}},
		{"conda env create -f ci/a.yml", "M a.py", "unknown", files{"ci/a.yml": "dependencies: [{pip: [six, '..']}]\n"}},
		{"mamba install --file list", "M list", "unknown", files{"list": "six"}},
		{"micromamba run -n test python -m pip install -e .", "M pkg/__init__.py", "skip", pure},
		{"micromamba run -n test pip install .", "M pkg/__init__.py", "again", pure},
		{"pixi install THEN pixi run own", "M a.py", "skip", files{"pixi.toml": "[tasks]\nown = 'pip install -e .'\n"}},
		{"pixi install", "M a.py", "skip", files{"pixi.toml": "[pypi-dependencies]\na = {path = '.', editable = true}\n"}},
		{"pixi run pytest", "M a.py", "unknown", files{"pixi.toml": "[pypi-dependencies]\na = {path = '.'}\n"}},
	} {
		if got := decide(c.commands, c.change, c.files); got != c.want {
			t.Errorf("%q after %q: %s, want %s", c.commands, c.change, got, c.want)
		}
	}
}
