package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	json "github.com/goccy/go-json"
)

// maxLine is the longest line that is written or read, in bytes.
const maxLine = 64 << 20

// line is an event as it is stored.
type line struct {
	Sequence  int64     `json:"sequence"`
	Timestamp time.Time `json:"timestamp"`
	Kind      Kind      `json:"kind"`
	Part      string    `json:"part,omitempty"`
	Previous  string    `json:"previous"`
	Payload   any       `json:"payload"`
}

var payloadOf = func() map[Kind]func() Payload {
	byKind := map[Kind]func() Payload{}
	for _, create := range payloads {
		byKind[create().Kind()] = create
	}
	return byKind
}()

// A parsed is all that can be told from one line without the lines before it.
type parsed struct {
	text []byte
	line
	event Event
	// broken says why the line is no event, and misfit why its payload is not of its kind.
	broken, misfit error
}

func (p *parsed) parse() {
	// A record that went through a CRLF conversion keeps its hashes.
	text := bytes.TrimSuffix(p.text, []byte("\r"))
	p.event.Hash = hashOf(text)
	// A writer puts the kind before the payload, so one pass is enough for all but odd lines.
	_, rest, _ := bytes.Cut(text, []byte(`"kind":"`))
	likely, _, _ := bytes.Cut(rest, []byte(`"`))
	if create, known := payloadOf[Kind(likely)]; known && bytes.Contains(rest, []byte(`"payload":{`)) {
		p.event.Payload = create()
		p.Payload = p.event.Payload
	}
	if p.event.Payload == nil || json.Unmarshal(text, &p.line) != nil || p.Kind != p.event.Payload.Kind() {
		p.parseApart(text)
	}
	p.event.Sequence, p.event.Timestamp, p.event.Part = p.Sequence, p.Timestamp, p.Part
}

// parseApart reads the line first, and then its payload.
func (p *parsed) parseApart(text []byte) {
	var raw json.RawMessage
	p.line = line{Payload: &raw}
	if p.broken = json.Unmarshal(text, &p.line); p.broken != nil {
		return
	}
	p.event.Payload = &Unknown{Name: p.Kind, JSON: raw}
	if create, known := payloadOf[p.Kind]; known {
		p.event.Payload = create()
		p.misfit = json.Unmarshal(raw, p.event.Payload)
	}
}

// lineReader yields whole lines, and keeps an unfinished one until the rest arrives.
type lineReader struct {
	in      *bufio.Reader
	partial []byte
}

// newLineReader sizes its buffer for about size bytes of input.
func newLineReader(r io.Reader, size int64) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(r, int(min(max(size, 4<<10), 1<<20)))}
}

// ready reports whether a whole line has arrived. Taking it leaves earlier lines valid.
func (l *lineReader) ready() bool {
	buffered, _ := l.in.Peek(l.in.Buffered())
	return bytes.IndexByte(buffered, '\n') >= 0
}

// next returns a line without its end, valid until the next call.
func (l *lineReader) next() ([]byte, error) {
	for {
		chunk, err := l.in.ReadSlice('\n')
		if err == nil && len(l.partial) == 0 {
			return chunk[:len(chunk)-1], nil
		}
		l.partial = append(l.partial, chunk...)
		switch {
		case len(l.partial) > maxLine:
			return nil, fmt.Errorf("longer than %d MiB", maxLine>>20)
		case err == nil:
			text := l.partial
			l.partial = l.partial[:0]
			return text[:len(text)-1], nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}
