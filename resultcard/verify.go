package resultcard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/note"

	"github.com/sag/sag/ledger"
)

// Verify is ledger.Verify, followed by CheckVerdictFile.
func Verify(dir string, key note.Verifier) (ledger.Verification, error) {
	v, err := ledger.Verify(dir, key)
	if err != nil {
		return v, err
	}
	return v, CheckVerdictFile(dir)
}

// CheckVerdictFile holds verdict.json, which the hash chain does not cover, to the record: it must
// name the record's seal and verdict. A record need not have that file.
func CheckVerdictFile(dir string) error {
	content, err := os.ReadFile(filepath.Join(dir, VerdictFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored VerdictFile
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", VerdictFileName, err)
	}
	card, err := Load(dir)
	switch {
	case err != nil:
	case stored.Seal != card.Seal:
		err = fmt.Errorf("%s names the seal %.64s, which is not that of this record", VerdictFileName, stored.Seal)
	case stored.Verdict != card.Verdict || TestWords(stored.Tests, false) != TestWords(card.Tests, false):
		err = fmt.Errorf("%s says %.20s (%s), but the record shows %s (%s)", VerdictFileName,
			stored.Verdict, TestWords(stored.Tests, false), card.Verdict, TestWords(card.Tests, false))
	}
	return err
}
