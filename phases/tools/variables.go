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
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
)

var variableName = lazy.Compile(`^[A-Za-z_]\w{0,127}$`)

// maxValue is far below what the kernel lets a command start with.
const maxValue = 4096

// checkVariables reports whether all of an Actor's variables are listed. One that could steer a
// runner, or that the plans set or expand, is an error; any other is the project's own, and a free-form repair.
func checkVariables(set *tooling.Set, env map[string]string, plans ...ledger.Plan) (allListed bool, err error) {
	allListed = true
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		switch values, known := set.Variables.Harmless[name]; {
		case !variableName.MatchString(name):
			return false, fmt.Errorf("%.80q is not the name of a variable", name)
		case len(value) > maxValue || strings.ContainsRune(value, 0):
			return false, fmt.Errorf("the value of %s is longer than %d bytes, or holds a NUL character", name, maxValue)
		case isListed(set, name, value):
			continue
		case known && set.IsSteering(name):
			return false, fmt.Errorf("%s can only be set to what matches %s", name, values)
		case set.IsSteering(name):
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
func harmlessVariables(set *tooling.Set, env map[string]string, source phases.Source) bool {
	for name, value := range env {
		if !isListed(set, name, value) && !connection.MatchString(name+"="+value) && (source == nil || !inTemplate(source.FS(), name, value)) {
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

func isListed(set *tooling.Set, name, value string) bool {
	return set.Variables.Harmless[name].Whole().Match(value)
}
