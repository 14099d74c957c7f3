package resultcard_test

import (
	"fmt"
	"log"
	"path/filepath"

	"github.com/sag/sag/resultcard"
)

func ExampleLoad() {
	records, _ := filepath.Glob("../report/workbench/demo/records/session_*")
	for _, dir := range records {
		card, err := resultcard.Load(dir)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s; %s\n", card.Verdict, resultcard.TestWords(card.Tests, card.TestsLowerBound), card.Row(resultcard.KeyOfficialCI).Headline)
	}
	// Output:
	// success: 3 passed; not compared · no CI results were given
	// success: 3 passed; not compared · no CI results were given
	// partial: 1 passed, 1 failed; not met · ran CI's only module and 2 of CI's 3 tests, matched by name (CI's job: build)
}
