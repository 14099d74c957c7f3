package compose

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"github.com/sag/sag/internal/prepare"
	"github.com/sag/sag/ledger/tooling"
)

const (
	// maxExpanded bounds the text that variables put into the files of one project.
	maxExpanded = 4 << 20
	// maxValueLines is how many lines a quoted value may have.
	maxValueLines = 64
	maxEnvFile    = 128 << 10
)

var errExpanded = errors.New("its variables expand to more than 4 MiB")

// An expander puts variables into text, within a budget.
type expander struct{ spent int }

// lookup returns the mapping for one text. The library logs each variable that is not set, so one
// counts as empty unless the text tells the two apart.
func (e *expander) lookup(text string, scopes ...map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, env := range scopes {
			if value, ok := env[name]; ok {
				if e.spent += len(value); e.spent > maxExpanded {
					value = ""
				}
				return value, true
			}
		}
		e.spent += len(text) // the search below
		return "", e.spent > maxExpanded || !strings.Contains(text, "${"+name+"-") && !strings.Contains(text, "${"+name+"+") && !strings.Contains(text, "${"+name+"?")
	}
}

func (e *expander) substitute(text string, env map[string]string) (string, error) {
	if len(text) > tooling.MaxLine && strings.Count(text, "$") > 256 {
		return "", errors.New("a value has more than 256 variables")
	}
	text, err := template.SubstituteWithOptions(text, e.lookup(text, env), template.WithoutLogging)
	if e.spent > maxExpanded {
		return "", errExpanded
	}
	return text, err
}

// readEnv adds a file's variables to env. For a missing file it reads the template from which CI
// or a developer would copy it. Its values may use those of outer.
func (e *expander) readEnv(p tooling.Project, name string, outer, env map[string]string) error {
	if !p.Has(name) {
		name = prepare.Template(p, name)
	}
	text := p.Read(name)
	if len(text) > maxEnvFile {
		return fmt.Errorf("%s is larger than %d KiB", p.Path(name), maxEnvFile>>10)
	}
	// The library is given one assignment at a time, so that every expansion passes through lookup.
	var entry string
	for line := range strings.Lines(text) {
		entry += line
		found, err := dotenv.UnmarshalWithLookup(entry, e.lookup(entry, outer, env))
		switch {
		case e.spent > maxExpanded:
			return fmt.Errorf("%s: %w", p.Path(name), errExpanded)
		case err == nil:
			maps.Copy(env, found)
			entry = ""
		case strings.Count(entry, "\n") > maxValueLines:
			return fmt.Errorf("%s: %w", p.Path(name), err)
		}
	}
	if entry != "" {
		return fmt.Errorf("%s: %.60q is no assignment", p.Path(name), entry)
	}
	return nil
}
