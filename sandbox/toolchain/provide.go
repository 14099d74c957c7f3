// Package toolchain puts compilers, interpreters and build tools into a workspace, at the
// versions asked for.
//
// Provide installs one in the cache that all workspaces share, and sees it run. Activate makes a
// workspace look like a CI runner that has set those up. InstallPackages adds what only one
// workspace needs. Everything runs inside the sandbox, so it works alike on every driver.
package toolchain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// maxStandIns is how many near versions are tried.
const maxStandIns = 4

// ErrUnavailable is wrapped by errors about a version that its sources lack, as opposed to
// sources that could not be reached.
var ErrUnavailable = errors.New("no such version is available")

// ErrUnreachable is wrapped by errors about a source that could not be reached.
var ErrUnreachable = errors.New("could not be reached")

// A Catalog provides the toolchains and packages that a set of ecosystems describes.
type Catalog struct {
	// Ecosystems is nil for the built-in ones.
	Ecosystems *tooling.Set
}

func (c Catalog) set() *tooling.Set { return builtin.Or(c.Ecosystems) }

// Provide returns an installation of want that it has seen run. Unless want is Exact, the nearest
// version stands in for one that is not available or does not start. On error the Installation has
// Wanted and Refused. Each download gets a line in log, which may be nil.
// Calls may run concurrently.
func (c Catalog) Provide(ctx context.Context, ws sandbox.Workspace, want ledger.Toolchain, log io.Writer) (ledger.Installation, error) {
	t, known := c.set().Toolchain(want.Name)
	if !known {
		var names []string
		for _, t := range c.set().Toolchains {
			names = append(names, t.Name)
		}
		return ledger.Installation{Wanted: want}, fmt.Errorf("there is no toolchain %q: choose from %s, or install it as a package",
			want.Name, strings.Join(slices.Sorted(slices.Values(names)), ", "))
	}
	got, err := cache{t, c, ws, rules.OrDiscard(log)}.provide(ctx, want)
	if zeros, ok := strings.CutPrefix(want.Version, got.Version); ok && (zeros == ".0" || zeros == ".0.0") {
		got.Version = want.Version // Gradle prints 8.9.0 as 8.9, and Java 20.0.0 as 20
	}
	if got.Substituted = err == nil && !want.Accepts(got.Version); got.Substituted {
		if got.Refused == nil {
			got.Refused = []ledger.Refusal{{Candidate: want.String(), Reason: "no release that can be installed has that number"}}
		}
		if want.Exact {
			err = fmt.Errorf("%w: the nearest is %s", ErrUnavailable, got.Version)
		}
	}
	if err != nil {
		return ledger.Installation{Wanted: want, Refused: got.Refused, Unreachable: errors.Is(err, ErrUnreachable)}, fmt.Errorf("cannot provide %s: %w", want, err)
	}
	got.Wanted = want
	return got, nil
}

func (c cache) provide(ctx context.Context, want ledger.Toolchain) (ledger.Installation, error) {
	version := cmp.Or(numeric.FindString(release(c.Toolchain, strings.TrimLeftFunc(want.Version, unicode.IsLetter))), c.Default)
	got, err := c.see(ctx, version, !want.Exact)
	if !errors.Is(err, errNotCached) {
		got.Cached = true
		return got, err
	}
	first, err := c.install(ctx, version)
	failed := ledger.Installation{Refused: first.refused}
	switch {
	case err != nil:
		return failed, err
	case first.installed:
		return c.see(ctx, version, false)
	case want.Exact && first.fault != nil:
		return failed, first.fault
	}
	broken := errors.Is(first.fault, errNoStart)
	standIns, err := c.standIns(ctx, version, broken)
	if err != nil {
		return failed, err
	}
	standIns = standIns[:min(len(standIns), maxStandIns)]
	if want.Exact && c.Conda != nil && len(standIns) > 0 {
		return failed, fmt.Errorf("%w: the nearest are %s", ErrUnavailable, strings.Join(standIns, ", "))
	} else if want.Exact {
		return failed, ErrUnavailable
	}
	for _, standIn := range standIns {
		next, err := c.install(ctx, standIn)
		if err == nil && next.installed && first.fault == nil {
			err = c.remember(ctx, version, standIn, failed.Refused)
		}
		if err != nil {
			return failed, err
		}
		if next.installed {
			got, err = c.see(ctx, standIn, false)
			got.Refused = failed.Refused
			return got, err
		}
		failed.Refused = slices.Concat(failed.Refused, next.refused)
	}
	if broken {
		return failed, first.fault
	}
	return failed, ErrUnavailable
}

// see is find, with the toolchain that this one runs on.
func (c cache) see(ctx context.Context, version string, near bool) (ledger.Installation, error) {
	got, err := c.find(ctx, version, near)
	if !errors.Is(err, errNoHost) {
		return got, err
	}
	if _, err := c.catalog.Provide(ctx, c.ws, ledger.Toolchain{Name: c.RunsOn}, c.log); err != nil {
		return got, err
	}
	return c.find(ctx, version, near)
}
