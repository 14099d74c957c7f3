package golang

import "github.com/sag/sag/ledger/tooling"

// Go's caches are keyed by content, and lie outside the checkout.
var reuse = tooling.Reuse{
	Resolved:   `(?:^|/)go\.(?:mod|sum|work)$`,
	Unaffected: `go mod download(?: -x)?|go install(?: -\S+)*(?: \S+@\S+)+`,
}
