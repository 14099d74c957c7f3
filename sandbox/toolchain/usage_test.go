package toolchain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

func TestFreeingToolchains(t *testing.T) {
	ws := cold(t)
	measure := func() toolchain.Usage {
		t.Helper()
		usage, err := toolchain.Measure(t.Context(), ws)
		if err != nil {
			t.Fatal(err)
		}
		return usage
	}
	if usage := measure(); usage.Entries != nil {
		t.Errorf("an empty cache: %+v", usage)
	}
	// An earlier SAG noted no users.
	ws.privileged(t, "cd "+sandbox.Toolchains+"; mkdir early-1; echo home >early-1/.complete")
	provide(t, ws, "ninja 1.12", "ninja 1.11", "ninja 1.12")
	ws.privileged(t, `! find `+sandbox.Toolchains+` -name '*.conda' -o -name '*.tar.bz2' | grep . >&2`)

	usage := measure()
	namesake := ws.Info()
	namesake.Created = time.Now()
	fork := sandbox.Info{Spec: sandbox.Spec{Name: "fork", Labels: map[string]string{sandbox.LabelOrigins: "gone@1 " + ws.Info().ID()}}}
	for _, c := range []struct {
		workspaces []sandbox.Info
		want       []string
	}{
		{nil, []string{"ninja-1.12", "ninja-1.11", "early-1"}},
		{[]sandbox.Info{ws.Info()}, []string{"early-1"}},
		{[]sandbox.Info{fork}, []string{"early-1"}},
		{[]sandbox.Info{namesake}, []string{"ninja-1.12", "ninja-1.11"}},
	} {
		var got []string
		for _, e := range usage.Unused(c.workspaces) {
			got = append(got, e.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Fatalf("with %v, %v are unused; want %v", c.workspaces, got, c.want)
		}
	}
	last, before := usage.Entries[0], usage.Entries[1]
	if before.Size == 0 || before.Size > last.Size/2 || usage.Size < last.Size+before.Size {
		t.Errorf("the libraries that both have must count for the last used: %+v", usage)
	}

	provide(t, ws, "ninja 1.12")
	for e, want := range map[*toolchain.Entry]bool{&last: false, &before: true} {
		if freed, err := toolchain.Free(t.Context(), ws, *e); err != nil || freed != want {
			t.Errorf("freeing %s: %v, %v", e.Name, freed, err)
		}
	}
	ws.privileged(t, `! find `+sandbox.Toolchains+` -name 'ninja-1.11*' | grep . >&2`)
	if in := provide(t, ws, "ninja 1.12", "ninja 1.11"); !in[0].Cached || in[1].Cached {
		t.Errorf("afterwards: %+v", in)
	}
}
