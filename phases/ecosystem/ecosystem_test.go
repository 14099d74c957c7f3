package ecosystem_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// project returns a project of 1 June 2025 with the given files, by name and text.
func project(files ...string) ecosystem.Project {
	fsys := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1]), Mode: 0o755}
	}
	return ecosystem.Project{FS: fsys, Dir: ".", Date: time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC), Set: ecosystem.NewSet(nil)}
}

func summary(p ecosystem.Project) string {
	for _, kind := range ecosystem.All() {
		if own, ok := kind.(tooling.Recogniser); p.Has(kind.Manifests()...) && (!ok || own.Recognises(p)) {
			plan := kind.Plan(p)
			text := fmt.Sprint(plan.Toolchains)
			for _, step := range plan.Steps {
				text += "; " + step.Command
			}
			return text
		}
	}
	return ""
}

func ExampleAll() {
	p := ecosystem.Project{Dir: ".", FS: fstest.MapFS{
		"pom.xml": {Data: []byte("<project><properties><maven.compiler.release>21</maven.compiler.release></properties></project>")},
	}}
	for _, kind := range ecosystem.All() {
		if p.Has(kind.Manifests()...) {
			plan := kind.Plan(p)
			fmt.Println(kind.Name(), plan.Toolchains, plan.Steps[0].Command)
		}
	}
	// Output: maven [java 21 maven] mvn -B verify
}

