package python

import (
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

var locks = []string{"uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"}

const (
	interpreter = `(?:[\w./-]+/bin/)?python[0-9.]*`
	date        = `[\dTZ:+-]+`
	linters     = `^(?:ruff|black|mypy|flake8|tox)\b`
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: toolchains(),
		Managers: []tooling.Manager{{
			Name: "pip", Spec: `[A-Za-z0-9][\w.-]*(\[[\w.,-]+\])?( ?[=<>!~][\w.*+=<>!~, ]+)?`, Toolchain: "python", Command: "python -m pip install", Pins: pins,
		}},
		Packages: map[string]string{
			"pytest": "pip:pytest", "py.test": "pip:pytest", "tox": "pip:tox", "nox": "pip:nox", "nosetests": "pip:nose", "coverage": "pip:coverage", "virtualenv": "pip:virtualenv",
		},
		Runners: runners(),
		Mirrors: []func(tooling.Host){mirrors},
		Launchers: []tooling.Launcher{
			{Program: `python[0-9.]*|pypy[0-9.]*|py`, Valued: "-W -X", Unless: "-c"},
			{Program: `coverage[0-9.-]*`, Verbs: "run", Valued: "--source --include --omit --rcfile --data-file --context --concurrency"},
			{Program: `uv`, Verbs: "run", Valued: "--with --with-requirements --with-editable --python -p --group --only-group --no-group --extra --package --project --directory --resolution --env-file --index --exclude-newer"},
			{Program: `uvx`, Valued: "--with --from --python -p"},
			{Program: `uv tool`, Verbs: "run", Indirect: true},
			{Program: `poetry|pdm|hatch|pipenv|pipx|rye`, Verbs: "run", Valued: "-C --directory -e --spec --venv"},
		},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^(?:\S+ -m |uv )?pip3? (?:list|freeze|debug)(?: |$)`},
			{
				Purpose: tooling.Provides, Starts: `pyenv (?:install|local|global|shell|init|rehash|update|versions?)|uv python install|pip3? config set global\.index-url`,
				Line: `^(?:curl|wget) .*(?:astral\.sh/uv|install\.python-poetry\.org|(?:get|install)-poetry\.py|install-pdm\.py)`,
			},
			{Purpose: tooling.Publishes, Starts: `twine upload|ghp-import|mkdocs gh-deploy|mike deploy|setup\.py .*upload|(?:poetry|uv|pdm|hatch|flit|maturin)(?: \S+)*? (?:publish|upload)`},
			{Purpose: tooling.Installs, Starts: `(?:uv )?pip[\d.x]* install|uv (?:sync|venv|tool install|lock|add)|(?:poetry|pdm|pipenv) (?:install|sync|config|env)|venv|virtualenv|hatch env`},
			{Purpose: tooling.Lints, Starts: `flake8|ruff|black|isort|pylint|mypy|pyright|basedpyright|ty check|pyrefly|pytype|pycodestyle|pydocstyle|pyflakes|bandit|safety|pip-audit|twine check|check-manifest|doc8`},
			{Purpose: tooling.Tests, Starts: `(?:sphinx-build|sphinx)(?: \S+)* (?:-[bM] ?|--builder[ =])doctest`},
			{Purpose: tooling.Documents, Starts: `sphinx-build|sphinx|mkdocs|towncrier|coverage (?:report|xml|html|json|lcov|combine)|diff-cover`},
			{Purpose: tooling.Builds, Starts: `python[\d.]* -\w*m build|(?:uv|poetry|pdm|hatch|flit) build|maturin|setup\.py`},
		},
		Inspect: []func(tooling.Command) (tooling.CommandInfo, bool){inspectTask},
		Scripts: []tooling.Script{{Interpreter: `python[\d.]*`, Extension: ".py", Module: module, Inspect: inspectScript}},
		Amend:   []func(*tooling.Edit){useProvidedPython, skipToxChores},
		Plain: tooling.Plain{
			Installers: `(?:(?:[\w./-]+/bin/)?pip[0-9.]*|` + interpreter + ` -m pip|uv pip) (?:install|uninstall|list|show|freeze|check)|uv (?:sync|venv)|(?:poetry|pdm) install|` + interpreter + ` -m venv`,
			Commands:   `(?:source|\.) \w*\.?\w[\w/-]*/bin/activate|` + interpreter + ` setup\.py (?:build|build_ext|develop|egg_info)(?: -i| --inplace)?`,
			Unsafe:     `^(?:tox|nox) .*(?:-x|--override)`,
		},
		Files: tooling.Files{
			Configuration: `setup\.(?:cfg|py)|pyproject\.toml|\.coveragerc|pyvenv\.cfg|entry_points\.txt|pip\.conf|\.pydistutils\.cfg|(?:uv|poetry|pdm|hatch)\.toml|\.python-version`,
			Code:          strings.Fields(".py .pyc .pyi .pyx .egg .egg-link"), Programs: `python[0-9.]*|pip[0-9.]*|coverage|activate.*`,
			Installed: `site-packages|dist-packages|lib/python[0-9.]+|archive-v0`, Generated: `\.[tn]ox|\.?venv|\.eggs|[^/]+\.egg-info`,
			Noise: `/__pycache__$|/__pycache__/`, Skipped: []string{"site-packages", "__pycache__"}, Harmless: `(?:^|/)(?:\.coverage$|\.pytest_cache/)`,
			Artifacts: `(?:^|/)dist/[^/]+\.whl$`, Locks: locks,
		},
		Variables: tooling.Variables{
			Certificates: []string{"REQUESTS_CA_BUNDLE", "PIP_CERT"},
			Steering:     `HATCH|COVERAGE|VIRTUAL_ENV|PIP_|PIPX_|PIPENV_|UV_|POETRY_|PDM_|SETUPTOOLS_`,
			Harmless:     map[string]tooling.Pattern{"UV_EXCLUDE_NEWER": date, "PIP_UPLOADED_PRIOR_TO": date, "SETUPTOOLS_SCM_PRETEND_VERSION": `[\w.+-]+`},
			Mirrors:      `PIP_INDEX_URL|PIP_TRUSTED_HOST|UV_INDEX_URL|UV_DEFAULT_INDEX|UV_PYTHON_PREFERENCE|UV_MANAGED_PYTHON`,
			Selectors:    selectors,
		},
		Instrument: []func(*tooling.Launch){filterIndex, instrument},
		Datings:    []tooling.Dating{dating},
		Reuse:      reuse,
		Errors: []tooling.ErrorLine{
			{Hint: "ERROR", Pattern: `^ERROR:? (?:Could not|No matching|Cannot install|Package|Failed building|\S+ requires|\S+\.py|\w+ \()`},
			{Hint: "FAIL", Pattern: `^FAILED \S+::|^FAIL: \w+ \(`},
			{Hint: "E   ", Pattern: `^E   +\w*(?:Error|Exception)\b`, After: `^E +File ".+", line \d+|^\S+\.py:\d+: in `},
			{Rank: 2, Hint: "×", Pattern: `^\s*× (?:Encountered error while|.* did not run successfully)`}, // pip's frame around the cause
			{Hint: "×", Pattern: `^\s*× `, Follows: 3},
			{Rank: 1, Hint: "E   ", Pattern: `^E   +[a-zA-Z]`},
			{Rank: 1, Hint: "___ ", Pattern: `^_{3,} [^\s:]+(?:(?: at \w+ of| collecting|\[).*)? _{3,}$`},
			{Rank: 1, Hint: ": exit ", Pattern: `^[\w.-]+: exit [1-9]\d* \(`},
			{Rank: 1, Hint: "No module named", Pattern: `No module named`, After: `^\s*File ".+", line \d+`},
		},
		Actions: []tooling.Action{
			{Names: "actions/setup-python deadsnakes/action quansight-labs/setup-python", Toolchain: "python"},
			{
				Names: "astral-sh/setup-uv hynek/setup-cached-uv yezz123/setup-uv", Tool: "uv", Env: map[string]string{"UV_PYTHON": "inputs.python-version"},
				Run: `(inputs.activate-environment == 'true' || startsWith(ref, 'v5') && inputs.python-version) && 'uv venv && echo "$PWD/.venv/bin" >> "$GITHUB_PATH" && echo "VIRTUAL_ENV=$PWD/.venv" >> "$GITHUB_ENV"'`,
			},
			{Names: "pdm-project/setup-pdm", Tool: "pdm", Toolchain: "python"},
			{Names: "pypa/hatch", Tool: "hatch"},
			{Names: "wntrblm/nox excitedleigh/setup-nox", Run: "'python -m pip install nox'", Toolchain: "python"},
			{Names: "abatilo/actions-poetry gr1n/setup-poetry", Tool: "poetry"},
			{Names: "snok/install-poetry", Tool: "poetry", Env: map[string]string{
				"VENV": "'.venv/bin/activate'", "POETRY_VIRTUALENVS_IN_PROJECT": "inputs.virtualenvs-in-project", "POETRY_VIRTUALENVS_CREATE": "inputs.virtualenvs-create",
			}},
		},
		Cells: tooling.Cells{
			Subset:  ` (?:-k|--splits|--shard-id)(?: |=|$)|\bpy\.?test(?: \S+)* (?:-m|--group)(?: |=|$)|\bpy\.?test(?: \S+)* [^-\s]\S*(?:\.py|tests?/(?:[^u\s]|u[^n]))`,
			Variant: `^(?:py)?(?:3\.?\d+t|pypy\S*|graalpy\S*)(?:,|$)`,
		},
		Prefetches: []tooling.Prefetch{
			{Toolchain: "uv", Files: []string{"uv.lock", "pyproject.toml"}, Command: "uv sync --frozen --no-install-workspace"},
			{Toolchain: "poetry", Files: []string{"poetry.lock", "pyproject.toml"}, Command: "poetry install --no-root --no-directory"},
		},
		Extras: []tooling.Extra{
			{Purpose: tooling.Lints, File: "pyproject.toml", Shows: `(?m)^\[tool\.ruff\b`, Command: "ruff check"},
			{Purpose: tooling.Lints, File: "pyproject.toml", Shows: `(?m)^\[tool\.black\]`, Command: "black --check ."},
			{Purpose: tooling.Lints, File: "pyproject.toml", Shows: `(?m)^\[tool\.mypy\]`, Command: "mypy ."},
			{Purpose: tooling.Lints, File: ".flake8", Shows: `\[flake8\]`, Command: "flake8"},
			{Purpose: tooling.Lints, File: "tox.ini", Shows: `(?m)^\[testenv:(lint|flake8|mypy|typing)\]`, Command: "tox -e $1"},
		},
		Wrappers: []tooling.Wrapper{{File: "uv.lock", Program: linters, Call: "uv run $0"}, {File: "poetry.lock", Program: linters, Call: "poetry run $0"}},
		Apps:     apps,
	}
}

const managedPython tooling.Pattern = `^(?:(?:--python-preference=)?only-managed|--managed-python)$`

func useProvidedPython(e *tooling.Edit) {
	if i := slices.IndexFunc(e.Words, managedPython.Match); i > 0 {
		e.Words[i] = strings.NewReplacer("only-managed", "system", "--managed", "--no-managed").Replace(e.Words[i])
		e.Changes = append(e.Changes, "lets uv use the Python that SAG provides")
	}
}
