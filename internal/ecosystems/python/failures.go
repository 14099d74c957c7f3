package python

import (
	"maps"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	const nameIt = "Name the Python that the project needs in .python-version, or in its workflow."
	return []tooling.Failure{
		{
			Name: "index-without-dates", Signatures: []string{`does not provide upload-time`, `is missing an upload date`}, Outside: true,
			Cause: "The package index does not say when its files were uploaded", Next: "Lock the project's dependencies.",
			Repair: func(tooling.Incident) *ledger.Repair {
				return &ledger.Repair{Kind: ledger.RepairVariable, Env: maps.Clone(dating.Variables), Reason: "takes today's releases after all"}
			},
		},
		{
			Name: "backend-download", Outside: true,
			Signatures: []string{`(?:/build_meta|/hatchling/build|/_in_process|/pyproject_api/_backend)\.py", line .*\n(?:[ \t].*\n)*?.*(?:urlopen error|NameResolutionError|gaierror)`},
			Cause:      "The project's build backend, or one of its plugins, downloads something from a host that the sandbox cannot reach",
			Next:       "The traceback names the plugin. Run where the internet is open, or name a proxy (see docs/networks.md).",
		},
		needsCompiler,
		{
			Name: "python-required", Cause: "The project or a dependency requires Python $1", Next: nameIt, Repair: tooling.UseRange(toolchain),
			Signatures: []string{`requires a different Python: \S+ not in '([^']+)'`, `is not supported by the project \(([^)]+)\)`, "incompatible with the project's Python requirement: `([^`]+)`"},
		},
		{
			Name: "second-python", Cause: "A tool asks for Python 3.$1", Next: "Set that Python up in the workflow too.",
			Signatures: []string{
				`No interpreter found for (?:C?Python )?[=~]*3\.(\d+)`, `could not find python interpreter (?:with spec\(s\):|matching any of the specs) (?:py|python|cpython)?3\.?(\d+)`,
				`InterpreterNotFound: python3\.(\d+)`, `Python interpreter 3\.(\d+) not found`, `: python3\.(\d+): (?:command )?not found`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Beside("python", "3."+in.Detail) },
		},
		{
			Name: "python-too-new", Cause: "The code uses $1, which this Python no longer has", Next: nameIt,
			Signatures: []string{
				`No module named '(distutils|imp|asyncore|asynchat|smtpd|cgi|imghdr|telnetlib|pipes|crypt|audioop|lib2to3)'`, `module 'pkgutil' has no attribute '(ImpImporter)'`,
				`cannot import name '(\w+)' from 'collections'`, `module 'collections' has no attribute '(\w+)'`, `module 'inspect' has no attribute '(getargspec)'`,
			},
			Repair: func(in tooling.Incident) *ledger.Repair {
				// Names that begin with a capital left collections in 3.10, and getargspec left in 3.11.
				if in.Detail == "getargspec" || in.Detail != "ImpImporter" && in.Detail != strings.ToLower(in.Detail) {
					return in.Use("python", "3.9")
				}
				return in.Use("python", "3.11")
			},
		},
		{
			Name: "poetry-too-old", Cause: "This Poetry cannot use the lock file or the package index", Next: "Name a newer Poetry in the workflow.",
			Signatures: []string{`Unable to find installation candidates`, `The lock file is not compatible with the current version of Poetry`, `The Poetry configuration is invalid`},
			Repair:     func(in tooling.Incident) *ledger.Repair { return useNewestThatFits(in, "poetry") },
		},
		{
			Name: "python-tool", Signatures: []string{`: No module named '?(pytest|tox|nox|coverage|setuptools|wheel|pkg_resources|mock|pytest_cov)\b`},
			Cause: "The Python package $1 is not installed", Next: "Add $1 to the project's test dependencies.",
			Repair: func(in tooling.Incident) *ledger.Repair {
				if name, ok := map[string]string{"pkg_resources": "setuptools<81", "pytest_cov": "pytest-cov"}[in.Detail]; ok {
					return tooling.Install("pip:" + name)
				}
				return tooling.Install("pip:" + in.Detail)
			},
		},
		{
			Name: "pytest-plugin", Cause: "No plugin of pytest's provides $1", Next: "Add the plugin to the project's test dependencies.", Repair: pytestPlugin,
			Signatures: []string{`error: unrecognized arguments: (-.*)`, `Unknown config option: (\w+)`, `fixture '(\w+)' not found`},
		},
		{
			Name: "python-module", Signatures: []string{`ModuleNotFoundError: No module named '([\w.]+)'`},
			Cause: "The Python module $1 is not installed", Next: "Add the package that provides $1 to the project's test dependencies.",
		},
		toolFails,
	}
}

// pytestPlugins has the options, settings and fixtures that each well-known plugin adds.
var pytestPlugins = [][2]string{
	{"pytest-cov", `--cov\S*`}, {"pytest-asyncio", `--asyncio-mode\S*|asyncio_\w+`}, {"pytest-timeout", `(?:--)?timeout(?:=\S*)?`},
	{"pytest-xdist", `-n\S*|--numprocesses\S*`}, {"pytest-benchmark", `benchmark|--benchmark-\S+`}, {"pytest-mock", `mocker`},
	{"pytest-rerunfailures", `--reruns\S*`}, {"pytest-django", `DJANGO_SETTINGS_MODULE|--ds=\S+`}, {"pytest-subtests", `subtests`},
	{"pytest-httpbin", `httpbin`}, {"pytest-httpx", `httpx_mock`}, {"requests-mock", `requests_mock`}, {"pytest-aiohttp", `aiohttp_client`},
}

func pytestPlugin(in tooling.Incident) *ledger.Repair {
	var packages []string
	for _, row := range pytestPlugins {
		if tooling.Pattern(`(?:^| )(?:` + row[1] + `)(?: |$)`).Match(in.Detail) {
			packages = append(packages, "pip:"+row[0])
		}
	}
	return tooling.Install(packages...)
}
