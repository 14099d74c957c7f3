package golang

import (
	"slices"

	"github.com/sag/sag/ledger/tooling"
)

// Go's caches are keyed by content, and lie outside the checkout.
var reuse = tooling.Reuse{
	Resolved:   `(?:^|/)go\.(?:mod|sum|work)$`,
	Unaffected: `go mod download(?: -x)?|go install(?: -\S+)*(?: \S+@\S+)+`,
	Select:     []func([]tooling.Selected) map[string]string{selectTests},
}

// selectTests names top-level tests, for go.sh.
func selectTests(tests []tooling.Selected) map[string]string {
	return tooling.Narrow("SAG_SELECT_GO", "|", tests, func(test tooling.Selected) []string {
		name := tooling.Pattern(`(?:^|[#.:])((?:Test|Example|Fuzz)[\pL\d_]*)(?:/|$)`).Find(test.ID)
		return slices.DeleteFunc([]string{name}, func(name string) bool { return name == "" })
	})
}
