// Package c describes C and C++, with CMake, Meson, Autotools and plain Make. The compiler is the system's.
package c

import (
	"path"
	"slices"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is C and C++.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "c" }

// Language implements [tooling.Sibling].
func (Ecosystem) Language() string { return "c" }

var makefiles = []string{"GNUmakefile", "Makefile", "makefile"}

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string {
	return append([]string{cmakeLists, mesonBuild, "configure.ac", "configure.in", "configure"}, makefiles...)
}

// vendored matches the folders in which other people's C is kept.
const vendored tooling.Pattern = `(?i)(?:^|/)(?:deps?|dependencies|ext(?:ern(?:als?)?)?|3rd[_-]?party|third[_-]?party|vendored|bundled|subprojects|submodules|contrib|android|ios)(?:/|$)`

// Recognises implements [tooling.Recogniser]. What lies below a project is built by it, or is not its own.
func (c Ecosystem) Recognises(p tooling.Project) bool {
	return !vendored.Match(p.Dir) && c.isTop(p) && !slices.ContainsFunc(p.Upwards()[1:], c.isTop)
}

// isTop reports whether a build starts in the folder.
func (c Ecosystem) isTop(p tooling.Project) bool {
	return usesCMake(p) || usesMeson(p) || p.Has("configure.ac", "configure.in") ||
		p.Has(append(makefiles, "configure")...) && hasSources(p) && !slices.ContainsFunc(p.Upwards(), c.isOthers)
}

// isOthers reports whether a folder is a project of another ecosystem, whose Makefile is then only a list of tasks.
func (c Ecosystem) isOthers(p tooling.Project) bool {
	return p.Set != nil && slices.ContainsFunc(p.Set.Ecosystems, func(kind tooling.Ecosystem) bool {
		return kind.Name() != c.Name() && p.Has(kind.Manifests()...)
	})
}

func hasSources(p tooling.Project) bool {
	return slices.ContainsFunc(p.Glob("*.c*", "src/*.c*", "lib/*.c*", "source/*.c*", "test*/*.c*", "src/*/*.c*"), func(name string) bool {
		return slices.Contains([]string{".c", ".cc", ".cpp", ".cxx"}, path.Ext(name))
	})
}

// builds reports whether a folder lies in a project that is only C or C++.
func (c Ecosystem) builds(p tooling.Project) bool {
	return slices.ContainsFunc(p.Upwards(), func(folder tooling.Project) bool { return c.isTop(folder) && !c.isOthers(folder) })
}

// Needs implements [tooling.Ecosystem].
func (c Ecosystem) Needs(p tooling.Project, program string) (needs ledger.Plan, ok bool) {
	switch program {
	case "cmake", "ctest", "cpack":
		needs.Toolchains = []ledger.Toolchain{cmakeFor(p), {Name: ninja.Name}}
	case "meson":
		tool, _ := meson.Pinned(p)
		needs.Toolchains = []ledger.Toolchain{tool, {Name: ninja.Name}}
	case "ninja":
		needs.Toolchains = []ledger.Toolchain{{Name: ninja.Name}}
	case "autoreconf", "autoconf", "automake", "aclocal", "libtoolize", "autogen.sh":
		needs.Packages = autotoolsFor(p)
	case "make", "gmake", "configure", "cc", "gcc", "g++", "c++":
		return needs, c.builds(p)
	default:
		return needs, false
	}
	return needs, true
}

// Plan implements [tooling.Ecosystem]. Of several build systems, the first that shows tests is used.
func (c Ecosystem) Plan(p tooling.Project) (first ledger.Plan) {
	for _, system := range []func(tooling.Project) (string, []ledger.Step){cmakeSteps, mesonSteps, autotoolsSteps, makeSteps} {
		program, steps := system(p)
		plan, _ := c.Needs(p, program)
		if plan.Steps = steps; len(steps) > 0 && steps[len(steps)-1].Role == ledger.RoleTest {
			return plan
		} else if first.Steps == nil {
			first = plan
		}
	}
	return first
}

// buildFolder returns a name for the build's folder that the project does not use.
func buildFolder(p tooling.Project) string {
	if p.Has("build") {
		return "_build"
	}
	return "build"
}

// testSwitch matches the name of an option that turns a project's ordinary tests on.
const testSwitch tooling.Pattern = `(?i)^(?:[a-z0-9]+[_-]){0,2}?(?:(?:build|enable|with)[_-]?)?(?:[a-z0-9]+[_-])??(?:unit[_-]?)?test(?:s|ing)?$`

// otherTests matches the names among those that turn tests off, or ask for tests that need more than the sources.
const otherTests tooling.Pattern = `(?i)(?:^|[_-])(?:no|disable|skip|without|install|system|external|use|only|fuzz\w*|perf\w*|bench\w*|stress|slow|long|large|network|online|cuda|gpu|mpi|python|integration|valgrind|cov\w*)[_-]`

func turnsTestsOn(option string) bool { return testSwitch.Match(option) && !otherTests.Match(option) }
