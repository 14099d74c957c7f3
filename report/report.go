// Package report shows a run to people: as a live [Stream] of turns and a [Card] in a terminal, and
// as a [Markdown] report. Every sentence comes from a field of the record, and whatever came from a
// repository or a model is escaped.
package report

import (
	"io"
	"os"
	"path/filepath"

	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/trajectory"
)

// Markdown writes the report of the record in dir.
func Markdown(w io.Writer, dir string) error {
	run, err := view.Load(dir, trajectory.Summary)
	if err != nil {
		return err
	}
	_, err = w.Write(run.Markdown(run.Card()))
	return err
}

// Write writes the report of the record in dir into that folder, as setup-report-<timestamp>.md.
// It returns that name, for the ledger's ReportWritten, and the report.
func Write(dir string) (name string, content []byte, err error) {
	run, err := view.Load(dir, trajectory.Summary)
	if err != nil {
		return "", nil, err
	}
	name = "setup-report-" + run.Trajectory.Ended.UTC().Format("20060102-150405") + ".md"
	run.Evidence.Report = name
	content = run.Markdown(run.Card())
	return name, content, os.WriteFile(filepath.Join(dir, name), content, 0o600)
}
