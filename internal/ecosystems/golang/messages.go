package golang

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

const maxMessage = 500

var (
	logged    = lazy.Compile(`^\s+(\S+\.go):(\d+): ?(.*\n?)`)
	testFrame = lazy.Compile(`^\t(\S+_test\.go):(\d+)`)
)

// A hearing gathers what a test says. Its Message is the last thing that it logged, or its panic.
type hearing struct {
	ledger.Outcome
	// earlier has the few things that it logged before. The output does not show which of them is the failure.
	earlier []string
}

// hear reads a line of output. A file is named under the package's import path.
func (h *hearing) hear(text string) {
	if strings.HasPrefix(h.Message, "panic: ") {
		if m := testFrame().FindStringSubmatch(text); m != nil && h.File == "" {
			h.File = h.Class + "/" + path.Base(m[1])
			h.Line, _ = strconv.Atoi(m[2])
		}
		return
	}
	if m := logged().FindStringSubmatch(text); m != nil {
		if h.File != "" {
			h.earlier = append(h.earlier[max(len(h.earlier)-3, 0):], h.placed())
		}
		h.File, h.Message, text = h.Class+"/"+m[1], "", m[3]
		h.Line, _ = strconv.Atoi(m[2])
	}
	h.Message += strings.TrimLeft(text[:min(len(text), maxMessage-len(h.Message))], " ")
}

func (h *hearing) placed() string {
	return fmt.Sprintf("%s:%d: %s", path.Base(h.File), h.Line, strings.ReplaceAll(tidy(h.Message), "\n", "\n  "))
}

// ended returns the outcome. That of a red test has as much of what was logged last as fits.
func (h *hearing) ended(status ledger.Status) ledger.Outcome {
	o := h.Outcome
	o.Status, o.Message = status, tidy(o.Message)
	for i := 0; i < len(h.earlier) && status.Red(); i++ {
		if all := strings.Join(h.earlier[i:], "\n") + "\n" + h.placed(); len(all) <= maxMessage {
			o.Message = all
			break
		}
	}
	return o
}

func tidy(message string) string { return strings.ToValidUTF8(strings.TrimSpace(message), "") }
