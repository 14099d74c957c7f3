package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

// Table writes one line for each turn and, under them, the totals.
func Table(w io.Writer, t *trajectory.Trajectory) error {
	c := ConsoleOf(w)
	billed := t.Model.Requests+t.Advisor.Requests > 0
	head, room := "#\tPHASE\tACTOR\tTOOL\tCALL\tRESULT\tTIME", 200
	if billed {
		head += "\tMODEL\tADVISOR"
	}
	if c.Width > 0 {
		if room = (c.Width - 46) / 2; billed {
			room -= 9
		}
		room = max(room, 16)
	}
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, head)
	for i := range t.Turns {
		turn := &t.Turns[i]
		result := view.Outcome(turn)
		if !turn.OK {
			result = "✗ " + result
		}
		cells := []string{fmt.Sprint(turn.Number), string(turn.Phase), turn.Actor, turn.Tool, view.InPart(turn.Part, turn.Call), result, view.Took(turn)}
		if billed {
			cells = append(cells, tokenCell(turn.Model), tokenCell(turn.Advisor))
		}
		for i, cell := range cells {
			cells[i] = cut(text.Line(cell), room)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush()
	head, body, _ := strings.Cut(table.String(), "\n")
	_, err := fmt.Fprintf(c, "%s\n%s\n%s in %s. Model tokens: %v. Advisor tokens: %v.\n",
		c.paint(dim, head), body, text.Plural(t.TurnCount, "turn"), text.Seconds(t.Seconds), t.Model, t.Advisor)
	return err
}

func tokenCell(bill trajectory.Bill) string {
	if bill.Requests == 0 {
		return "-"
	}
	return bill.Figure(bill.Tokens())
}

// Overview writes the Table of the record in dir, and under it the last turn that did not succeed, as Turns does.
func Overview(w io.Writer, dir string, t *trajectory.Trajectory) error {
	if err := Table(w, t); err != nil {
		return err
	}
	for _, turn := range slices.Backward(t.Turns) {
		if !turn.OK {
			fmt.Fprint(w, "\nThe last turn that did not succeed:\n\n")
			return TurnsWhere(w, dir, func(other trajectory.Turn) bool { return other.Number == turn.Number })
		}
	}
	return nil
}

// Turns writes everything that is known of some turns of the record in dir, folded at detail Full.
func Turns(w io.Writer, dir string, turns ...trajectory.Turn) error {
	c := ConsoleOf(w)
	for i := range turns {
		if _, err := io.WriteString(c, c.turn(dir, &turns[i])); err != nil {
			return err
		}
	}
	return nil
}

// TurnsWhere reads the record in dir, and writes the chosen turns as Turns does.
func TurnsWhere(w io.Writer, dir string, chosen func(trajectory.Turn) bool) error {
	c := ConsoleOf(w)
	_, err := trajectory.Each(dir, trajectory.Full, func(turn trajectory.Turn) error {
		if !chosen(turn) {
			return nil
		}
		return Turns(c, dir, turn)
	})
	return err
}

func (c Console) turn(dir string, turn *trajectory.Turn) string {
	var b strings.Builder
	field := func(label string, s style, value string) {
		if value = strings.Trim(text.Terminal(value), "\n"); value != "" {
			c.hang(&b, "  "+c.column(dim, label, 11), s, strings.ReplaceAll(value, "\t", "    "))
		}
	}
	c.hang(&b, "", bold, text.Line(fmt.Sprintf("#%d %s: %s", turn.Number, turn.Tool, view.InPart(turn.Part, turn.Call))))
	field("turn", plain, strings.TrimSuffix(fmt.Sprintf("%s phase, by %s, ledger line %d, %s", turn.Phase, turn.Actor, turn.Sequence, view.Took(turn)), ", "))
	field("said", plain, turn.Said)
	field("arguments", plain, turn.Arguments)
	field("result", resultStyle(turn), view.Outcome(turn))
	field("shown", plain, turn.Text)
	for _, advice := range turn.Advice {
		field("question", plain, advice.Question)
		field("advice", plain, advice.Answer)
	}
	for _, receipt := range turn.Receipts {
		field("command", cyan, receipt.Command)
		field("receipt", plain, view.ReceiptWords(receipt)+", in "+receipt.Cwd)
		field("errors", red, strings.Join(receipt.Errors, "\n"))
		b.WriteString("  " + c.column(dim, "output", 11) + text.Line(nearby(ledger.Blobs(dir).Path(receipt.Output))) + " (" + text.Bytes(receipt.Output.Size) + ")\n")
	}
	for _, repair := range turn.Repairs {
		field("repair", yellow, repair.Reason)
	}
	for _, gate := range turn.Gates {
		field("gate", toneStyles[resultcard.ToneOf(string(gate.Grade))], strings.Join(append([]string{string(gate.Phase) + " " + string(gate.Grade)}, gate.Missing...), "\n"))
	}
	if turn.Model.Requests+turn.Advisor.Requests > 0 {
		field("tokens", plain, fmt.Sprintf("model: %v; advisor: %v", turn.Model, turn.Advisor))
	}
	return b.String() + "\n"
}
