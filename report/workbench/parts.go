package workbench

import (
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/trajectory"
)

// A segment is a phase's share of the timeline, in percent.
type segment struct {
	trajectory.Span
	X, Width float64
}

// A timeline is the phases of one part, or of a run that has only one.
type timeline struct {
	Part     string
	Segments []segment
}

// Timelines has a timeline for each part that has begun. They share one scale, since parts run side by side.
func (p runPage) Timelines() []timeline {
	var list []timeline
	elapsed := p.Elapsed()
	percent := 100 / max(elapsed, 1e-9)
	for _, part := range p.Evidence.EachPart() {
		spans := slices.DeleteFunc(slices.Clone(p.Trajectory.Spans), func(span trajectory.Span) bool { return span.Part != part.Part })
		if len(spans) == 0 {
			continue
		}
		if part.End == nil {
			spans[len(spans)-1].Seconds += elapsed - p.Trajectory.Seconds
		}
		line, x := timeline{Part: part.Part}, 0.0
		for _, span := range spans {
			line.Segments = append(line.Segments, segment{span, x, span.Seconds * percent})
			x += span.Seconds * percent
		}
		// The clock also ran while the run was cut off, which the wall time leaves out.
		start := max(min(line.Segments[0].Started.Sub(p.Trajectory.Started).Seconds()*percent, 100-x), 0)
		for i := range line.Segments {
			line.Segments[i].X += start
		}
		list = append(list, line)
	}
	return list
}

// A command is one that is running, or was when the run was killed.
type command struct {
	*ledger.CommandStarted
	Part string
	dir  string
}

// Commands returns the command that each part is running.
func (p runPage) Commands() []command {
	var list []command
	for _, part := range p.Evidence.EachPart() {
		if part.Pass.Running != nil {
			list = append(list, command{part.Pass.Running, part.Part, p.dir})
		}
	}
	return list
}

// Watched returns the running command of the part that the query names, or else the first. It is nil if none runs.
func (p runPage) Watched() *command {
	all := p.Commands()
	if len(all) == 0 {
		return nil
	}
	return &all[max(slices.IndexFunc(all, func(c command) bool { return c.Part == p.Query.Get("part") }), 0)]
}

// Tail returns the last lines of the command's output.
func (c command) Tail() string {
	lines := strings.Split(strings.TrimRight(view.Tail(c.dir, c.Live, 16<<10), "\r\n"), "\n")
	lines = lines[max(len(lines)-200, 0):]
	for i, line := range lines {
		lines[i] = shown([]byte(line))
	}
	return strings.Join(lines, "\n")
}

// PartState returns a part's verdict, or says that it has none yet.
func (p runPage) PartState(part ci.PartResult) string {
	switch {
	case p.Damage != nil:
		return damaged
	case !part.Started && p.Running:
		return "waiting"
	case !part.Started:
		return "not run"
	case p.Running && p.Evidence.OfPart(part.Name).End == nil:
		return running
	}
	return string(part.Verdict)
}

// Repairs lists those that were tried, each with its part.
func (p runPage) Repairs() []ci.Repair {
	var list []ci.Repair
	for _, part := range p.Evidence.EachPart() {
		for _, repair := range part.Repairs {
			repair.Part = part.Part
			list = append(list, repair)
		}
	}
	return list
}
