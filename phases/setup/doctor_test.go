package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/internal/nettest"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// seizedDriver answers, and can make no workspace.
type seizedDriver struct{ sandbox.Driver }

func (seizedDriver) Name() string { return "seized" }

func (seizedDriver) Create(context.Context, sandbox.Spec) (sandbox.Workspace, error) {
	return nil, errors.New("no namespaces")
}

func TestDoctorNamesEachFault(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	proxy := nettest.NewProxy(t, "right", nil)
	checks := Config{
		CacheDir: filepath.Join(dir, "not", "yet"), LogDir: filepath.Join(file, "logs"), Driver: seizedDriver{},
		Network: network.Config{Env: map[string]string{"HTTPS_PROXY": strings.Replace(proxy.URL, "right", "wrong", 1)}},
		Models:  Models{Name: "any", Provider: "anthropic"},
	}.Doctor(t.Context())
	for _, want := range []string{"✓ git", "✗ logs", "SAG_LOG_DIR", "✗ seized        no namespaces", "✗ proxy", "✗ model", "ANTHROPIC_API_KEY", "yet, "} {
		if !strings.Contains(fmt.Sprint(checks), want) {
			t.Errorf("no %q in %v", want, checks)
		}
	}
	if left, _ := os.ReadDir(dir); Ready(checks) || len(left) != 1 {
		t.Errorf("ready: %v; files: %v", Ready(checks), left)
	}
}

func TestDoctorJudgesRoom(t *testing.T) {
	for free, want := range map[int64]Health{0: CheckFailed, 1e9: CheckWarning, 1e11: CheckOK} {
		if got := room(Check{}, free, "advice"); got.Health != want || (got.Advice == "") != (want == CheckOK) {
			t.Errorf("%d bytes: %+v", free, got)
		}
	}
}

func TestDoctorDownloadsNothing(t *testing.T) {
	testenv.Bubblewrap(t)
	t.Setenv("PATH", t.TempDir())
	cache := t.TempDir()
	check, answers := Config{CacheDir: cache}.checkDriver(t.Context(), "bubblewrap")
	if fetched, _ := filepath.Glob(filepath.Join(cache, "micromamba", "*")); !answers || check.Health != CheckNotTried || !strings.Contains(check.Detail, "the first run sets it up") || fetched != nil {
		t.Errorf("%+v; fetched %v", check, fetched)
	}
}