func TestDefaultPlans(t *testing.T) {
	const gradle6 = "distributionUrl=https\\://example.test/gradle-6.8.3-bin.zip\n"
	for want, files := range map[string][]string{
		"[java 17 maven]; mvn -B verify":                     {"pom.xml", "<project/>"},
		"[java 8 maven]; mvn -B verify -Dgpg.skip":           {"pom.xml", "<source>1.6</source>\nmaven-gpg-plugin"},
		"[java 11 maven 3.8.6]; mvn -B verify":               {"pom.xml", "", ".tool-versions", "# tools\njava temurin-11.0.2+9\nmaven 3.8.6\n"},
		"[java 21]; ./mvnw -B verify":                        {"pom.xml", "", "mvnw", "", ".mvn/wrapper/maven-wrapper.properties", "", ".sdkmanrc", "java=21.0.2-tem\n"},
		"[java 11]; ./gradlew assemble test":                 {"build.gradle", "", "gradlew", "", "gradle/wrapper/gradle-wrapper.properties", gradle6},
		"[java 21 gradle]; gradle assemble test":             {"build.gradle.kts", "kotlin { jvmToolchain(21) }"},
		"[go 1.24]; go build ./...; go test ./...":           {"go.mod", "module a\n\ngo 1.18\n"},
		"[rust 1.87]; cargo test --no-fail-fast --workspace": {"Cargo.toml", "[workspace]\n", "Cargo.lock", ""},
		"[rust 1.80.1]; cargo test --no-fail-fast":           {"Cargo.toml", "", "rust-toolchain.toml", "[toolchain]\nchannel = \"1.80.1\"\n"},
		"[node 22]; npm install":                             {"package.json", `{"scripts": {"test": "echo no test specified"}}`},
		"[node 20]; npm ci; npm run test":                    {"package.json", `{"main": "a.js", "scripts": {"build": "x", "test": "mocha"}}`, "a.js", "", "package-lock.json", "", ".nvmrc", "lts/iron\n"},
		"[node 18 pnpm 9.1.0]; pnpm install; pnpm run build; pnpm run test": {
			"package.json", `{"packageManager": "pnpm@9.1.0+sha", "engines": {"node": "^16 || ^18"}, "scripts": {"build": "x", "test": "vitest"}}`,
		},
		"[node 22 yarn 4]; yarn install; yarn run test":                                                                    {"package.json", `{"scripts": {"test": "jest"}}`, "yarn.lock", "__metadata:\n"},
		"[python 3.10]; python -m pip install -e '.[test]' pytest; python -m pytest":                                       {"pyproject.toml", "[project]\noptional-dependencies.test = []\n", "tests/a.py", "", ".python-version", "3.10\n"},
		"[python 3.13 uv]; uv sync --frozen --group dev; uv run --no-sync python -m pytest":                                {"pyproject.toml", "[project]\nrequires-python = \">=3.13\"\n[dependency-groups]\ndev = [\"pytest\"]\n", "uv.lock", "", "tests/a.py", ""},
		"[python 3.11 poetry 2.2]; poetry install --all-extras; poetry run python -m pytest":                               {"pyproject.toml", "[tool.poetry.dependencies]\npython = \">=3.8,<3.12\"\n", "tests/a.py", ""},
		"[python 3.12 pdm 2.25]; pdm install; pdm run python -m pytest":                                                    {"pyproject.toml", "[project]\n", "pdm.lock", "", "tests/a.py", ""},
		"[python 3.12 hatch 1.14]; hatch run test:test":                                                                    {"pyproject.toml", "[tool.hatch.envs.test.scripts]\ntest = \"pytest\"\n", "tests/a.py", ""},
		"[python 3.12]; python -m pip install -e . mock six pytest; python -m pytest -o 'python_files=test*.py *_test.py'": {"setup.py", "tests_require=['mock>=1', \"six\",\n 'pytest']", "tests.py", ""},
		"[python 3.12 rust]; python -m pip install -e .":                                                                   {"pyproject.toml", "[build-system]\nrequires = [\"maturin>=1\"]\n", "Cargo.toml", "", ".python-version", "my-env\n"},
		"[node 20]; npm install":      {"package.json", "{}", "mise.toml", "[tools]\nnode = { version = \"20\" }\n"},
		"[python 3.12]; tox -e py":    {"tox.ini", "[testenv]\ncommands = pytest\n", "tests/a.py", ""},
		"[python 3.12]; nox -s tests": {"noxfile.py", "def tests(session): pass\n", "tests/a.py", ""},
		"[python 3.7]; python -m pip install -e . mock 'pytest<4'; python -m pytest":      {"setup.py", "'Programming Language :: Python :: 3.5'", "test_a.py", "", "tox.ini", "[testenv]\ndeps = pytest\n  mock>=1\n  py26: old\ncommands = py.test\n"},
		"[python 3.12]; python -m pip install -r requirements.txt; python manage.py test": {"requirements.txt", "django\n", "manage.py", "", "shop/tests.py", ""},
	} {
		if got := summary(project(files...)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		for i := 1; i < len(files); i += 2 {
			files[i] = "\ufeff" + strings.ReplaceAll("\n"+files[i], "\n", "\r\n")
		}
		if got := summary(project(files...)); got != want {
			t.Errorf("with a byte order mark, a blank line and CRLF: got %s\nwant %s", got, want)
		}
	}
}

func TestResolve(t *testing.T) {
	// A trailing "!" marks what is not plain.
	for ask, want := range map[string]string{
		"java 1.8": "8", "java 17.0.10": "17", "java 27-ea": "27!", "java adopt@1.11": "11", "java zulu64-17.0.1": "17", "java openjdk64-11.0.2": "11",
		"python 3.10": "3.10", "python 3.x": "3.13", "python 3": "3.13", "python 2.7": "2.7", "python >=3.9,<3.12": "3.11", "python ~=3.9.2": "3.9", "python >=3.8, <4": "3.13",
		"python 3.14t": "3.14!", "python pypy-3.10": "3.10!", "python 3.15-dev": "3.15!", "python 3.13.0rc1": "3.13.0!",
		"node lts/*": "22", "node lts/-1": "20", "node latest": "24", "node v20.11.0": "20.11.0", "node 18.x": "18", "node ^20.19": "20", "node >=18": "24",
		"go stable": "1.24", "go oldstable": "1.23", "go 1.21.x": "1.21", "go ^1": "1.24", "go ^1.22": "1.24", "go ~1.22": "1.22", "go 1.x": "1.24",
		"rust stable": "1.87", "rust stable minus 2 releases": "1.85", "rust nightly-2024-09-15": "1.87!", "rust 1.70.0": "1.70.0", "rust v1": "1.87",
		"uv 0.5.x": "0.5", "uv latest": "", "python py38": "3.8", "python cp312": "3.12", "python my-env": "3.13!", "node node": "24", "python pypy": "3.13!",
	} {
		name, spec, _ := strings.Cut(ask, " ")
		got, plain := project().Resolve(name, spec)
		if !plain {
			got += "!"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", ask, got, want)
		}
	}
}

func TestNodeHasOneReleaseAYearFrom27(t *testing.T) {
	for day, want := range map[string]string{"2026-06-01": "26 24 22", "2027-01-04": "26 26 24", "2027-06-01": "27 26 24", "2027-12-01": "27 27 26", "2029-06-01": "29 28 27"} {
		p := project()
		p.Date, _ = time.Parse(time.DateOnly, day)
		var got []string
		for _, spec := range []string{"latest", "lts/*", "lts/-1"} {
			version, _ := p.Resolve("node", spec)
			got = append(got, version)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", day, got, want)
		}
	}
}

func allFailures() (all []ecosystem.Failure) {
	for _, kind := range ecosystem.All() {
		all = append(all, kind.Failures()...)
	}
	return append(all, ecosystem.Common()...)
}

func TestKnownFailures(t *testing.T) {
	in := ecosystem.Incident{
		Project: project("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=https\\://example.test/gradle-6.8.3-bin.zip\n"),
		Receipt: &ledger.Receipt{Toolchains: map[string]string{"java": "17.0.2", "python": "3.12.1"}},
	}
	for output, want := range map[string]string{
		"[\x1b[1;31mERROR\x1b[m] Fatal error compiling: error: invalid target release: 21":                                   "jdk-for-level: uses java 21",
		"error: Source option 6 is no longer supported. Use 7 or later.":                                                     "jdk-for-level: uses java 8",
		"has been compiled by a more recent version of the Java Runtime (class file version 65.0)":                           "jdk-too-old: uses java 21",
		"> Unsupported class file major version 61":                                                                          "jdk-too-new: uses java 11",
		"[ERROR] jdk [ vendor='any' version='1.8' ]":                                                                         "second-jdk: provides java 8 beside it",
		"Cannot find a Java installation on your machine matching this tasks requirements: {languageVersion=21, vendor=any}": "second-jdk: provides java 21 beside it",
		"java.net.UnknownHostException: example.test\n\tat org.gradle.wrapper.Download.downloadInternal(Download.java:58)":   "gradle-wrapper: runs gradle 6.8.3 in its place",
		"Plugin [id: 'acme.fmt', version: '1'] was not found in any of the following sources:":                               "gradle-plugins: looks for plugins on Maven Central",
		"java.lang.OutOfMemoryError: Java heap space":                                                                        "maven-heap: adds -Xmx3g to MAVEN_OPTS",
		"Could not transfer artifact a:b:pom:1 from/to x (https://example.test): status code: 401":                           "repository-refused",
		"Could not transfer artifact a:b:pom:1 from/to x (https://example.test): Connection reset":                           "network-fault: tries again",
		"fatal: unable to access 'https://example.test/a.git/'":                                                              "unreachable-host",
		"urllib.error.URLError: <urlopen error [Errno -2] Name or service not known>":                                        "unreachable-address",
		"  Unable to find installation candidates for a (1.0)":                                                               "poetry-too-old: uses the newest poetry",
		"[ERROR] Failed to execute goal a:b:site: Could not find artifact a:skin:jar:1 in central (https://example.test)":    "maven-artifact",
		"[ERROR] Execution pmd of goal a:b:pmd failed: skin cannot be null":                                                  "maven-report-skin: adds -Doutput.format=xhtml to MAVEN_OPTS",
		"[ERROR] error: Error fetching URL: https://example.test/api/":                                                       "maven-javadoc-links: adds -Dmaven.javadoc.skip=true -Dmaven.javadoc.failOnError=false to MAVEN_OPTS",
		"step.sh: line 3: jq: command not found":                                                                             "missing-program: installs apt:jq",
		"/bin/sh: 1: yarn: not found":                                                                                        "missing-program: uses yarn",
		"Could not find `protoc`":                                                                                            "missing-program: installs conda:libprotobuf",
		"gyp ERR! stack Error: Could not find any Python installation to use":                                                "node-gyp-python",
		"step.sh: line 3: acmetool: command not found":                                                                       "missing-program",
		"a.c:1:10: fatal error: openssl/ssl.h: No such file or directory":                                                    "missing-header: installs apt:libssl-dev",
		"ImportError: libGL.so.1: cannot open shared object file":                                                            "missing-library: installs apt:libgl-dev",
		"ERROR: Package 'a' requires a different Python: 3.12.1 not in '<3.12,>=3.9'":                                        "python-required: uses python 3.11",
		"ModuleNotFoundError: No module named 'imp'":                                                                         "python-too-new: uses python 3.11",
		"/bin/python: No module named pytest":                                                                                "python-tool: installs pip:pytest",
		"ModuleNotFoundError: No module named 'acme'":                                                                        "python-module",
		"pytest: error: unrecognized arguments: --asyncio-mode=strict --cov=a":                                               "pytest-plugin: installs pip:pytest-cov, pip:pytest-asyncio",
		"E       fixture 'mocker' not found":                                                                                 "pytest-plugin: installs pip:pytest-mock",
		"E       fixture 'acme' not found":                                                                                   "pytest-plugin",
		"error: can't find Rust compiler":                                                                                    "python-needs-rust: uses rust",
		"go: go.mod file not found in current directory":                                                                     "go-without-module",
		"  File \"/a/setuptools/build_meta.py\", line 3, in b\n    c()\nurllib.error.URLError: <urlopen error>":              "backend-download",
		"  failed to fetch `https://git.example.test/crates.io-index`":                                                       "cargo-git-index: uses the newest rust",
		"npm error code ERESOLVE":                                                                                            "npm-peers: adds true to npm_config_legacy_peer_deps",
		"go: a@v1 requires go >= 1.25.0 (running go 1.22.1; GOTOOLCHAIN=local)":                                              "go-too-old: uses go 1.25",
		"BUILD FAILURE: an Error in a task's name":                                                                           "",
	} {
		seen, err := ecosystem.Search(strings.NewReader(output), allFailures())
		got := ""
		if len(seen) > 0 {
			if got, in.Detail = seen[0].Name, seen[0].Detail; seen[0].Repair != nil {
				if repair := seen[0].Repair(in); repair != nil {
					got += ": " + repair.Reason
				}
			}
		}
		if got != want || err != nil {
			t.Errorf("%s\ngot %q, %v; want %q", output, got, err, want)
		}
	}
}

func TestNoWorkOfAPinnedCommandIsSwitchedOff(t *testing.T) {
	const output = "[ERROR] Error fetching URL: https://example.test/\nmaven-site-plugin: The skin does not exist\nFailed to execute goal a:maven-gpg-plugin\n"
	seen, err := ecosystem.Search(strings.NewReader(output), allFailures())
	if err != nil || len(seen) < 3 {
		t.Fatal(seen, err)
	}
	for _, s := range seen[:3] {
		if s.Repair(ecosystem.Incident{}) == nil || s.Repair(ecosystem.Incident{Plan: ledger.Plan{Basis: ledger.BasisTask}}) != nil {
			t.Errorf("%s must be repaired unless a task pins the command", s.Name)
		}
	}
}

func TestSearchFindsALineAnywhereInALongOutput(t *testing.T) {
	const line = "a.c:1: fatal error: zlib.h: No such file or directory\n"
	for _, before := range []int{0, 256<<10 - 20, 1 << 20} {
		output := io.MultiReader(strings.NewReader(strings.Repeat("ok\n", before/3)), strings.NewReader(line), strings.NewReader(strings.Repeat("x", 600<<10)))
		seen, err := ecosystem.Search(output, ecosystem.Common())
		if err != nil || !slices.ContainsFunc(seen, func(s ecosystem.Sighting) bool { return s.Cause == "The C header zlib.h is not installed" }) {
			t.Errorf("after %d bytes: %v, %v", before, seen, err)
		}
	}
}

func BenchmarkSearch(b *testing.B) {
	output := strings.Repeat("[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.01 s -- in acme.TideTest\n", 40_000)
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		_, _ = ecosystem.Search(strings.NewReader(output), allFailures())
	}
}
