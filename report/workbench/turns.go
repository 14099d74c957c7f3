package workbench

import (
	"fmt"
	"slices"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/trajectory"
)

// A turnsView is one page of turns under the strips of the whole run.
type turnsView struct {
	Strips []strip
	Turns  paged[trajectory.Turn]
	// Chosen is the number of the turn that the address asks for.
	Chosen int
}

// A strip is a bar chart over all turns. It has no bars if nothing was measured.
type strip struct {
	Name, Label, Total string
	Bars               []bar
}

// A bar stands for one turn or, in a long run, for several. Its place and size are in percent.
type bar struct {
	X, Y, Width, Height float64
	Turn                int
	Title               string
	Unknown, Failed     bool
}

const mostBars = 200

// Turns pages through the turns. While the run is going, the default is the last page.
func (p runPage) Turns() turnsView {
	t := &p.Trajectory
	size, number := 50, p.number("page")
	v := turnsView{Chosen: p.number("turn")}
	if p.Style != "" {
		size = 200
	} else if i := slices.IndexFunc(t.Turns, func(turn trajectory.Turn) bool { return turn.Number == v.Chosen }); i >= 0 {
		number = i/size + 1
	} else if p.Running && number == 0 {
		number = len(t.Turns)
	}
	v.Turns = paginate(p.page, t.Turns, number, size)
	tokens := func(name, label string, total trajectory.Bill, of func(*trajectory.Turn) trajectory.Bill) strip {
		s := strip{Name: name, Label: label, Total: total.String()}
		if total.Requests > 0 {
			s.Bars = bars(t.Turns, func(turn *trajectory.Turn) (float64, bool) { return float64(of(turn).Tokens()), of(turn).Known() },
				func(sum float64) string { return text.Plural(int(sum), "token") })
		}
		return s
	}
	v.Strips = []strip{
		tokens("model", "Model tokens", t.Model, func(turn *trajectory.Turn) trajectory.Bill { return turn.Model }),
		tokens("advisor", "Advisor tokens", t.Advisor, func(turn *trajectory.Turn) trajectory.Bill { return turn.Advisor }),
		{"duration", "Duration", text.Seconds(p.Elapsed()),
			bars(t.Turns, func(turn *trajectory.Turn) (float64, bool) { return turn.Seconds, turn.Finished }, text.Seconds)},
	}
	return v
}

// Open reports whether a turn is the latest of its part.
func (p runPage) Open(turn trajectory.Turn) bool {
	return !slices.ContainsFunc(p.Trajectory.Turns, func(t trajectory.Turn) bool { return t.Part == turn.Part && t.Number > turn.Number })
}

func bars(turns []trajectory.Turn, value func(*trajectory.Turn) (v float64, known bool), words func(float64) string) []bar {
	var list []bar
	most := 0.0
	for group := range slices.Chunk(turns, max((len(turns)+mostBars-1)/mostBars, 1)) {
		b := bar{Turn: group[0].Number, Title: fmt.Sprint("#", group[0].Number)}
		for i := range group {
			v, known := value(&group[i])
			b.Height, b.Unknown, b.Failed = b.Height+v, b.Unknown || !known, b.Failed || group[i].Finished && !group[i].OK
		}
		if len(group) > 1 {
			b.Title += fmt.Sprint(" to #", group[len(group)-1].Number)
		}
		if b.Unknown {
			b.Title += ": not known"
		} else {
			b.Title += ": " + words(b.Height)
		}
		list, most = append(list, b), max(most, b.Height)
	}
	slot := 100 / float64(max(len(list), 16))
	for i := range list {
		b := &list[i]
		if b.X, b.Width = float64(i)*slot, slot*0.8; b.Unknown {
			b.Height = 100
		} else if b.Height > 0 {
			b.Height = max(100*b.Height/most, 4)
		}
		b.Y = 100 - b.Height
	}
	return list
}
