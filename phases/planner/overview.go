package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// An Overview is the best plan of a repository's first part, with the cells of the runners-up. "sag plan" prints it.
type Overview struct {
	ledger.Plan
	OtherCells []string `json:"other_cells,omitempty"`
	// ServiceChecks has sentences on the services that cannot start as they are described. The caller, who knows the machine, sets it.
	ServiceChecks []string `json:"service_checks,omitempty"`
	// Parts has the overview of each part, the first included, where there are several.
	Parts []Overview `json:"parts,omitempty"`
}

// NewOverview returns the overview of what Plan returned. There must be at least one plan.
func NewOverview(plans []ledger.Plan) Overview {
	var parts []Overview
	for _, part := range ledger.Parts(plans) {
		o := Overview{Plan: part[0]}
		for _, plan := range part[1:] {
			o.OtherCells = append(o.OtherCells, plan.Cell)
		}
		parts = append(parts, o)
	}
	first := parts[0]
	if len(parts) > 1 {
		first.Parts = parts
	}
	return first
}

// Text lays the overview out for a terminal. What the repository wrote cannot steer the terminal.
func (o Overview) Text(repo ledger.Repository) string {
	var out page
	title, parts := strings.TrimSpace(fmt.Sprintf("%s %.7s", repo.Title(), repo.Commit)), o.Parts
	if parts == nil {
		fmt.Fprintf(&out, "%s, planned from %s\n", title, o.origin())
		if o.Part != "" {
			out.section("Part", []string{o.Part})
		}
		parts = []Overview{o}
		o.describe(&out)
	} else {
		fmt.Fprintf(&out, "%s, planned as %d parts\n", title, len(parts))
		for _, part := range parts {
			fmt.Fprintf(&out, "\n== Part %s, from %s\n", part.Part, part.origin())
			part.describe(&out)
		}
		out.WriteString("\n== All parts\n")
	}
	var omissions []ledger.Omission
	var notRun, leftOut, departures, notes []string
	for _, part := range parts {
		omissions = lists.AppendNew(omissions, part.LeftOut...)
		departures, notes = lists.AppendNew(departures, part.Departures...), lists.AppendNew(notes, part.Notes...)
	}
	for _, omission := range omissions {
		if omission.Part != "" {
			omission.What += " (part " + omission.Part + ")"
		}
		if omission.Tests {
			omission.Reason += "; it runs tests, so the verdict can be partial at best"
		}
		if lines := []string{sourced(omission.What, omission.Source), "     " + omission.Reason}; omission.Tests || omission.Aside {
			notRun = append(notRun, lines...)
		} else {
			leftOut = append(leftOut, lines...)
		}
	}
	out.section("Services on this machine", o.ServiceChecks)
	out.section("Tests that will not run", notRun)
	out.section("Left out", leftOut)
	out.section("Differs from CI", departures)
	out.section("Notes", notes)
	return text.Terminal(out.String())
}

type page struct{ strings.Builder }

func (p *page) section(title string, lines []string) {
	if len(lines) > 0 {
		p.WriteString("\n" + title + "\n  " + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  ") + "\n")
	}
}

func sourced(what, source string) string {
	return strings.TrimRight(fmt.Sprintf("%-32s  %s", text.Line(what), text.Line(source)), " ")
}

func (o Overview) origin() string {
	return cmp.Or(o.Cell, "its "+strings.ReplaceAll(string(o.Basis), "_", " "))
}

// describe writes what one part provides and runs.
func (o Overview) describe(out *page) {
	plan := o.Plan
	var provided, steps, terminals []string
	for _, tool := range plan.Toolchains {
		provided = append(provided, sourced(tool.String(), tool.Source))
	}
	for _, pkg := range plan.Packages {
		provided = append(provided, sourced(pkg.Manager+" package "+pkg.Name, pkg.Source))
	}
	for _, service := range plan.Services {
		provided = append(provided, sourced("service "+service.Name+" ("+service.Image+")", service.Source))
	}
	for _, terminal := range plan.Terminals {
		terminals = append(terminals, text.Line(terminal.Name), "     "+strings.ReplaceAll(terminal.Command, "\n", "\n     "))
	}
	for i, step := range plan.Steps {
		heading := fmt.Sprintf("%d. %s", i+1, step.Role)
		if step.Cwd != "." {
			heading += " in " + step.Cwd
		}
		for _, tool := range step.Toolchains {
			heading += ", " + tool.String()
		}
		steps = append(steps, sourced(heading, step.Source), "     "+strings.ReplaceAll(strings.Join(append(assignments(step.Env), step.Command), "\n"), "\n", "\n     "))
	}
	out.section("Toolchains", provided)
	out.section("Variables", assignments(plan.OwnEnv()))
	out.section("Steps", steps)
	out.section("Terminals", terminals)
	out.section("Other jobs and matrix entries, should this one not build", o.OtherCells)
}

func assignments(env map[string]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		lines = append(lines, name+"="+env[name])
	}
	return lines
}
