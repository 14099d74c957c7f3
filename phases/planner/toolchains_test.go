package planner_test

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/planner"
)

func TestAPlanFollowsFromItsCommitAlone(t *testing.T) {
	for job, want := range map[string]string{
		// On the commit's day neither later version was out, so none is better than the first.
		"strategy: {matrix: {v: ['1.19', '1.22']}}\n    steps: [{uses: actions/setup-go@v5, with: {go-version: '${{ matrix.v }}'}}, {run: go test}]":         "[go 1.19] go test",
		"strategy: {matrix: {v: ['1.66', '1.70']}}\n    steps: [{uses: dtolnay/rust-toolchain@v1, with: {toolchain: '${{ matrix.v }}'}}, {run: cargo test}]": "[rust 1.66] cargo test",
		"steps: [{run: mvnd -B verify}]": "[java 17 maven] mvn -B verify",
	} {
		files := fstest.MapFS{".github/workflows/ci.yml": {Data: []byte("on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    " + job + "\n")}}
		plans, err := planner.Plan(files, ledger.Repository{Name: "tide", CommitTime: time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(plans[0].Toolchains, " ", plans[0].Steps[0].Command); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
