package main

import (
	"fmt"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger/tooling"
)

const checklistFile = ".checklist"

// checklist reads a CI format whose lines are "use TOOLCHAIN VERSION", "run COMMAND" and "upload FILE".
type checklist struct{}

func (checklist) System() pipeline.System {
	return pipeline.System{Name: "Checklist", Noun: "checklist", Paths: []string{checklistFile}}
}

func (checklist) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	var cell pipeline.Cell
	for i, line := range strings.Split(tooling.Project{FS: checkout.FS, Dir: "."}.Read(checklistFile), "\n") {
		source := fmt.Sprint(checklistFile, ":", i+1)
		switch verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb {
		case "":
		case "use":
			name, version, _ := strings.Cut(rest, " ")
			cell.Wants = append(cell.Wants, pipeline.Want{Name: name, Spec: version})
		case "run":
			cell.Steps = append(cell.Steps, pipeline.Step{Run: rest, Source: source})
		case "upload":
			cell.Steps = append(cell.Steps, pipeline.Step{Name: line, Uses: verb, Purpose: pipeline.Publishes, Source: source})
		default:
			return nil, []string{fmt.Sprintf("%s was not used: %q is no instruction.", source, verb)}
		}
	}
	return []pipeline.Job{{File: checklistFile, Name: "test", Cells: []pipeline.Cell{cell}}}, nil
}
