package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"
	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/internal/yamlfile"
)

// maxFile is the size of the largest workflow or action that is read.
const maxFile = cifile.MaxFile

// A file is a parsed workflow, or an action whose steps are those of the job "runs".
type file struct {
	name string
	from origin
	err  error
	*actionlint.Workflow
	lines []string
	// root is the YAML itself, and mappings its mappings by position, for what the parser drops.
	root     *yaml.Node
	mappings map[actionlint.Pos]*yaml.Node
	// shift is how many lines and columns were put before the file's own.
	shift  int
	action struct {
		Inputs  map[string]struct{ Default string }
		Outputs map[string]struct{ Value string }
		Runs    struct{ Using string }
	}
}

func (r *reader) load(from origin, name string, action bool) *file {
	f, ok := r.files[from.name(name)]
	if !ok {
		f = &file{name: from.name(name), from: from}
		f.err = f.parse(name, action)
		r.files[f.name] = f
	}
	return f
}

var documentMark = regexp.MustCompile(`(?m)^(?:---|\.\.\.)[ \t]*$`)

func (f *file) parse(name string, action bool) error {
	document, err := yamlfile.Open(f.from.fsys, name, maxFile)
	if err != nil {
		return err
	}
	text := document.Text
	if action {
		if err := document.Decode(&f.action); err != nil {
			return fmt.Errorf("it is no action (%w)", err)
		}
		// The parser reads workflows only. Under "jobs", an action's "runs" is a job with steps.
		text, f.shift = "jobs:\n "+strings.ReplaceAll(documentMark.ReplaceAllString(text, ""), "\n", "\n "), 1
	}
	// The parser also objects to keys that are newer than it, so its objections count only when nothing is left.
	workflow, problems := actionlint.Parse([]byte(text))
	if workflow == nil || len(workflow.Jobs) == 0 {
		if len(problems) == 0 {
			return errors.New("it has no jobs")
		}
		return fmt.Errorf("it is no valid workflow (line %d: %s)", problems[0].Line, problems[0].Message)
	}
	f.Workflow, f.root, f.lines = workflow, document.Root, strings.Split(text, "\n")
	return nil
}

func (f *file) position(node *yaml.Node) *actionlint.Pos {
	return &actionlint.Pos{Line: node.Line + f.shift, Col: node.Column + f.shift}
}

// fields returns the mapping at a position, with its keys as they were written.
func (f *file) fields(at *actionlint.Pos) map[string]*yaml.Node {
	if f.mappings == nil {
		f.mappings = map[actionlint.Pos]*yaml.Node{}
		for queue := []*yaml.Node{f.root}; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
			if node := cmp.Or(queue[0].Alias, queue[0]); node.Kind == yaml.MappingNode {
				f.mappings[*f.position(queue[0])] = node
			}
		}
	}
	fields := map[string]*yaml.Node{}
	if node := f.mappings[*at]; node != nil {
		for pair := range slices.Chunk(node.Content, 2) {
			fields[pair[0].Value] = cmp.Or(pair[1].Alias, pair[1])
		}
	}
	return fields
}

// has reports whether the keys lead to a value.
func (f *file) has(keys ...string) bool {
	node := f.root
	for _, key := range keys {
		if _, node = spelling(f.fields(f.position(node)), key); node == nil {
			return false
		}
	}
	return true
}

// spelling finds a key without regard to case, and returns it as it was written.
func spelling(fields map[string]*yaml.Node, key string) (string, *yaml.Node) {
	if node := fields[key]; node != nil {
		return key, node
	}
	for written, node := range fields {
		if strings.EqualFold(written, key) {
			return written, node
		}
	}
	return key, nil
}

func (f *file) source(at *actionlint.Pos) string {
	return fmt.Sprintf("%s:%d", f.name, at.Line-f.shift)
}

// quoted reports whether the scalar at a position is text whatever it looks like.
func (f *file) quoted(at *actionlint.Pos) bool {
	if at.Line < 1 || at.Line > len(f.lines) {
		return false
	}
	column := 0
	for _, c := range f.lines[at.Line-1] {
		if column++; column == at.Col {
			return strings.ContainsRune(`"'|>`, c)
		}
	}
	return false
}

func (f *file) jobs() []*actionlint.Job {
	return slices.SortedFunc(maps.Values(f.Jobs), func(a, b *actionlint.Job) int { return before(a.Pos, b.Pos) })
}

func before(a, b *actionlint.Pos) int { return cmp.Or(a.Line-b.Line, a.Col-b.Col) }

// value returns the text of an optional field.
func value(s *actionlint.String) string {
	if s == nil {
		return ""
	}
	return s.Value
}
