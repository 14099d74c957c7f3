package testreport

import (
	"cmp"
	"path"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// maxTrace is how much of a failure's text is searched for its place.
const maxTrace = 8 << 10

var (
	jvmFrame = lazy.Compile(`(?m)^\s*at (?:\S*/)?([\w.$]+)\.[^.(\n]+\(([\w$]+\.\w+):(\d+)\)`)
	place    = lazy.Compile(`([\w@./-]+\.[a-z]\w*):(\d+)`)
)

// explain completes a red outcome from the text under it: where the test failed, and why if the runner gave no message.
func explain(o *ledger.Outcome, trace string) {
	trace = strings.TrimSpace(trace)
	said := trace
	if frame := jvmFrame().FindStringIndex(trace); frame != nil {
		said = strings.TrimSpace(trace[:frame[0]])
	}
	// An exception's type says more than its message alone does.
	if o.Message == "" || o.Status == ledger.Errored && said != trace && strings.Contains(said, o.Message) {
		o.Message = message(cmp.Or(said, trace))
	}
	outer, _, _ := strings.Cut(o.Class, "$")
	for _, frame := range jvmFrame().FindAllStringSubmatch(trace, -1) {
		if class, _, _ := strings.Cut(frame[1], "$"); class == outer {
			o.File, o.Line = cmp.Or(o.File, path.Join(path.Dir(strings.ReplaceAll(class, ".", "/")), frame[2])), number(frame[3])
			return
		}
	}
	for _, at := range place().FindAllStringSubmatch(trace, -1) {
		if o.File != "" && path.Base(at[1]) == path.Base(o.File) {
			o.Line = number(at[2])
			return
		}
	}
}
