package demo_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sag/sag/report/workbench/demo"
	"github.com/sag/sag/resultcard"
)

func ExampleRecords() {
	ledgers, _ := fs.Glob(demo.Records(), "*/control_events.jsonl")
	fmt.Println(len(ledgers), "records")
	// Output: 3 records
}

func TestRecordsAreIntactAndReadAsTheyDid(t *testing.T) {
	records, _ := fs.ReadDir(demo.Records(), ".")
	for _, record := range records {
		dir := filepath.Join("records", record.Name())
		if _, err := resultcard.Verify(dir, nil); err != nil {
			t.Fatal(err)
		}
		card, _ := resultcard.Load(dir)
		content, err := os.ReadFile(filepath.Join(dir, resultcard.VerdictFileName))
		var want resultcard.VerdictFile
		if err != nil || json.Unmarshal(content, &want) != nil {
			t.Fatalf("%s has no readable verdict: %v", dir, err)
		}
		// The reason is a sentence, which may be worded anew.
		if diff := cmp.Diff(want, card.VerdictFile(), cmpopts.IgnoreUnexported(want), cmpopts.IgnoreFields(want, "Dimensions.OfficialCI.Reason")); diff != "" {
			t.Errorf("%s (-recorded +now):\n%s", dir, diff)
		}
	}
}
