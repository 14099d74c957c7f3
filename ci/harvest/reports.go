package harvest

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
)

// The limits of what is read from one job.
const (
	maxDownload = 2 << 30
	maxTests    = 2_000_000
)

// readReports reads the JUnit reports in a folder or an archive, one list of outcomes a file. XML
// of another kind is passed over, unless its name says that it is a report.
func readReports(fsys fs.FS) ([][]ledger.Outcome, error) {
	var names []string
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		// TestNG writes its tests once more for each class.
		if err == nil && entry.Type().IsRegular() && path.Ext(name) == ".xml" && !strings.Contains("/"+name, "/junitreports/") {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(names, jvm.IsSuiteFile) {
		names = slices.DeleteFunc(names, func(name string) bool { return !jvm.IsSuiteFile(name) })
	}
	var reports [][]ledger.Outcome
	total := 0
	for _, name := range names {
		outcomes, err := readReport(fsys, name)
		if err != nil && (len(outcomes) > 0 || jvm.IsSuiteFile(name) || strings.Contains(path.Base(name), "junit")) {
			return nil, err
		}
		if total += len(outcomes); total > maxTests {
			return nil, fmt.Errorf("the reports hold more than %d tests", maxTests)
		}
		reports = append(reports, outcomes)
	}
	return reports, nil
}

func readReport(fsys fs.FS, name string) ([]ledger.Outcome, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var outcomes []ledger.Outcome
	_, err = testreport.Read(io.LimitReader(file, maxDownload), func(o ledger.Outcome) {
		if o.Message = ""; len(outcomes) <= maxTests {
			outcomes = append(outcomes, o)
		}
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return outcomes, err
}
