package python

import (
	_ "embed" // the script
	"slices"
	"time"

	"deps.dev/util/semver"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var dating = tooling.Dating{Toolchain: "python", Variables: map[string]string{"UV_EXCLUDE_NEWER": "false", "PIP_UPLOADED_PRIOR_TO": ""}, Locks: locks}

//go:embed dated_index.py
var datedIndex string

// filterIndex gives a command with a date an index that has nothing later. Only a recent pip knows the variable, and
// an old tox does not pass it on; every pip and tox knows the address of an index.
func filterIndex(l *tooling.Launch) {
	l.Files["dated_index.py"] = datedIndex
	l.Shell = append(l.Shell, `if [[ ${PIP_UPLOADED_PRIOR_TO-} == ????-??-??T00:00:00Z && ${pythonLocation-} ]] &&
	sag_index=$("$pythonLocation/bin/python" -E "$folder/dated_index.py" "$PIP_UPLOADED_PRIOR_TO" $$); then
	export PIP_INDEX_URL=$sag_index PIPENV_PYPI_MIRROR=$sag_index
	unset PIP_UPLOADED_PRIOR_TO
fi`)
}

// A series is the releases of a tool that share two numbers. It was the newest until a day, and works with Python 3 from a minor number on.
type series struct {
	version, until string
	python         int
}

// toolSeries has, oldest first, the series that stand for their time. The last that works with each Python is among them.
var toolSeries = map[string][]series{
	"pipenv": {{"2023.9", "2023-10-03", 7}, {"2024.4", "2025-04-24", 8}, {"2025.0", "2025-12-05", 9}, {"2026.10", "2026-11-09", 10}},
	"poetry": {{"1.7", "2024-02-25", 7}, {"1.8", "2025-01-05", 8}, {"2.2", "2026-01-18", 9}, {"2.4", "2026-09-19", 10}},
	"pdm":    {{"2.10", "2023-12-14", 7}, {"2.20", "2024-11-25", 8}, {"2.25", "2025-10-11", 9}, {"2.26", "2026-05-21", 9}},
	"hatch":  {{"1.7", "2023-12-11", 7}, {"1.14", "2025-10-15", 8}, {"1.15", "2025-11-27", 9}, {"1.17", "2026-08-11", 10}},
}

// toolOfItsTime returns the tool's series of a project's date, or an earlier one if that does not work with its Python.
// Past the table it is the newest, which is taken to need a later Python than the last series.
func toolOfItsTime(name string, day time.Time, python string) ledger.Toolchain {
	all, minor := toolSeries[name], releases.Number(python)
	at := slices.IndexFunc(all, func(s series) bool { return day.Format(time.DateOnly) < s.until })
	if at < 0 {
		if at = len(all) - 1; at < 0 || minor > all[at].python || python == "" {
			return ledger.Toolchain{Name: name}
		}
	}
	for at > 0 && minor < all[at].python {
		at--
	}
	return ledger.Toolchain{Name: name, Version: all[at].version}
}

// supersededOn returns a day by which a tool's version was out and its dependencies still fitted it, or "" for a recent one.
func supersededOn(name, version string) string {
	version = tooling.Pattern(`^\d+\.\d+`).Find(version)
	for _, s := range toolSeries[name] {
		if version != "" && semver.PyPI.Compare(version, s.version) <= 0 {
			return s.until
		}
	}
	return ""
}

// toolFails is the failure of a tool itself, which no other cell would be spared.
var toolFails = tooling.Failure{
	Name: "tool-fails", Signatures: []string{`\+pip/bin/(pipenv|poetry|pdm|hatch)", line`, `\+pip/lib/python3\.\d+/site-packages/(pipenv)/\S+\.py", line .*\n(?:[ \t].*\n)*(?:SyntaxError|TypeError|ImportError)`},
	Outside: true, Cause: "The version of $1 that SAG provided crashed", Next: "Name a version of $1 in the workflow.",
	Repair: func(in tooling.Incident) *ledger.Repair {
		if supersededOn(in.Detail, in.Receipt.Toolchains[in.Detail]) != "" {
			return useNewestThatFits(in, in.Detail)
		}
		if version := lastSeriesFor(in.Detail, in.Receipt.Toolchains["python"]); version != "" {
			return in.Use(in.Detail, version)
		}
		return nil
	},
}

// lastSeriesFor returns a tool's last series that works with a Python, or "".
func lastSeriesFor(name, python string) string {
	for _, s := range slices.Backward(toolSeries[name]) {
		if s.python <= releases.Number(python) {
			return s.version
		}
	}
	return ""
}

// useNewestThatFits proposes the last version of a tool that works with the step's Python.
func useNewestThatFits(in tooling.Incident, name string) *ledger.Repair {
	all, python := toolSeries[name], in.Receipt.Toolchains["python"]
	if version := lastSeriesFor(name, python); python != "" && version != "" && version != all[len(all)-1].version {
		return in.Use(name, version)
	}
	return tooling.UseNewest(name)(in)
}
