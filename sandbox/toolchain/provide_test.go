package toolchain_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

func workspace(t testing.TB) sandbox.Workspace {
	t.Helper()
	if testing.Short() {
		t.Skip("installs real toolchains")
	}
	return testenv.Workspace(t, testenv.Bubblewrap(t))
}

// A coldWorkspace has an empty toolchain cache of its own, and counts its commands.
type coldWorkspace struct {
	sandbox.Workspace
	cache string
	env   map[string]string
	execs atomic.Int32
}

func cold(t testing.TB) *coldWorkspace {
	w := &coldWorkspace{Workspace: workspace(t), cache: sandbox.Toolchains + "/.test-" + rand.Text()}
	w.privileged(t, "mkdir "+sandbox.Toolchains)
	t.Cleanup(func() { w.privileged(t, "rm -rf "+sandbox.Toolchains) })
	return w
}

func (w *coldWorkspace) Exec(ctx context.Context, cmd sandbox.Command) (int, error) {
	w.execs.Add(1)
	cmd.Argv = slices.Clone(cmd.Argv)
	for i := range cmd.Argv {
		cmd.Argv[i] = strings.ReplaceAll(cmd.Argv[i], sandbox.Toolchains, w.cache)
	}
	env := map[string]string{}
	for name, value := range cmd.Env {
		env[name] = strings.ReplaceAll(value, sandbox.Toolchains, w.cache)
	}
	maps.Copy(env, w.env)
	cmd.Env = env
	return w.Workspace.Exec(ctx, cmd)
}

func (w *coldWorkspace) privileged(t testing.TB, script string) {
	t.Helper()
	if err := sandbox.Run(context.Background(), w, sandbox.Command{Argv: []string{"bash", "-ec", script}, Access: sandbox.AccessToolchains}); err != nil {
		t.Fatal(err)
	}
}

// provide takes wants such as "java 17".
func provide(t testing.TB, ws sandbox.Workspace, wants ...string) []ledger.Installation {
	t.Helper()
	var installed []ledger.Installation
	for _, want := range wants {
		name, version, _ := strings.Cut(want, " ")
		in, err := toolchain.Provide(t.Context(), ws, ledger.Toolchain{Name: name, Version: version}, nil)
		if err != nil {
			t.Fatal(err)
		}
		installed = append(installed, in)
	}
	return installed
}

