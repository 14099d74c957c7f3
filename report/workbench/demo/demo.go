// Package demo holds real records of runs on SAG's sample projects: a success, a repair, and a
// partial result that is compared with a CI target.
//
// They are also fixtures: every later version must read them to the verdict.json that lies beside them.
package demo

import (
	"embed"
	"io/fs"
)

// Notice says what the records are.
const Notice = "Demo: recorded runs of SAG's sample projects, two with a fault put in. CI's results were made from the passing run. The commands under “Try next” need a run of your own."

//go:embed records
var files embed.FS

// Records returns a log folder, with one folder for each record.
func Records() fs.FS {
	records, _ := fs.Sub(files, "records")
	return records
}
