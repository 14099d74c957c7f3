package workbench_test

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/internal/browsertest"
	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/report/workbench"
)

func TestWaitingSetUpsOutliveTheWorkbench(t *testing.T) {
	b, c := browsertest.New(t), newControl(t)
	config := workbench.Config{LogDir: c.logDir, Control: c}
	first := serve(t, config)
	b.Open(first.link)
	first.want("/new", url.Values{"locations": {"a\nb\nc\n~/later\nhttps://me:hush@example.com/acme/tide"}}, http.StatusOK)
	b.See("running 3", "queued")
	serve(t, config).want("/", nil, http.StatusOK, "!had not begun")
	first.handler.Close()

	status := exec.Command("sh", "-c", "git init -q && git status --porcelain")
	status.Dir = c.logDir
	if untracked, err := status.CombinedOutput(); err != nil || len(untracked) > 0 {
		t.Errorf("a repository around the log folder would have changes: %s (%v)", untracked, err)
	}
	stored, _ := filepath.Glob(filepath.Join(c.logDir, ".queue", "*"))
	for _, file := range stored {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), "hush") {
			t.Errorf("the password is in %s", file)
		}
	}
	home, err := os.UserHomeDir()
	must(t, err)
	second := serve(t, config)
	b.Open(second.link)
	b.See("2 runs had not begun", filepath.Join(home, "later"), "https://example.com/acme/tide")
	if asked := c.asked(); len(asked) != 3 {
		t.Fatalf("started unasked: %v", asked)
	}
	b.Press("Start them")
	b.See("running 2", "!had not begun")
	second.handler.Close()
	serve(t, config).want("/", nil, http.StatusOK, "!had not begun")
}

func TestAnOldRecordDoesNotLinkToTheNextOwnerOfItsName(t *testing.T) {
	b, logs := browsertest.New(t), t.TempDir()
	recordtest.Broken(t, logs, "old")
	record := recordtest.Passed(t, logs, "new")
	s := serve(t, workbench.Config{LogDir: logs, Workspaces: func(context.Context) ([]workbench.Workspace, error) {
		return []workbench.Workspace{{Name: "sag-tide", Driver: "bubblewrap", Created: time.Unix(0, 0), Record: record}}, nil
	}})
	b.Open(s.link)
	b.Open(s.base + "/runs/old")
	b.See("sag-tide on bubblewrap")
	b.Until(`!document.querySelector("main a[href*='/workspaces/']")`)
	b.Open(s.base + "/runs/new")
	b.Press("sag-tide")
	b.See("sag shell sag-tide", "acme/tide", "!acme/reef")
}
