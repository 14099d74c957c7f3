package tools

import (
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/templates"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
)

const (
	jvmOptions = `(-X(mx|ms|ss)\d+[kmgKMG]?|-XX:Max\w+Size=\d+[kmgKMG]?|--add-(opens|exports)=[\w./]+=[\w.,-]+|-D(file\.encoding|user\.(language|country|timezone))=[\w/-]+| )*`
	date       = `[\dTZ:+-]+`
)

// listed maps each variable that is a typed repair to the values that it may have. None of them can
// choose tests or change how they are reported.
var listed = map[string]string{
	"TZ": `[\w/+-]+`, "LANG": `[\w.@-]+`, "LC_ALL": `[\w.@-]+`,
	"MAVEN_OPTS": jvmOptions, "GRADLE_OPTS": jvmOptions, "JAVA_TOOL_OPTIONS": jvmOptions,
	"NODE_OPTIONS":     `(--max-old-space-size=\d+|--openssl-legacy-provider| )*`,
	"CFLAGS":           `(-W[\w=-]+|-I/usr/include/[\w/+-]+|-std=\w+|-fcommon|-O\d| )*`,
	"CXXFLAGS":         `(-W[\w=-]+|-I/usr/include/[\w/+-]+|-std=[\w+]+|-fpermissive|-O\d| )*`,
	"CGO_ENABLED":      `[01]`,
	"UV_EXCLUDE_NEWER": date, "PIP_UPLOADED_PRIOR_TO": date, "npm_config_before": date,
	"npm_config_legacy_peer_deps":    `true|false`,
	"SETUPTOOLS_SCM_PRETEND_VERSION": `[\w.+-]+`,
}

// steering matches the variables through which a runner, an installer, a compiler or the shell takes options or code.
var steering = lazy.Compile(`(?i)^(_?JAVA|JDK_|MAVEN|MVNW|M2_|GRADLE|ORG_GRADLE|CLASSPATH$|PYTEST|PYTHON|TOX|NOX|HATCH|COVERAGE|VIRTUAL_ENV|` +
	`PIP_|PIPX_|PIPENV_|UV_|POETRY_|PDM_|CONDA|MAMBA|SETUPTOOLS_|COREPACK_|BUN_|GIT_|PERL5|CC$|CXX$|CGO_|(C|CXX|CPP|LD)FLAGS$|CPATH$|LIBRARY_PATH$|\w*_PROXY$|` +
	`NODE_|NPM_|PNPM|YARN|JEST|MOCHA|VITEST|GO[A-Z0-9]*$|CARGO|RUST|MAKE|GNUMAKE|MFLAGS$|LD_|BASH|SHELL|ENV$|IFS$|PS4$|PATH$|HOME$|XDG_|SAG_|GITHUB_(ENV|PATH|OUTPUT)$)`)

var variableName = lazy.Compile(`^[A-Za-z_]\w{0,127}$`)

// maxValue is far below what the kernel lets a command start with.
const maxValue = 4096

// checkVariables reports whether all of an Actor's variables are listed. One that could steer a
// runner, or that the plans set or expand, is an error; any other is the project's own, and a free-form repair.
func checkVariables(env map[string]string, plans ...ledger.Plan) (allListed bool, err error) {
	allListed = true
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		switch values, known := listed[name]; {
		case !variableName.MatchString(name):
			return false, fmt.Errorf("%.80q is not the name of a variable", name)
		case len(value) > maxValue || strings.ContainsRune(value, 0):
			return false, fmt.Errorf("the value of %s is longer than %d bytes, or holds a NUL character", name, maxValue)
		case isListed(name, value):
			continue
		case known && steering.MatchString(name):
			return false, fmt.Errorf("%s can only be set to what matches %s", name, values)
		case steering.MatchString(name):
			return false, fmt.Errorf("%s could change which tests run or how they are judged, so it cannot be set", name)
		}
		expands := regexp.MustCompile(`\$\{?` + name + `\b`)
		for _, plan := range plans {
			for _, step := range plan.Steps {
				if expands.MatchString(step.Command) || step.Env[name] != "" || plan.Env[name] != "" {
					return false, fmt.Errorf("%s is a part of step %s, so setting it would rewrite that step", name, step.ID)
				}
			}
		}
		allListed = false
	}
	return allListed, nil
}

// connection matches an assignment that only says how to reach a database or a broker.
var connection = lazy.Compile(`^(\w+_(URL|URI|DSN)=(postgres(ql)?|mysql|mariadb|sqlite3?|rediss?|mongodb|amqp)(\+\w+)?://[\w.:@/%-]*|` +
	`((TEST_)?(DB|DATABASE|POSTGRES|MYSQL|REDIS|MONGO)_|PG)(HOST|PORT|USER|USERNAME|PASSWORD|NAME|DB|DATABASE)=[\w.-]*)$`)

// harmlessVariables reports whether each variable is listed, leads to a service, or has the value that
// the repository's own template for .env gives it.
func harmlessVariables(env map[string]string, source phases.Source) bool {
	for name, value := range env {
		if !isListed(name, value) && !connection.MatchString(name+"="+value) && (source == nil || !inTemplate(source.FS(), name, value)) {
			return false
		}
	}
	return true
}

func inTemplate(files fs.FS, name, value string) bool {
	entries, _ := fs.ReadDir(files, ".")
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !templates.IsFor(entry.Name(), ".env") {
			return false
		}
		offered, _ := godotenv.Unmarshal(ecosystem.Project{FS: files, Dir: "."}.Read(entry.Name()))
		own, ok := offered[name]
		return ok && own == value
	})
}

func isListed(name, value string) bool {
	values, known := listed[name]
	return known && regexp.MustCompile(`^(`+values+`)$`).MatchString(value)
}
