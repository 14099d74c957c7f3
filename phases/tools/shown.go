package tools

import (
	"io/fs"
	"regexp"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// byActor is the Source of a step that is nothing but an Actor's word.
const byActor = "an Actor"

// fruitlessGuess reports whether a test step was SAG's own choice, or has replaced one, and has run without any test running.
func fruitlessGuess(e *ci.Evidence, step ledger.Step) bool {
	tried := false
	for _, r := range e.Receipts() {
		if r.Step != step.ID {
			continue
		}
		if tried = tried || r.Finished(); r.Tests.Executed(r.Red) {
			return false
		}
	}
	return tried && step.Role == ledger.RoleTest && e.Plan.Basis == ledger.BasisManifests
}

// maxShowing is how many files are searched for a command.
const maxShowing = 200

// whereShown returns the place at which the repository's own instructions or scripts give a whole command, as "file:line", or "".
func whereShown(files fs.FS, dir, command string) string {
	words := strings.Fields(command)
	for i := range words {
		words[i] = regexp.QuoteMeta(words[i])
	}
	// It stands alone on its line, after a prompt or a key, or between quotes.
	pattern := "(?m)(?:^|[$>:=`\"'@-])[ \t]*(" + strings.Join(words, `[ \t]+`) + ")[ \t]*(?:$|[`\"'#])"
	return whereNamed(files, dir, pattern)
}

// ownProgram reports whether a command is the bare call of a program in the checkout that the repository's own files name.
// Should an Actor have written that program, the change rules out success.
func ownProgram(files fs.FS, dir, command string) bool {
	return files != nil && tooling.Pattern(`^\./[\w./-]+$`).Match(command) && whereNamed(files, dir, `(?m)(?:^|[^\w./])(`+regexp.QuoteMeta(command)+`)(?:$|[^\w/-])`) != ""
}

func whereNamed(files fs.FS, dir, pattern string) string {
	project := tooling.Project{FS: files, Dir: dir}
	names := project.Glob("*", ".*", ".*/*", "doc*/*")
	_, source := project.Find(pattern, names[:min(len(names), maxShowing)]...)
	return source
}