func TestFillingTheCache(t *testing.T) {
	ws := cold(t)

	ws.env = map[string]string{"MAMBA_MIRRORED_CHANNELS": `{conda-forge: ["file:///nowhere"]}`, "MAMBA_REMOTE_MAX_RETRIES": "0"}
	_, err := toolchain.Provide(t.Context(), ws, ledger.Toolchain{Name: "ninja", Version: "1.12"}, nil)
	if err == nil || errors.Is(err, toolchain.ErrUnavailable) || !strings.Contains(err.Error(), "conda-forge could not be reached") {
		t.Errorf("without the channel: %v", err)
	}
	ws.env = nil

	// What a killed run leaves: files, and no marker.
	ws.privileged(t, "cd "+sandbox.Toolchains+"; mkdir -p ninja-1.12/bin; echo 'echo 1.12.9' >ninja-1.12/bin/ninja; chmod +x ninja-1.12/bin/ninja")
	var group errgroup.Group
	for range 3 {
		group.Go(func() error {
			in, err := toolchain.Provide(t.Context(), ws, ledger.Toolchain{Name: "ninja", Version: "1.12"}, nil)
			if err == nil && (in.Version != "1.12.1" || in.Substituted) {
				t.Errorf("one of three at once: %+v", in)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}

	// Another installation is under way, and has micromamba's folder.
	busy := "cd " + sandbox.Toolchains + " && exec 9>.lock 7>.locks/.mamba && flock -s 9 && flock 7 && echo && sleep 600"
	holding, release := context.WithCancel(t.Context())
	started, held := io.Pipe()
	group.Go(func() error {
		defer held.Close()
		_, _ = ws.Exec(holding, sandbox.Command{Argv: []string{"bash", "-c", busy}, Stdout: held, Access: sandbox.AccessToolchains})
		return nil
	})
	if _, err := started.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	if beside := provide(t, ws, "ninja 1.11")[0]; beside.Cached || beside.Substituted {
		t.Errorf("beside another installation: %+v", beside)
	}
	release()
	_ = group.Wait()
	ws.privileged(t, `[ -z "$(ls -A `+sandbox.Toolchains+`/.home)" ]`)

	first := provide(t, ws, "ninja 1.12.77")[0]
	if !first.Substituted || first.Cached || first.Version != "1.12.1" || len(first.Refused) != 1 || first.Refused[0].Candidate != "ninja 1.12.77" {
		t.Errorf("a version that does not exist: %+v", first)
	}
	ws.execs.Store(0)
	first.Cached = true
	if diff := cmp.Diff(first, provide(t, ws, "ninja 1.12.77")[0]); diff != "" || ws.execs.Load() != 1 {
		t.Errorf("the second time took %d commands and differs by %s", ws.execs.Load(), diff)
	}

	exact := ledger.Toolchain{Name: "ninja", Version: "1.12.77", Exact: true}
	in, err := toolchain.Provide(t.Context(), ws, exact, nil)
	if !errors.Is(err, toolchain.ErrUnavailable) || !strings.Contains(err.Error(), "1.12.1") || in.Wanted != exact || len(in.Refused) != 1 {
		t.Errorf("exactly a version that does not exist: %+v, %v", in, err)
	}
}

func TestVersionsThatCondaForgeLacks(t *testing.T) {
	ws := workspace(t)
	for _, want := range []ledger.Toolchain{{Name: "maven", Version: "3.9.1"}, {Name: "pnpm", Version: "9.15.9"}, {Name: "pipx", Version: "1.7.1"}} {
		want.Exact = true
		in, err := toolchain.Provide(t.Context(), ws, want, nil)
		if err != nil || in.Version != want.Version {
			t.Errorf("%s: %+v, %v", want, in, err)
		}
		if d, _ := toolchain.Describe(in, "/opt/tool"); !strings.Contains(strings.Join(d.Commands[1:], "\n"), want.Version) {
			t.Errorf("%s is described as %+v", want, d)
		}
	}
}

func TestAToolThatDoesNotStart(t *testing.T) {
	// Of its releases, only 1.4 starts.
	source := &tooling.Source{Name: "the yard", Suffix: "+yard", Lacks: "no such release", Known: []string{"1.2", "1.4", "2.0"}, Commands: func(version, prefix string) []string {
		if version == "1.2" {
			return []string{"mkdir -p " + prefix} // only a list of other packages
		}
		program := "echo no module named rope; exit 1"
		if version == "1.4" {
			program = "echo winch 1.4.2"
		}
		return []string{"printf '#!/bin/sh\\n" + program + "' | install -D /dev/stdin " + prefix + "/bin/winch"}
	}}
	set := &tooling.Set{}
	set.Toolchains = []tooling.Toolchain{{Name: "winch", Programs: []string{"winch"}, Probe: "winch --version", Source: source}}
	catalog, ws := toolchain.Catalog{Ecosystems: set}, cold(t)
	for _, version := range []string{"2.0", ""} {
		in, err := catalog.Provide(t.Context(), ws, ledger.Toolchain{Name: "winch", Version: version}, nil)
		if err != nil || in.Version != "1.4.2" || in.Substituted != (version != "") || !strings.Contains(in.Refused[0].Reason, "does not start: no module named rope") {
			t.Errorf("winch %q: %+v, %v", version, in, err)
		}
	}
	if in, err := catalog.Provide(t.Context(), ws, ledger.Toolchain{Name: "winch", Version: "1.2"}, nil); err != nil || in.Version != "1.4.2" {
		t.Errorf("a release without its program: %+v, %v", in, err)
	}
	_, err := catalog.Provide(t.Context(), ws, ledger.Toolchain{Name: "winch", Version: "2.0", Exact: true}, nil)
	if err == nil || !strings.Contains(err.Error(), "does not start") {
		t.Errorf("a pinned version: %v", err)
	}
	ws.privileged(t, "cd "+sandbox.Toolchains+`; [ "$(echo winch*)" = winch-1.4+yard ]`)
}

// Poetry 1.1 installs on Python 3.12, and does not start there.
func TestAnOldToolGetsAnOlderPython(t *testing.T) {
	if in := provide(t, workspace(t), "poetry 1.1")[0]; in.Substituted || !strings.HasPrefix(in.Version, "1.1.") {
		t.Errorf("%+v", in)
	}
}

func TestRequestsAreNotCode(t *testing.T) {
	ws := workspace(t)
	if _, err := toolchain.Provide(t.Context(), ws, ledger.Toolchain{Name: "../java"}, nil); err == nil || !strings.Contains(err.Error(), "choose from") {
		t.Errorf("an unknown name: %v", err)
	}
	in := provide(t, ws, "java 17/../$(exit 9) evil::package")[0]
	if !in.Substituted || in.Refused == nil || in.Home != provide(t, ws, "java 17")[0].Home {
		t.Errorf("an odd version: %+v", in)
	}
}

// BenchmarkCold sets Provide beside micromamba alone, each with an empty cache.
func BenchmarkCold(b *testing.B) {
	for want, specs := range map[string]string{"java 17": "openjdk=17", "python 3.12": "python=3.12 pip", "node 22": "nodejs=22"} {
		for name, install := range map[string]func(*coldWorkspace){
			"Provide": func(ws *coldWorkspace) { provide(b, ws, want) },
			"bare": func(ws *coldWorkspace) {
				ws.privileged(b, "cd "+sandbox.Toolchains+"; "+sandbox.Micromamba+" create -qy -r $PWD/root -p $PWD/tool -c conda-forge "+specs)
			},
		} {
			b.Run(want+" "+name, func(b *testing.B) {
				for b.Loop() {
					install(cold(b))
				}
			})
		}
	}
}

func BenchmarkWarm(b *testing.B) {
	for _, want := range []string{"java 17", "maven", "gradle", "python 3.12", "node 22", "go", "rust"} {
		b.Run(want, func(b *testing.B) {
			ws := workspace(b)
			provide(b, ws, want)
			for b.Loop() {
				provide(b, ws, want)
			}
		})
	}
}
