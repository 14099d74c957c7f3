package c

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const compiler = `(?:gcc|g\+\+|clang|clang\+\+)(?:-\d+)?`

var noCompiler = []string{
	`Could not find (?:the )?compiler (?:set|specified) in (?:the )?environment variable`, `is not a full path (?:and was not found|to an existing compiler)`, `No CMAKE_\w+_COMPILER could be found`,
	`compiler cannot create executables`, `no acceptable C compiler found`, `ERROR: Unknown compiler`, `(?:gcc|g\+\+|clang|clang\+\+)-\d+: (?:No such file|(?:[Cc]ommand )?not found)`,
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	const nameCMake = "Name the CMake that the project needs in .tool-versions."
	return []tooling.Failure{
		{
			Name: "cmake-too-old", Signatures: []string{`CMake (\d)[\d.]* or higher is required`}, Cause: "The project requires a newer CMake $1", Next: nameCMake,
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Use(cmake.Name, in.Detail) },
		},
		{
			Name: "cmake-too-new", Signatures: []string{`Compatibility with CMake < 3\.5 has been removed`}, Cause: "The project was written for a CMake before 3.5", Next: nameCMake,
			Repair: tooling.Extend("3.5", "CMAKE_POLICY_VERSION_MINIMUM"),
		},
		{
			Name: "c-compiler", Signatures: noCompiler, Cause: "The compiler that the step names is not installed", Next: "Name its package in .hangar/environment.yaml.",
			Repair: func(in tooling.Incident) *ledger.Repair { return tooling.Install(compilerPackages(in)...) },
		},
		{
			Name: "c-compiler-version", Signatures: noCompiler, Cause: "The system's packages lack the compiler that the step names", Next: "Use a base image that has it (SAG_DOCKER_BASE_IMAGE).",
			Repair: func(in tooling.Incident) *ledger.Repair {
				names := strings.Join(compilersNamed(in), " ")
				if names == "" {
					return nil
				}
				return &ledger.Repair{Kind: ledger.RepairVariable, Env: map[string]string{"SAG_COMPILERS": names}, Reason: "lets the system's own stand in for " + names}
			},
		},
		{
			Name: "c-common-symbols", Signatures: []string{"multiple definition of `"},
			Cause: "The sources define a variable in several files, which GCC 10 and later refuse", Next: "Declare it extern in its header.", Repair: tooling.Extend("-fcommon", "CFLAGS"),
		},
		{
			Name: "autoconf-macro", Signatures: []string{`(?:possibly undefined|undefined or overquoted) macro: (A[CMX]_\w+|PKG_\w+|LT_\w+)`, `Can't exec "(aclocal|autopoint|libtoolize)"`},
			Cause: "Autoconf lacks $1", Next: "Name the package that provides it in .hangar/environment.yaml.",
			Repair: func(tooling.Incident) *ledger.Repair {
				return tooling.Install(strings.Fields(autotools + " apt:autoconf-archive apt:autopoint apt:gettext apt:pkg-config")...)
			},
		},
	}
}

// standIns gives the system's compilers the names that the repair has listed.
const standIns = `for name in $SAG_COMPILERS; do
	type -P "$name" >/dev/null && continue
	usual=${name%-*}
	type -P "$usual" >/dev/null || usual=${usual/clang++/g++} usual=${usual/clang/gcc}
	command -p mkdir -p ~/.local/bin && command -p ln -s "$(type -P "$usual")" ~/.local/bin/"$name"
done`

// compilersNamed returns the compilers that a step or its variables name.
func compilersNamed(in tooling.Incident) (names []string) {
	const named tooling.Pattern = `^` + compiler + `$`
	text := in.Receipt.Env["CC"] + " " + in.Receipt.Env["CXX"] + " " + in.Receipt.Command
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n=/\"';", r) }) {
		if named.Match(word) {
			names = lists.AppendNew(names, word)
		}
	}
	slices.Sort(names)
	return names
}

// compilerPackages returns the packages of those, or else of the usual one.
func compilerPackages(in tooling.Incident) (packages []string) {
	for _, name := range compilersNamed(in) {
		packages = lists.AppendNew(packages, "apt:"+strings.NewReplacer("clang++", "clang", "gcc", "g++").Replace(name))
	}
	if packages == nil {
		return []string{"apt:g++", "apt:make"}
	}
	return packages
}
