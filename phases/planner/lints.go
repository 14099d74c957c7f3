package planner

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// Lints returns the distinct commands of the repository's CI that check style, types or
// dependencies, which plans leave out. Only those that stand on their own are listed: none that
// reads a variable, is part of a pipeline or uploads. Each has its Command, Cwd and Source.
func Lints(fsys fs.FS, repo ledger.Repository, ecosystems []ecosystem.Ecosystem, readers ...pipeline.Reader) (found []ledger.Step) {
	r := newRepository(fsys, repo, ecosystems, readers...)
	for _, cell := range r.cells() {
		for _, step := range cell.Steps {
			if step.Run == "" || step.Skipped != "" || len(step.Unknown) > 0 || !fs.ValidPath(step.Cwd) {
				continue
			}
			for _, c := range r.edit(step).Removed {
				known := slices.ContainsFunc(found, func(s ledger.Step) bool { return s.Command == c.Text && s.Cwd == c.Dir })
				if c.Purpose == tooling.Lints && !c.Uploads && !c.Piped() && !strings.Contains(c.Text, "$") && !known {
					found = append(found, ledger.Step{Command: c.Text, Cwd: c.Dir, Source: step.Source, Testless: true})
				}
			}
		}
	}
	return found
}
