package c

import (
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{cmake, ninja, meson},
		Packages: map[string]string{
			"autoreconf": autotools, "autoconf": autotools, "autoheader": autotools, "automake": autotools, "aclocal": autotools, "libtoolize": autotools,
			"libtool": "apt:libtool-bin", "autopoint": "apt:autopoint", "m4": "apt:m4", "makeinfo": "apt:texinfo", "help2man": "apt:help2man", "gperf": "apt:gperf", "yacc": "apt:bison", "lex": "apt:flex",
			"clang++": "apt:clang", "ccache": "apt:ccache", "valgrind": "apt:valgrind", "tclsh": "apt:tcl", "xxd": "apt:xxd",
		},
		Runners:   append([]tooling.Runner{cmakeRunner, ctestRunner, ninjaRunner, mesonRunner, automakeRunner}, frameworks()...),
		Launchers: []tooling.Launcher{{Program: `valgrind|ccache|scan-build`}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Provides, Starts: `update-alternatives|llvm\.sh`, Line: `^(?:curl|wget) .*/llvm(?:\.sh|-snapshot)`},
			{Purpose: tooling.Lints, Starts: `(?:run-|git-)?clang-(?:format|tidy)(?:-\d+)?|cppcheck|cpplint|cmake-(?:format|lint)|include-what-you-use|flawfinder`},
			{Purpose: tooling.Documents, Starts: `doxygen|gcovr?(?:-\d+)?|llvm-(?:cov|profdata)(?:-\d+)?`},
			{Purpose: tooling.Builds, Starts: `(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-\d+)?|configure|autoreconf|autoconf|automake|aclocal|libtoolize|autogen\.sh`},
		},
		Inspect: []func(tooling.Command) (tooling.CommandInfo, bool){inspectProgram},
		// A build folder keeps the options that it was configured with, and make can mark targets as made.
		Plain: tooling.Plain{
			Safe:   `^(?:cmake --build|meson (?:test|compile))`,
			Unsafe: `^(?:cmake|meson)|^ctest .*(?:-[SD]|--(?:script|build|overwrite))|^ninja .*-[tf]|^g?make (?:.* )?(?:-[a-z]*[toe]\b|--(?:touch|old|assume|eval))`,
		},
		Files: tooling.Files{
			OwnHarness: strings.Fields(".c .cc .cpp .cxx"),
			Code:       strings.Fields(".cxx .hh .hxx .inl .ipp .S .lo .la"), Programs: `cc|c\+\+|gcc|g\+\+|clang(?:\+\+)?|ld`, Generated: `_build|builddir|cmake-build[\w-]*|build[_-][\w-]+|CMakeFiles|autom4te\.cache|\.deps|\.libs`,
		},
		Variables: tooling.Variables{
			Steering: `(?:[AUTLM]|UB)SAN_OPTIONS|VALGRIND_OPTS|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|CCACHE_`,
			Harmless: map[string]tooling.Pattern{
				"CMAKE_POLICY_VERSION_MINIMUM": `3\.\d+`, "CMAKE_BUILD_PARALLEL_LEVEL": `\d+`, "CTEST_PARALLEL_LEVEL": `\d+`, "CTEST_OUTPUT_ON_FAILURE": `\w+`,
				"CC": `gcc|clang`, "CXX": `(?:g|clang)\+\+`,
			},
		},
		Reuse:      reuse,
		Instrument: []func(*tooling.Launch){instrument},
		Errors: []tooling.ErrorLine{
			{Hint: "CMake Error", Pattern: `^CMake Error`, Follows: 2},
			{Hint: "ERROR: ", Pattern: `^\S*meson\.build:\d+:\d+: ERROR: `},
			{Hint: "error: ", Pattern: `^(?:configure|autoreconf|automake)\S*: error: `},
			{Hint: "undefined reference", Pattern: `undefined reference to `},
			{Rank: 1, Hint: "***", Pattern: `Test +#\d+: .*\*\*\*(?:Failed|Timeout|Exception)`, Follows: 2},
		},
		Actions: []tooling.Action{
			{Names: "jwlawson/actions-setup-cmake ssrobins/install-cmake", Toolchain: "cmake", Spec: "inputs.version"},
			{Names: "lukka/get-cmake", Toolchain: "cmake", Spec: "inputs.cmakeVersion"},
			{Names: "seanmiddleditch/gha-setup-ninja ashutoshvarma/setup-ninja turtlesec-no/get-ninja", Toolchain: "ninja"},
			{Names: "hendrikmuhs/ccache-action", Apt: "inputs.variant || 'ccache'"},
			{Names: "egor-tensin/setup-gcc", Apt: "'g++'"},
			{Names: "egor-tensin/setup-clang", Apt: "'clang'", Env: map[string]string{"CC": "'clang'", "CXX": "'clang++'"}},
			{Names: "threeal/ctest-action", Run: `format('ctest --test-dir {0} --output-on-failure {1}', inputs.test-dir || 'build', inputs.args)`},
			{Names: "threeal/cmake-action", Script: cmakeAction},
			{Names: "lukka/run-cmake", Script: runCMake},
			{Names: "bsfishy/meson-build", Script: mesonBuildAction},
		},
		Cells: tooling.Cells{
			Subset:  `^ctest (?:.* )?(?:-[RLI]|--tests-regex|--label-regex)(?: |=|$)|^meson .* --suite(?: |=|$)| --gtest_filter`,
			Variant: `^(?:clang|g(?:cc|\+\+)-\d|ic[px]|nvc|emcc|tcc)|mingw|-m32|libc\+\+`,
		},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: cmakeLists, Shows: `(?im)^\s*project\s*\(`, Command: "cmake -S . -B build && cmake --build build"},
		},
	}
}
