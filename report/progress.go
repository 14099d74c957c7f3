package report

import (
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/report/internal/view"
)

const eraseLine = "\r\x1b[2K"

// animate redraws the progress line until the function that it returns is called.
func (s *Stream) animate(w io.Writer) (stop func()) {
	quit := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		ticker := time.NewTicker(125 * time.Millisecond)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-quit:
				return
			case <-ticker.C:
				s.draw(ConsoleOf(w).Width, frame)
			}
		}
	})
	return sync.OnceFunc(func() { close(quit); drawing.Wait() })
}

func (s *Stream) draw(width, frame int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.console.Width = width
	busy := slices.DeleteFunc(slices.Clone(s.lanes), func(l *lane) bool { return l.run.Last() == nil || !l.open && l.command == nil })
	if len(busy) == 0 {
		return
	}
	// Parts that run side by side have the line in turns of two seconds.
	l := busy[frame/16%len(busy)]
	turn := l.run.Last()
	since, last := turn.Started, ""
	if l.command != nil {
		since, last = l.since, lastLine(s.dir, l.command.Live)
	}
	elapsed := time.Since(since)
	if elapsed < 300*time.Millisecond {
		return
	}
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	line := s.console.paint(cyan, string(spinner[frame%len(spinner)])) + s.line(turn, last, dim, text.Duration(elapsed))[1:]
	if width > 0 {
		line = cut(line, width-1)
	}
	s.drawn = true
	s.print(line)
	s.drawn = true
}

// lastLine returns the last line with words in it that a running command has printed.
func lastLine(dir, live string) string {
	lines := strings.FieldsFunc(view.Tail(dir, live, 2048), func(r rune) bool { return r == '\n' || r == '\r' })
	for i := len(lines) - 1; i >= 0; i-- {
		if line := text.Line(lines[i]); len(strings.Trim(strings.TrimPrefix(line, "[INFO]"), " -=")) > 0 {
			return line
		}
	}
	return ""
}
