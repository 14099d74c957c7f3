package ci

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Target is what a repository's official CI showed on one commit.
type Target struct {
	SchemaVersion int    `json:"schema_version,omitempty" jsonschema:"enum=2"`
	Repo          string `json:"repo" jsonschema:"pattern=^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$" jsonschema_description:"owner/name"`
	SHA           string `json:"sha" jsonschema:"pattern=^[0-9a-f]+$,minLength=7,maxLength=64" jsonschema_description:"a commit in lower-case hex digits"`
	HarvestedAt   string `json:"harvested_at" jsonschema:"pattern=^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}" jsonschema_description:"a time such as 2026-01-31T12:00:00Z"`
	// MatchedCell is the ID of the cell that a run is compared with.
	MatchedCell string   `json:"matched_cell,omitempty"`
	Cells       []Cell   `json:"cells" jsonschema:"minItems=1"`
	Notes       []string `json:"notes,omitempty"`
}

// A Cell is one job of the official CI. A test is named "class#name"; a repeat of a name that
// is no retry ends in " [duplicate-name 2]". Any of the lists of tests may be left out.
type Cell struct {
	ID    string `json:"cell_id" jsonschema:"minLength=1"`
	Build string `json:"build" jsonschema:"enum=ok,enum=failed,enum=unknown"`
	// Grade is "A" where test results are known, and "B" where only the conclusion is.
	Grade string `json:"grade" jsonschema:"enum=A,enum=B"`
	// Executed includes the skipped tests.
	Executed int `json:"executed_count" jsonschema:"minimum=0"`
	Red      int `json:"red_count" jsonschema:"minimum=0"`
	Flaky    int `json:"flaky_count,omitempty" jsonschema:"minimum=0"`
	Skipped  int `json:"skipped,omitempty" jsonschema:"minimum=0"`
	// LowerBound is set when CI ran more tests than are counted here.
	LowerBound  bool     `json:"lower_bound,omitempty"`
	ExecutedIDs []string `json:"executed_ids,omitempty"`
	RedIDs      []string `json:"red_ids,omitempty"`
	FlakyIDs    []string `json:"flaky_ids,omitempty"`
	// Modules are Maven reactor names or paths; see ModuleKey.
	Modules      []string `json:"modules,omitempty"`
	ModulesBasis string   `json:"modules_basis,omitempty" jsonschema:"enum=log,enum=declared,enum=test_bearing"`
	Command      string   `json:"command,omitempty"`
	EvidenceRefs []string `json:"evidence_refs,omitempty"`
	// Laundered is set when the workflow swallowed failures, so that its conclusion says nothing.
	Laundered bool `json:"laundered_conclusion,omitempty"`
}

// ParseTarget reads the content of a target.json. Its errors name the file as name.
func ParseTarget(name string, data []byte) (*Target, error) {
	return parse[Target](name, data, maxTarget)
}

// Matched returns the cell that runs are compared with, or nil.
func (t *Target) Matched() *Cell {
	for i := range t.Cells {
		if t.Cells[i].ID == t.MatchedCell {
			return &t.Cells[i]
		}
	}
	return nil
}

// LowerBoundNote returns the note that goes with [Cell.LowerBound]. In a file, either implies the field.
func LowerBoundNote(cell string) string {
	return cell + ": the test counts are a lower bound."
}

func (t *Target) normalise() error {
	t.SchemaVersion = 2
	seen := map[string]bool{}
	for i := range t.Cells {
		cell := &t.Cells[i]
		if seen[cell.ID] {
			return fmt.Errorf("cells[%d].cell_id: an earlier cell is also called %q", i, cell.ID)
		}
		seen[cell.ID] = true
		cell.LowerBound = cell.LowerBound || slices.Contains(t.Notes, LowerBoundNote(cell.ID))
		if err := cell.normalise(); err != nil {
			return fmt.Errorf("cells[%d].%w", i, err)
		}
	}
	switch cell := t.Matched(); {
	case cell == nil && t.MatchedCell != "":
		return fmt.Errorf("matched_cell: no cell is called %q", t.MatchedCell)
	case cell != nil && cell.Laundered && cell.Grade == "B":
		return fmt.Errorf("matched_cell: %q has only a conclusion, and its workflow swallowed failures", cell.ID)
	}
	return nil
}

func (c *Cell) normalise() error {
	if c.Flaky == 0 {
		c.Flaky = len(c.FlakyIDs)
	}
	for i, module := range c.Modules {
		c.Modules[i] = ModuleKey(module)
	}
	lists := []struct {
		name  string
		items []string
		count int
	}{
		{"executed_ids", c.ExecutedIDs, c.Executed}, {"red_ids", c.RedIDs, c.Red},
		{"flaky_ids", c.FlakyIDs, c.Flaky}, {"modules", c.Modules, len(c.Modules)},
	}
	var executed map[string]bool
	for _, list := range lists {
		if len(list.items) > 0 && len(list.items) != list.count {
			return fmt.Errorf("%s: it lists %d tests, and their count says %d", list.name, len(list.items), list.count)
		}
		seen := make(map[string]bool, len(list.items))
		for i, item := range list.items {
			switch {
			case strings.TrimSpace(item) == "":
				return fmt.Errorf("%s[%d]: it is blank", list.name, i)
			case seen[item]:
				return fmt.Errorf("%s[%d]: %.200q is listed twice", list.name, i, item)
			case len(executed) > 0 && list.name != "modules" && !executed[item]:
				return fmt.Errorf("%s[%d]: %.200q is not among executed_ids", list.name, i, item)
			}
			seen[item] = true
		}
		if executed == nil {
			executed = seen
		}
	}
	switch {
	case c.Red > c.Executed-c.Skipped:
		return fmt.Errorf("executed_count: %d is less than the %d red and %d skipped tests that it includes", c.Executed, c.Red, c.Skipped)
	case (len(c.Modules) > 0) != (c.ModulesBasis != ""):
		return errors.New("modules_basis: give both modules and modules_basis, or neither")
	}
	return nil
}

// ModuleKey returns the name by which a module is compared. A Maven reactor name with a space
// stays as it is; the Gradle project ":a:b" is "a/b", and the root is ".".
func ModuleKey(name string) string {
	words := strings.Fields(name)
	if len(words) != 1 {
		return strings.Join(words, " ")
	}
	key := strings.Trim(strings.TrimPrefix(strings.ReplaceAll(words[0], ":", "/"), "./"), "/")
	if key == "" || words[0] == ":root" {
		return "."
	}
	return key
}
