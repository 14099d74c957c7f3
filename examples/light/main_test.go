package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/resultcard"
)

func TestItLinksNoOtherDriverAndNoProvider(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	if heavy := regexp.MustCompile(`.*(docker/docker|moby|sandbox/docker|k8s|kubernetes|phases/model|sqlite).*`).FindAll(deps, -1); err != nil || heavy != nil {
		t.Errorf("%s, %v", heavy, err)
	}
}

func TestItSetsAProjectUp(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a real project")
	}
	testenv.Bubblewrap(t)
	work := t.TempDir()
	if err := os.CopyFS(work+"/buoy", os.DirFS("../testdata/buoy")); err != nil {
		t.Fatal(err)
	}
	// The default cache leads to the tests' own.
	if err := os.Symlink(testenv.CacheDir(t), work+"/sag"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_CACHE_HOME", work)
	t.Chdir(work)
	if err := run(t.Context(), "buoy"); err != nil {
		t.Fatal(err)
	}
	records, _ := filepath.Glob("logs/session_*")
	if card, err := resultcard.Load(records[0]); err != nil || card.Verdict != ci.Success {
		t.Errorf("%s, %v", card.Verdict, err)
	}
}
