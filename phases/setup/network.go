package setup

import (
	"sync/atomic"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

// refusals puts what the firewall refuses in the record of a run, while that is open.
type refusals struct{ run atomic.Pointer[phases.Run] }

func (r *refusals) record(_ sandbox.Info, message string) {
	if run := r.run.Load(); run != nil {
		_ = run.Record(&ledger.Note{Author: ledger.AuthorFirewall, Text: message}) // A failure stops the run.
	}
}

// remoteHost returns the host of the sources' git remote, if they know one.
func remoteHost(source phases.Source) string {
	if borrowed, ok := source.(lent); ok {
		source = borrowed.Source
	}
	if remote, ok := source.(interface{ RemoteHost() string }); ok {
		return remote.RemoteHost()
	}
	return ""
}
