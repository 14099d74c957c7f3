package planner_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/phases/planner"
)

func TestPlansOfFurtherEcosystems(t *testing.T) {
	const ci = ".github/workflows/ci.yml"
	job := func(steps string) string {
		return "on: push\njobs: {test: {runs-on: ubuntu-latest, steps: [" + steps + "]}}"
	}
	for name, c := range map[string]struct {
		files map[string]string
		// want has texts of the plan, or after "!" one that it lacks.
		want []string
	}{
		"CMake's switches": {
			map[string]string{"CMakeLists.txt": "project(a)\noption(A_BUILD_TESTS x OFF)\noption(A_FUZZ_TESTS x OFF)\nenable_testing()", "deps/b/CMakeLists.txt": "project(b)\nenable_testing()"},
			[]string{"-DA_BUILD_TESTS=ON", "!FUZZ", "ctest --test-dir build", "!deps/b"},
		},
		"a Makefile beside another language": {map[string]string{"go.mod": "module a", "a.c": "", "Makefile": "check:\n\t./lint"}, []string{"go test", "!make"}},
		"an action with an input called action": {
			map[string]string{"meson.build": "project('a')", ci: job("{uses: BSFishy/meson-build@v1, with: {action: test}}")}, []string{"meson test -C build", "!is not run"},
		},
		"conda's Python is its own": {
			map[string]string{ci: job("{uses: mamba-org/setup-micromamba@v2, with: {environment-file: e.yml, create-args: python>=3.9}}, {run: micromamba activate x && pytest}")},
			[]string{"[micromamba]", "-f e.yml 'python>=3.9'", `eval "$(micromamba shell -s bash activate x`},
		},
		"an environment for the documentation": {map[string]string{"setup.py": "", "test_a.py": "", "environment.yml": "dependencies:\n- sphinx"}, []string{"pip install", "!micromamba"}},
		"sbt's aliases and uploads": {
			map[string]string{"build.sbt": `addCommandAlias("ci", "; clean; test")`, ci: job("{run: sbt scalafmtCheckAll}, {run: sbt ci publishSigned}")},
			[]string{"\tsbt ci\n", "left out: sbt scalafmtCheckAll"},
		},
		"PHP under its version": {map[string]string{ci: job("{run: php8.3 vendor/bin/phpunit}")}, []string{"\tphp vendor/bin/phpunit"}},
		"a site's Gemfile":      {map[string]string{"go.mod": "module a", "Gemfile": `gem "jekyll"`}, []string{"!ruby"}},
		"Go's toolchain line": {
			map[string]string{"go.mod": "module a\ngo 1.22\ntoolchain go1.24.4", ci: job("{uses: actions/setup-go@v5, with: {go-version: '1.22'}}, {run: go test ./...}")}, []string{"[go 1.24.4]"},
		},
		"a Go that stays local": {
			map[string]string{"go.mod": "module a\ngo 1.22\ntoolchain go1.24.4", ci: job("{uses: actions/setup-go@v6, with: {go-version: '1.22'}}, {run: go test ./...}")}, []string{"[go 1.22]"},
		},
		"an override beats the toolchain file": {
			map[string]string{"rust-toolchain": "1.85.0", ci: job("{uses: actions-rs/toolchain@v1, with: {toolchain: '1.70', override: true}}, {run: cargo test}")}, []string{"[rust 1.70]"},
		},
		"a pin that is not met": {map[string]string{"Cargo.toml": "", "rust-toolchain": "nightly-2025-01-01"}, []string{"departs: rust-toolchain:1 pins rust nightly-2025-01-01"}},
		"nvm's options":         {map[string]string{ci: job("{run: nvm install --default 16.14}, {run: npm test}")}, []string{"[node 16.14]"}},
		"a step makes a locale": {map[string]string{ci: job("{run: sudo locale-gen de_DE.UTF-8}, {run: pytest}")}, []string{"package apt:locales-all"}},
		"Android": {
			map[string]string{"settings.gradle": "", "app/build.gradle": "", "app/src/main/AndroidManifest.xml": "", "app/src/test/A.kt": "", ci: job("{run: ./gradlew test}")},
			[]string{"error: settings.gradle is not built: it needs the Android SDK"},
		},
		"a library with an Android sample": {
			map[string]string{"settings.gradle": "", "app/src/main/AndroidManifest.xml": "", "lib/src/test/A.java": "", ci: job("{run: gradle test}")}, []string{"\tgradle test"},
		},
		"Bazel": {map[string]string{"MODULE.bazel": "", ci: job("{run: bazel test //...}")}, []string{"error: MODULE.bazel is not built: it needs Bazel"}},
	} {
		files := fstest.MapFS{}
		for file, content := range c.files {
			files[file] = &fstest.MapFile{Data: []byte(content)}
		}
		got := describe(planner.Plan(files, tide, nil))
		for _, want := range c.want {
			if text, lacks := strings.CutPrefix(want, "!"); strings.Contains(got, text) == lacks {
				t.Errorf("%s: want %q in\n%s", name, want, got)
			}
		}
	}
}
