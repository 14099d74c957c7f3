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
				if in.Receipt.Env["CC"]+in.Receipt.Env["CXX"] == "" {
					return nil
				}
				return &ledger.Repair{Kind: ledger.RepairVariable, Env: map[string]string{"CC": "gcc", "CXX": "g++"}, Reason: "uses the system's GCC"}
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

// compilerPackages returns the packages of the compilers that a step names, or else of the usual one.
func compilerPackages(in tooling.Incident) (packages []string) {
	const named tooling.Pattern = `(?:^|[\s=/"'])(` + compiler + `)(?:$|[\s"';])`
	for _, found := range named.Regexp().FindAllStringSubmatch(in.Receipt.Env["CC"]+"  "+in.Receipt.Env["CXX"]+"  "+in.Receipt.Command, 8) {
		packages = lists.AppendNew(packages, "apt:"+strings.NewReplacer("clang++", "clang", "gcc", "g++").Replace(found[1]))
	}
	if slices.Sort(packages); packages == nil {
		return []string{"apt:g++", "apt:make"}
	}
	return packages
}
