package workbench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/sag/sag/internal/text"
)

// A status is a text message of the browser's: its new size, or how many more bytes it has drawn.
type status struct {
	Size
	Drawn int `json:"drawn"`
}

// mostUndrawn is how many bytes may be on their way to a browser that says what it has drawn. A browser
// takes bytes much faster than it draws them, and would show the effect of Ctrl-C only after all of them.
const mostUndrawn = 64 << 10

// A pacer holds a shell's output back while the browser is behind.
type pacer struct {
	ctx     context.Context
	screen  io.Writer
	undrawn atomic.Int64
	// progress is signalled when the browser has drawn more.
	progress chan struct{}
}

func (p *pacer) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		if room := int(mostUndrawn - p.undrawn.Load()); room > 0 {
			part := data[written : written+min(room, len(data)-written)]
			p.undrawn.Add(int64(len(part)))
			_, err = p.screen.Write(part)
			written += len(part)
			continue
		}
		select {
		case <-p.progress:
		case <-p.ctx.Done():
			err = p.ctx.Err()
		}
	}
	return written, err
}

func (p *pacer) drawn(n int) {
	p.undrawn.Add(-int64(min(n, mostUndrawn)))
	select {
	case p.progress <- struct{}{}:
	default:
	}
}

// socket joins a browser to a shell. Binary messages carry the terminal's bytes, both ways; a text
// message is a status. With "paced" in the query, output waits for the browser. The shell ends when the socket does.
func (h *Handler) socket(w http.ResponseWriter, r *http.Request) error {
	if err := h.begin(); err != nil {
		return err
	}
	defer h.work.Done()
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil //nolint:nilerr // Accept has answered the request.
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(1 << 20)
	ctx, cancel := context.WithCancel(h.life)
	defer cancel()

	screen := websocket.NetConn(ctx, conn, websocket.MessageBinary)
	pace, output := &pacer{ctx: ctx, screen: screen, progress: make(chan struct{}, 1)}, io.Writer(screen)
	if r.URL.Query().Has("paced") {
		output = pace
	}
	// The buffer lets the socket be read, and its end be seen, while the shell takes no input.
	keys, sizes := make(chan []byte, 256), make(chan Size, 1)
	go func() {
		defer cancel()
		defer close(keys)
		receive(ctx, conn, keys, sizes, pace)
	}()
	input, typed := io.Pipe()
	defer input.Close()
	go func() {
		for data := range keys {
			_, _ = typed.Write(data)
		}
		typed.Close()
	}()

	columns, _ := strconv.Atoi(r.FormValue("columns"))
	rows, _ := strconv.Atoi(r.FormValue("rows"))
	err = h.config.Control.Shell(ctx, r.PathValue("name"), Terminal{Input: input, Output: output, Size: Size{columns, rows}.sane(), Resize: sizes})
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(screen, "\r\n%s\r\n", text.Line(err.Error()))
	}
	_ = screen.Close()
	return nil
}

func receive(ctx context.Context, conn *websocket.Conn, keys chan<- []byte, sizes chan Size, pace *pacer) {
	for {
		kind, data, err := conn.Read(ctx)
		if err != nil {
			return
		}
		var told status
		if kind == websocket.MessageBinary {
			select {
			case keys <- data:
			case <-ctx.Done():
			}
		} else if json.Unmarshal(data, &told) != nil {
			continue
		} else if told.Drawn > 0 {
			pace.drawn(told.Drawn)
		} else {
			// Only the latest size matters.
			select {
			case <-sizes:
			default:
			}
			sizes <- told.sane()
		}
	}
}

func (s Size) sane() Size {
	if s.Columns < 1 || s.Rows < 1 {
		return Size{80, 24}
	}
	return Size{min(s.Columns, 1000), min(s.Rows, 1000)}
}
