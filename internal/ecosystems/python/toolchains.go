package python

import (
	_ "embed" // the scripts
	"fmt"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"deps.dev/util/semver"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

var (
	//go:embed activate.sh
	ownPython string
	//go:embed outputs.sh
	ownOutputs string
)

var releases = tooling.Releases{
	Prefix: "3.", First: 8, Date: "2019-10-25", Days: 365.25, Oldest: 7, Available: []int{12, 13, 11, 14, 10, 9, 8, 7, 15, 6, 5, 4}, Ranges: semver.PyPI, Named: named,
}

// named reads a release as tox and wheels write it, without the dot: py38, cp312.
func named(name string, _ tooling.Releases, _ time.Time) int {
	return tooling.Pattern(`^(?:py|cp|python|pypy)3(\d{1,2})t?\b`).Number(name)
}

var toolchain = tooling.Toolchain{
	Name: "python", Programs: []string{"python", "python3", "pip", "pip3"}, Conda: []string{"python=V", "pip"}, Default: "3.12", Probe: "python --version",
	// Extensions are built with the system's compiler, so with the system's linker. conda-forge gives 3.4 a pip that refuses it.
	Finish: `rm -f "$prefix/compiler_compat/ld"; if [ -d "$prefix/lib/python3.4" ]; then rm -r "$prefix"/lib/python3.4/site-packages/{pip,wheel}*; ` +
		`"$prefix/bin/python" -m ensurepip; "$prefix/bin/python" -m pip install -q --no-cache-dir pip==19.1.1 wheel==0.33.6; fi`,
	Path: func(home string) string { return writableCopy(home) + "/bin" }, AllOnPath: true,
	Caches: []string{".cache/pip", ".cache/uv", ".cache/pdm", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts"}, OwnOutputs: ownOutputs, Activate: activate,
	Export: func(_, _ string) ([]string, map[string]string) {
		return nil, map[string]string{"PIP_CERT": tooling.SystemCertificates}
	},
	Offline:  offline,
	Releases: releases,
	VersionFiles: []tooling.VersionFile{
		{Name: "pyproject.toml", Range: true, Patterns: []tooling.Pattern{`(?m)^requires-python\s*=\s*["']([^"']+)`, `(?m)^python\s*=\s*["']([^"']+)`}},
		{Name: "setup.cfg", Patterns: []tooling.Pattern{`(?m)^python_requires\s*=\s*(.+)`}},
		{Name: "setup.py", Patterns: []tooling.Pattern{`python_requires\s*=\s*["']([^"']+)`}},
		{Name: "Pipfile", Patterns: []tooling.Pattern{`python_version\s*=\s*["']([^"']+)`}},
	},
	Input: true, Image: `(?:^|/)python:(\d[\d.]*)`,
	Setup: `^(?:pyenv (?:install|local|global|shell)(?: -\S+)*|uv python (?:install|pin)(?: --python-preference \S+| -\S+)*|uvx? .*(?:--python|-p))[ =]((?:c?python|pypy)?[-@]?\d\S*)`,
}

func toolchains() []tooling.Toolchain {
	uv := tooling.Tool("uv", "uv", "uv", "uvx")
	uv.Source = fromIndex("uv")
	all := []tooling.Toolchain{toolchain, uv}
	for _, name := range []string{"poetry", "pdm", "hatch", "pipx", "pipenv"} {
		all = append(all, tooling.Toolchain{Name: name, Programs: []string{name}, OnlyPrograms: true, Source: fromIndex(name), Probe: name + " --version"})
	}
	return all
}

// fromIndex takes only wheels, so no package's build runs.
func fromIndex(name string) *tooling.Source {
	commands := func(version, prefix string) []string {
		spec := name
		if version != "" {
			spec = fmt.Sprintf("'%s==%s.*'", spec, version)
		}
		install := prefix + "/bin/python -m pip install -q --no-cache-dir --no-warn-script-location --only-binary :all: " + spec
		if day := supersededOn(name, version); day != "" {
			install = fmt.Sprintf("{ PIP_UPLOADED_PRIOR_TO=%sT00:00:00Z %s || %[2]s; }", day, install) // not every index has dates
		}
		if version != "" {
			// An old release, or what it depends on, may install or start only on the Python and setuptools of its time.
			older := tooling.CondaCreate(prefix, "python=3.9 pip setuptools=65")
			install = fmt.Sprintf("{ { %[1]s && %[2]s/bin/%[3]s --version; } || { rm -rf %[2]s && %[4]s && %[1]s; } || false; }", install, prefix, name, older)
		}
		return []string{tooling.CondaCreate(prefix, "python=3.12 pip"), install}
	}
	source := &tooling.Source{Name: "PyPI", Suffix: "+pip", Lacks: `\(from versions: \d|ResolutionImpossible`, Commands: commands}
	for _, s := range toolSeries[name] {
		source.Known = append(source.Known, s.version)
	}
	return source
}

// writableCopy returns where a workspace has its own copy of the Python in home.
func writableCopy(home string) string { return sandbox.Home + "/.sag/" + path.Base(home) }

func activate(pythons []ledger.Installation) (map[string]string, string) {
	script, own := ownPython, writableCopy(pythons[0].Home)
	for _, python := range pythons {
		script += shell.Line("own_python", python.Home, writableCopy(python.Home))
	}
	return map[string]string{
		"pythonLocation": own, "Python_ROOT_DIR": own, "Python3_ROOT_DIR": own, "PIP_DISABLE_PIP_VERSION_CHECK": "1",
		"UV_PYTHON_DOWNLOADS": "never", "UV_PYTHON_PREFERENCE": "only-system", "UV_LINK_MODE": "copy",
		// These would otherwise take the Python that they themselves run on.
		"PIPX_DEFAULT_PYTHON": own + "/bin/python", "HATCH_PYTHON": own + "/bin/python",
		"PIPENV_DEFAULT_PYTHON_VERSION": own + "/bin/python", "POETRY_VIRTUALENVS_PREFER_ACTIVE_PYTHON": "true",
	}, script
}

var (
	pipInstall   = lazy.Compile(`^(python3? -m )?pip3? install `)
	collecting   = lazy.Compile(`^Collecting ([\w.-]+)(\[[^\]]*\])?($|[ <>=!~][^@]*$)`)
	separators   = lazy.Compile(`[-_.]+`)
	plainVersion = lazy.Compile(`^[0-9a-z.+]+$`)
)

// pins returns name==version for what plain pip steps took from an index, as their output says.
func pins(steps iter.Seq2[string, io.Reader]) []string {
	canonical := func(name string) string { return separators().ReplaceAllString(strings.ToLower(name), "-") }
	collected, versions := map[string]bool{}, map[string]string{}
	for script, output := range steps {
		if slices.ContainsFunc(strings.Split(strings.TrimSpace(script), "\n"), func(line string) bool {
			return !pipInstall.MatchString(line) || strings.Contains(line, "--no-binary") || strings.Contains(line, "index-url")
		}) {
			continue
		}
		_ = lines.Each(output, func(line []byte) bool {
			if match := collecting().FindSubmatch(line); match != nil {
				collected[canonical(string(match[1]))] = true
			} else if all, ok := strings.CutPrefix(string(line), "Successfully installed "); ok {
				for word := range strings.FieldsSeq(all) {
					if i := strings.LastIndex(word, "-"); i > 0 {
						versions[canonical(word[:i])] = word[i+1:]
					}
				}
			}
			return true
		})
	}
	var pins []string
	for _, name := range slices.Sorted(maps.Keys(collected)) {
		if version := versions[name]; plainVersion.MatchString(version) {
			pins = append(pins, name+"=="+version)
		}
	}
	if pins == nil {
		return nil
	}
	return append([]string{"--no-deps"}, pins...)
}
