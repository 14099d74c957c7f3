package sandboxtest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// copying hides that a driver is a Snapshotter.
type copying struct{ sandbox.Driver }

// plain also hides that its workspaces are SystemPackers, as with an embedder's driver.
type plain struct{ sandbox.Driver }

type installer interface {
	sandbox.Workspace
	sandbox.PackageInstaller
}

func plainly(ws sandbox.Workspace, err error) (sandbox.Workspace, error) {
	if err != nil {
		return nil, err
	}
	return struct{ installer }{ws.(installer)}, nil
}

func (p plain) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Workspace, error) {
	return plainly(p.Driver.Create(ctx, spec))
}

func (p plain) Open(ctx context.Context, name string) (sandbox.Workspace, error) {
	return plainly(p.Driver.Open(ctx, name))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func take(t testing.TB, store sandbox.Snapshots, ws sandbox.Workspace) {
	t.Helper()
	must(t, errors.Join(ws.Close(), store.Take(t.Context(), ws.Info().Name)))
}

func fork(t testing.TB, store sandbox.Snapshots, origin sandbox.Workspace) sandbox.Workspace {
	t.Helper()
	spec := testenv.Spec(store.Driver)
	ws, err := store.Fork(t.Context(), origin.Info().Name, spec)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(ws.Close(), store.Remove(context.Background(), spec.Name))) })
	return ws
}

func TestForksHaveTheDebianPackages(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads packages")
	}
	each(t, func(t *testing.T, driver sandbox.Driver, origin sandbox.Workspace) {
		install := func(ws sandbox.Workspace, name string) error {
			return ws.(sandbox.PackageInstaller).InstallPackages(t.Context(), []string{name}, nil)
		}
		testenv.Need(t, install(origin, "hello"))
		native := sandbox.Snapshots{Driver: driver}
		take(t, native, origin)
		must(t, install(open(t, driver, origin.Info().Name), "libqrencode4"))

		copiers := []sandbox.Driver{copying{driver}}
		if driver.Name() == "docker" { // bubblewrap's packages are not known to dpkg
			copiers = append(copiers, plain{driver})
		}
		first := fork(t, native, origin)
		forks := []sandbox.Workspace{first}
		for _, copier := range copiers {
			store := sandbox.Snapshots{Driver: copier, Dir: t.TempDir()}
			must(t, store.Take(t.Context(), first.Info().Name))
			forks = append(forks, fork(t, store, first))
		}
		must(t, driver.Remove(t.Context(), origin.Info().Name))
		for i, ws := range forks {
			const use = `hello && /sbin/ldconfig -p | grep -o 'libc.so.6\|libqrencode' | sort -u && find /usr/lib/*/ -maxdepth 1 -name 'libqrencode*'`
			if got := bash(t, ws, sandbox.AccessProject, use); got != "Hello, world!\nlibc.so.6\n" {
				t.Errorf("fork %d: got %q", i, got)
			}
		}
	})
}

// Each run that is kept lays the dependency cache on one more layer, until they are merged.
func TestACacheOutlastsManySnapshots(t *testing.T) {
	defer func(usual int) { rules.MaxLayers = usual }(rules.MaxLayers)
	rules.MaxLayers = 2
	for name, newDriver := range drivers {
		t.Run(name, func(t *testing.T) {
			driver := newDriver(t)
			store, cache := sandbox.Snapshots{Driver: driver}, "sag-test-"+strings.ToLower(rand.Text()[:10])
			t.Cleanup(func() { must(t, driver.DropCache(context.Background(), cache)) })
			var last sandbox.Workspace
			for run := range rules.MaxLayers + 2 {
				spec := testenv.Spec(driver)
				spec.Cache = cache
				ws, err := driver.Create(t.Context(), spec)
				must(t, err)
				bash(t, ws, sandbox.AccessProject, fmt.Sprintf("cd %s && printf %d >>log && rm -rf only-* && mkdir only-%[2]d", sandbox.Dependencies, run))
				if take(t, store, ws); last != nil {
					must(t, driver.Remove(t.Context(), last.Info().Name))
				}
				last = ws
			}
			got := bash(t, fork(t, store, last), sandbox.AccessProject, "cd "+sandbox.Dependencies+" && echo * $(<log) && touch new")
			if must(t, driver.Remove(t.Context(), last.Info().Name)); got != "log only-3 0123\n" {
				t.Errorf("got %q", got)
			}
		})
	}
}

// BenchmarkSnapshots sets a snapshot and a fork of 100,000 files beside a copy of them.
func BenchmarkSnapshots(b *testing.B) {
	for name, newDriver := range drivers {
		b.Run(name, func(b *testing.B) {
			driver := newDriver(b)
			store, origin := sandbox.Snapshots{Driver: driver}, testenv.Workspace(b, driver)
			run := func(ws sandbox.Workspace, argv ...string) {
				must(b, sandbox.Run(b.Context(), ws, sandbox.Command{Argv: argv}))
			}
			run(origin, "perl", "-e", `for $d (1..1000) { mkdir $d; for (1..100) { open F, ">$d/$_"; print F "$d $_\n" } }`)
			b.Run("CopyAndDelete", func(b *testing.B) {
				for b.Loop() {
					run(origin, "sh", "-c", "cp -a . /tmp/copy && rm -r /tmp/copy")
				}
			})
			must(b, origin.Close())
			b.Run("Take", func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					ws, err := driver.Open(b.Context(), origin.Info().Name)
					must(b, err)
					run(ws, "touch", "1/1")
					must(b, ws.Close())
					b.StartTimer()
					take(b, store, ws)
				}
			})
			b.Run("ForkExecRemove", func(b *testing.B) {
				for b.Loop() {
					spec := testenv.Spec(driver)
					ws, err := store.Fork(b.Context(), origin.Info().Name, spec)
					must(b, err)
					run(ws, "test", "-s", "1000/100")
					must(b, errors.Join(ws.Close(), store.Remove(b.Context(), spec.Name)))
				}
			})
		})
	}
}
