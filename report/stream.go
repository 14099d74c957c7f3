package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/trajectory"
)

// A Stream shows a run as it happens: one line a turn, under its phase. On a terminal, a further
// line shows the progress of the turn that is open. Its methods may be called from several goroutines.
type Stream struct {
	dir  string
	stop func()

	mu      sync.Mutex
	console Console
	// lanes has one lane for each part, in the order of their first events.
	lanes        []*lane
	call, result int
	// drawn is set while the progress line is on the terminal.
	drawn bool
}

// A lane is where one part of the run stands, or the run as a whole.
type lane struct {
	part string
	run  trajectory.Trajectory
	// held has the lines that came during the open turn, which belong under its line.
	held  strings.Builder
	open  bool
	actor string
	// command is the one that has been running since that time.
	command *ledger.CommandStarted
	since   time.Time
	// failed says of each step that has run in this pass whether it failed the last time.
	failed map[string]bool
}

// label returns words with the name of the lane's part before them.
func (l *lane) label(words string) string { return view.InPart(l.part, words) }

func (s *Stream) laneOf(part string) *lane {
	i := slices.IndexFunc(s.lanes, func(l *lane) bool { return l.part == part })
	if i < 0 {
		i, s.lanes = len(s.lanes), append(s.lanes, &lane{part: part, failed: map[string]bool{}, run: trajectory.Trajectory{Detail: trajectory.Totals}})
	}
	return s.lanes[i]
}

// NewStream returns a Stream that writes to w. It reads the output of running commands in
// recordDir. Close it before anything else is written to w.
func NewStream(w io.Writer, recordDir string) *Stream {
	s := &Stream{dir: recordDir, console: ConsoleOf(w), call: 20, result: 25, stop: func() {}}
	if s.console.Live {
		s.stop = s.animate(w)
	}
	return s
}

// Add shows the next event.
func (s *Stream) Add(e ledger.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.laneOf(e.Part)
	switch e.Payload.(type) {
	case *ledger.ToolCall, *ledger.RunEnded, *ledger.RunResumed:
		s.endTurn(l)
	}
	l.run.Add(e)
	switch p := e.Payload.(type) {
	case *ledger.PlanDrafted:
		if parts := ledger.Parts(p.Plans); len(parts) > 1 {
			var names []string
			for _, plans := range parts {
				names = append(names, plans[0].Part)
			}
			s.say(l, "▸ ", bold, text.Plural(len(parts), "part")+": "+strings.Join(names, ", "))
		}
	case *ledger.ToolCall:
		if l.actor != "" && l.actor != p.Actor {
			s.say(l, "  · ", dim, p.Actor+" takes over")
		}
		l.open, l.actor = true, p.Actor
	case *ledger.ToolResult:
		s.endTurn(l)
	case *ledger.CommandStarted:
		l.command, l.since = p, e.Timestamp
	case *ledger.Receipt:
		if l.command = nil; p.Step != "" {
			l.failed[p.Step] = !p.Passed() || len(p.Red) > 0
		}
	case *ledger.PhaseEntered:
		// The phases of parts that run side by side would only be noise.
		if l.part == "" {
			s.say(l, "▸ ", bold, string(p.Phase))
		}
	case *ledger.GateGraded:
		s.gate(l, p)
	case *ledger.Repaired:
		s.say(l, "  ↻ ", yellow, p.Repair.Reason)
	case *ledger.PlanAmended:
		s.say(l, "  ↻ ", yellow, "plan amended: "+p.What)
	case *ledger.Note:
		if p.Author == ledger.AuthorFirewall {
			s.say(l, "  ! ", yellow, p.Text)
		}
	case *ledger.PassStarted:
		clear(l.failed)
		s.say(l, "↻ ", yellow, "new pass: "+p.Reason)
	case *ledger.RunResumed:
		s.say(l, "↻ ", yellow, "resumed")
	case *ledger.ReportWritten:
		s.say(l, "✓ ", green, "report written")
	}
}

// Write shows other text, such as a log's warning, without garbling the progress line.
func (s *Stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.print(text.Terminal(string(p)))
	return len(p), nil
}

// Close shows a turn that never ended, and takes the progress line away.
func (s *Stream) Close() {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		s.endTurn(l)
	}
	s.print("")
}

func (s *Stream) gate(l *lane, g *ledger.GateGraded) {
	switch {
	case g.Grade != ledger.GradeAdvanced:
		s.say(l, "✗ ", red, string(g.Phase)+" "+string(g.Grade))
		for _, missing := range g.Missing {
			s.say(l, "  ", dim, missing)
		}
	case l.part != "":
	case g.Phase == ledger.PhaseTest && slices.Contains(slices.Collect(maps.Values(l.failed)), true):
		s.say(l, "✗ ", red, "test failed")
	case g.Phase == ledger.PhaseBuild && len(l.run.Spans) > 0 && l.run.Spans[len(l.run.Spans)-1].Turns == 0:
		s.say(l, "  ", dim, "no step of its own")
	default:
		s.say(l, "✓ ", green, string(g.Phase)+" done")
	}
}

func (s *Stream) say(l *lane, prefix string, st style, words string) {
	s.console.hang(&l.held, s.console.paint(st, prefix), st, text.Clip(text.Line(l.label(words)), 400))
	if !l.open {
		s.endTurn(l)
	}
}

// endTurn prints a lane's open turn, if there is one, and the lines that waited for it.
func (s *Stream) endTurn(l *lane) {
	line := ""
	if l.open {
		turn := l.run.Last()
		line = s.line(turn, view.Outcome(turn), resultStyle(turn), view.Took(turn)) + "\n"
	}
	s.print(line + l.held.String())
	l.held.Reset()
	l.open = false
}

// print ignores errors: a closed pipe must not stop a run whose record is elsewhere.
func (s *Stream) print(lines string) {
	if s.drawn {
		lines, s.drawn = eraseLine+lines, false
	}
	if lines != "" {
		_, _ = io.WriteString(s.console, lines)
	}
}

// line lays a turn out. On a terminal the columns share its width. In a pipe, where nothing need
// be cut, they widen when they must.
func (s *Stream) line(turn *trajectory.Turn, result string, st style, took string) string {
	c := s.console
	call, result := text.Clip(text.Line(view.InPart(turn.Part, turn.Call)), 72), text.Clip(text.Line(result), 200)
	head := c.column(dim, fmt.Sprintf("#%d", turn.Number), 4) + " "
	gap := "   "
	if c.Width == 0 || c.Width >= 64 {
		head += c.column(cyan, cut(text.Line(turn.Tool), 9), 10)
	} else {
		gap = " "
	}
	if c.Width > 0 {
		room := min(c.Width, 124) - 3 - ansi.StringWidth(head) - 2*len(gap) - len("10m 00s")
		s.call, s.result = room*45/100, room-room*45/100
		// A short call lends its room to a long result, and the other way round.
		callRoom := max(s.call, room-ansi.StringWidth(result))
		call = cut(call, callRoom)
		s.call = max(min(s.call, room-ansi.StringWidth(result)), ansi.StringWidth(call))
		s.result = room - s.call
		result = cut(result, s.result)
	} else {
		s.call, s.result = max(s.call, min(ansi.StringWidth(call), 40)), max(s.result, min(ansi.StringWidth(result), 48))
	}
	return strings.TrimRight("  "+head+c.column(plain, call, s.call)+gap+c.column(st, result, s.result)+gap+c.paint(dim, took), " ")
}

func resultStyle(turn *trajectory.Turn) style {
	if !turn.OK {
		return red
	}
	return plain
}
