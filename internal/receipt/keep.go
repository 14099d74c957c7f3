package receipt

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// keepReports follows a command's output, and has the reports copied when a build tool starts to test
// a module again, since that run replaces them. It returns where the output is to go, and what to call at its end.
func (c *collection) keepReports(ctx context.Context, output io.Writer) (io.Writer, func()) {
	i := slices.IndexFunc(c.set.Runners, func(r tooling.Runner) bool {
		return r.Build != nil && r.Build.TestsBegin != "" && (c.runs(r.Name) || c.runsGeneric())
	})
	if i < 0 {
		return output, func() {}
	}
	begins, seen, done := c.set.Runners[i].Build.TestsBegin.Regexp(), map[string]bool{}, make(chan struct{})
	hint, _ := begins.LiteralPrefix()
	from, to := io.Pipe()
	go func() {
		defer close(done)
		_ = lines.Each(from, func(line []byte) bool { // A pipe fails only by its end.
			if !lines.Has(line, hint) {
				return true
			}
			if m := begins.FindStringSubmatch(string(line)); m != nil && len(seen) < maxReports {
				key := strings.Join(m[1:], " ")
				if seen[key] {
					// What is not copied in time shows as tests that the tool counted and no report holds.
					_, _ = c.ws.Exec(ctx, sandbox.Command{Argv: []string{c.folder + "/bin/sag-keep", c.root}})
				}
				seen[key] = true
			}
			return true
		})
	}()
	return io.MultiWriter(output, to), func() {
		to.Close()
		<-done
	}
}

// runsGeneric reports whether the command starts a runner that may start any other.
func (c *collection) runsGeneric() bool {
	return slices.ContainsFunc(c.set.Runners, func(r tooling.Runner) bool { return r.Generic && c.runs(r.Name) })
}

// dropTornCopies forgets the copies that were made while their report was being written.
func (c *collection) dropTornCopies() {
	for i, r := range c.reports[:max(len(c.reports)-1, 0)] {
		if r.Unreadable != "" && strings.HasPrefix(r.name, c.folder+"/run/kept/") && c.reports[i+1].Path == r.Path {
			c.reports[i] = nil
		}
	}
	c.reports = slices.DeleteFunc(c.reports, func(r *report) bool { return r == nil })
}
