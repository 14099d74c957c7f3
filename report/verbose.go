package report

import (
	"encoding/json"
	"fmt"

	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
)

// Debug shows an event whole, with its time, and after a receipt all that the command printed. Then it does what Add does.
func (s *Stream) Debug(e ledger.Event) {
	payload, _ := json.Marshal(e.Payload) // It has just been written to the ledger.
	fmt.Fprintf(s, "%s %d %s %s\n", e.Timestamp.Format("15:04:05.000"), e.Sequence, view.InPart(e.Part, string(e.Payload.Kind())), payload)
	if receipt, ok := e.Payload.(*ledger.Receipt); ok && !receipt.Output.IsZero() {
		output, err := ledger.Blobs(s.dir).Open(receipt.Output)
		if err == nil {
			defer output.Close()
			var batch []byte
			err = lines.Each(output, func(line []byte) bool {
				if batch = append(append(append(batch, "  | "...), line...), '\n'); len(batch) > 64<<10 {
					_, _ = s.Write(batch)
					batch = batch[:0]
				}
				return true
			})
			_, _ = s.Write(batch)
		}
		if err != nil {
			fmt.Fprintln(s, "  the output cannot be read:", text.Line(err.Error()))
		}
	}
	s.Add(e)
}
