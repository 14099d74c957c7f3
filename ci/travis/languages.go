package travis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger/tooling"
)

// axes are the keys whose values multiply.
var axes = strings.Fields("os arch python node_js go rust jdk scala rvm ruby gemfile php compiler env")

// withoutNpmCI matches the versions of Node that may come with an npm too old for "npm ci".
const withoutNpmCI tooling.Pattern = `^(?:v?\d(?:\.|$)|lts/(?:argon|boron|carbon))`

// A language is what Travis does for a value of the key of that name.
type language struct {
	names string
	// key gives the version of the toolchain, and variable tells it to the job.
	key, toolchain, variable string
	// path is put first on PATH.
	path string
	// defaults returns the commands of the phases install and script, one on each line.
	defaults func(build) (install, script string)
}

var languages = []language{
	{names: "python", key: "python", toolchain: "python", variable: "TRAVIS_PYTHON_VERSION", defaults: func(b build) (string, string) {
		if name := b.Top.First("Requirements.txt", "requirements.txt"); name != "" {
			return "pip install -r " + name, ""
		}
		return "", ""
	}},
	{names: "node_js node nodejs node.js javascript", key: "node_js", toolchain: "node", variable: "TRAVIS_NODE_VERSION", path: "./node_modules/.bin", defaults: func(b build) (string, string) {
		switch {
		case !b.Top.Has("package.json"):
			return "", "make test"
		case b.Top.Has("yarn.lock"):
			return "yarn --frozen-lockfile", "yarn test"
		case b.Top.Has("package-lock.json", "npm-shrinkwrap.json") && !withoutNpmCI.Match(b.text("node_js")):
			return "npm ci " + b.text("npm_args"), "npm test"
		}
		return "npm install " + b.text("npm_args"), "npm test"
	}},
	{names: "go golang", key: "go", toolchain: "go", variable: "TRAVIS_GO_VERSION", defaults: func(b build) (string, string) {
		if b.Top.Has("GNUmakefile", "makefile", "Makefile", "BSDmakefile") {
			return "", "make"
		}
		args := cmp.Or(b.text("gobuild_args"), "-v")
		return "go get " + args + " -t ./...", "go test " + args + " ./..."
	}},
	{names: "rust", key: "rust", toolchain: "rust", variable: "TRAVIS_RUST_VERSION", defaults: func(build) (string, string) {
		return "", "cargo build --verbose\ncargo test --verbose"
	}},
	{names: "java groovy kotlin android", key: "jdk", toolchain: "java", variable: "TRAVIS_JDK_VERSION", defaults: jvm},
	{names: "scala", key: "jdk", toolchain: "java", variable: "TRAVIS_JDK_VERSION", defaults: func(b build) (string, string) {
		if !b.Top.Has("project", "build.sbt") {
			return jvm(b)
		} else if version := b.text("scala"); version != "" {
			return "", "sbt ++" + version + " test"
		}
		return "", "sbt test"
	}},
	{names: "ruby", key: "rvm", toolchain: "ruby", variable: "TRAVIS_RUBY_VERSION", defaults: func(b build) (string, string) {
		if !b.Top.Has(cmp.Or(b.text("gemfile"), "Gemfile")) {
			return "", "rake"
		}
		return "bundle install " + cmp.Or(b.text("bundler_args"), "--jobs=3 --retry=3"), "bundle exec rake"
	}},
	{names: "php", key: "php", toolchain: "php", variable: "TRAVIS_PHP_VERSION", defaults: func(b build) (string, string) {
		if b.Top.Mentions(`"phpunit/phpunit"`, "composer.json") {
			return "", "vendor/bin/phpunit"
		}
		return "", "phpunit"
	}},
	{names: "c cpp c++", defaults: func(build) (string, string) { return "", "./configure && make && make test" }},
}

func jvm(b build) (install, script string) {
	switch tool := b.Top.First("gradlew", "build.gradle", "mvnw", "pom.xml"); tool {
	case "gradlew", "build.gradle":
		tool = map[string]string{"gradlew": "./gradlew", "build.gradle": "gradle"}[tool]
		return tool + " assemble", tool + " check"
	case "mvnw", "pom.xml":
		tool = map[string]string{"mvnw": "./mvnw", "pom.xml": "mvn"}[tool]
		return tool + " install -DskipTests=true -Dmaven.javadoc.skip=true -B -V", tool + " test -B"
	}
	return "", "ant test"
}

func (b build) language() language {
	name := strings.ToLower(cmp.Or(b.text("language"), "ruby"))
	if at := slices.IndexFunc(languages, func(l language) bool { return slices.Contains(strings.Fields(l.names), name) }); at >= 0 {
		return languages[at]
	}
	return language{}
}

// channels has the names that Travis's version managers have for what others call latest and nightly.
var channels = map[string]string{"node": "latest", "master": "nightly", "default": ""}

// toolchains adds the language's toolchain, and the variables that go with the matrix's other keys.
func (b build) toolchains(cell *pipeline.Cell, lang language) {
	version := b.text(lang.key)
	if lang.key == "rvm" {
		version = cmp.Or(version, b.text("ruby"))
	}
	if version != "" {
		cell.Env[lang.variable] = version
	}
	if name, ok := channels[version]; ok {
		version = name
	}
	if version != "" || b.text("language") != "" {
		cell.Wants = b.Want(lang.toolchain, version)
	}
	if gemfile := b.text("gemfile"); gemfile != "" {
		cell.Env["BUNDLE_GEMFILE"] = b.Workspace + "/" + gemfile
	}
	if compiler := b.text("compiler"); compiler != "" {
		cell.Env["CC"], cell.Env["CXX"] = compiler, strings.NewReplacer("gcc", "g++", "clang++", "clang++", "clang", "clang++").Replace(compiler)
	}
}
