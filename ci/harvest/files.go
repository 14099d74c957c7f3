package harvest

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
)

// Files harvests from disk.
type Files struct {
	// Logs has one log for each job: of GitHub Actions, of Jenkins, or a build's bare output.
	Logs []string
	// Reports are JUnit files, or folders or zip archives of them. They belong to the only log.
	Reports []string
}

// Harvest reads the files. The request's Repo and Commit are needed where the log does not show them.
func (f Files) Harvest(req Request) (*Result, error) {
	if len(f.Reports) > 0 && len(f.Logs) > 1 {
		return nil, errors.New("reports belong to one job: give at most one log with them")
	}
	var jobs []*job
	for _, name := range f.Logs {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		log, err := readLog(req.Ecosystems, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		base := filepath.Base(name)
		jobs = append(jobs, &job{name: cmp.Or(log.job, strings.TrimSuffix(base, filepath.Ext(base)), base), log: log, refs: []string{base}})
		if req.Repo = cmp.Or(req.Repo, log.repo); strings.HasPrefix(log.commit, req.Commit) {
			req.Commit = cmp.Or(log.commit, req.Commit)
		}
	}
	if len(jobs) == 0 {
		jobs = []*job{{name: "reports"}}
	}
	for _, name := range f.Reports {
		reports, err := reportsAt(name)
		if err == nil && !slices.ContainsFunc(reports, func(r []ledger.Outcome) bool { return len(r) > 0 }) {
			err = errors.New("it holds no test")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		jobs[0].reports, jobs[0].refs = append(jobs[0].reports, reports...), append(jobs[0].refs, filepath.Base(name))
	}
	if req.Repo == "" || len(req.Commit) != 40 {
		return nil, errors.New("the files do not show the repository and its commit: give owner/name, and the full commit with --ref")
	}
	return assemble(req, jobs)
}

func reportsAt(name string) ([][]ledger.Outcome, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return readReports(os.DirFS(name))
	case filepath.Ext(name) == ".zip":
		archive, err := zip.OpenReader(name)
		if err != nil {
			return nil, err
		}
		defer archive.Close()
		return readReports(archive)
	}
	outcomes, err := readReport(os.DirFS(filepath.Dir(name)), filepath.Base(name))
	return [][]ledger.Outcome{outcomes}, err
}
