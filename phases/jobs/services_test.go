package jobs

import (
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/internal/githubtest"
	"github.com/sag/sag/internal/jiratest"
	"github.com/sag/sag/phases/envsetup"
)

func (w *world) asApp() *world {
	w.config.Jobs.GitHub = envsetup.GitHub{API: w.github.API, AppID: githubtest.AppID, AppKey: w.github.InstallApp(w)}
	return w
}

func TestAnAppSignsTheCommitAndJoinsTheMergeQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t).asApp()
	w.github.Signatures, w.github.MergeQueue = true, true
	job := w.start().finish(w.submit(envsetup.Job{}).ID, Succeeded)
	w.expect(200, "POST", "/api/jobs/1/approve", "")
	w.onGitHub(func() {
		if pull := w.github.Pulls[0]; !pull.Queued || w.github.Head(shop, pull.Head) == job.Result.Commit {
			t.Errorf("the pull request is %+v", pull)
		}
	})
	if len(w.inbox().PullRequests) != 1 {
		t.Error("it left the inbox before it was merged")
	}
}

func TestACommitThatWasSignedByHandIsMerged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.github.Signatures = true
	job := w.start().finish(w.submit(envsetup.Job{}).ID, Succeeded)
	contains(t, w.expect(409, "POST", "/api/jobs/1/approve", ""), "git commit --amend")
	w.advance(shop, job.Result.Branch, "main")
	signed := w.github.Head(shop, job.Result.Branch)
	w.onGitHub(func() { w.github.Sign(signed) })
	if w.expect(200, "POST", "/api/jobs/1/approve", ""); w.github.Head(shop, "main") != signed {
		t.Error("the signed commit was not merged")
	}
}

func TestMissingRightsAreNamedAtTheStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t).asApp()
	w.github.ReadOnly = []string{"issues"}
	var log strings.Builder
	w.config.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelError}))
	server, err := Open(t.Context(), w.config)
	w.must(err)
	defer server.Close()
	if server.checkAccess(t.Context()); !strings.Contains(log.String(), `acme/shop: Issues: write"`) || strings.Count(log.String(), "\n") != 1 || len(w.github.Pulls) > 0 {
		t.Error(&log)
	}
}

func TestWhatHappenedWhileTheServerWasDownIsCaughtUpWith(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	w.finish(w.submit(envsetup.Job{}).ID, Succeeded)
	w.must(w.server.poll(t.Context(), shop))
	w.stop()
	w.onGitHub(func() {
		w.github.Pulls[0].Closed = true
		w.issues["acme/shop#7"] = nil
		w.github.Labelled = []githubtest.Labelled{
			{Repo: shop, Label: "hangar-env-setup", Number: 7, Time: time.Now()},
			{Repo: shop, Label: "hangar-env-setup", Number: 3, Time: time.Now().Add(-time.Hour)},
		}
	})
	w.advance(shop, "main", "main")
	w.start().await("the issue's comment", func() bool { return len(w.comments("acme/shop#7")) == 1 })
	w.must(w.server.poll(t.Context(), shop))
	jobs, err := findJobs(w.server.db, "id > 1 ORDER BY id")
	if w.must(err); len(jobs) != 2 || jobs[0].Kind != KindBuild || jobs[1].Trigger != "github:acme/shop#7" {
		t.Errorf("the jobs are %+v", jobs)
	}
	if waiting := w.inbox().PullRequests; len(waiting) != 1 || waiting[0].ID == 1 {
		t.Errorf("waiting: %+v", waiting)
	}
}

func TestAScopedJiraTokenWorksWithTheAddressOfTheSite(t *testing.T) {
	server := jiratest.New(t)
	server.AddIssue("SHOP-1")
	jira := Jira{URL: server.URL, Email: jiratest.Email, Token: jiratest.ScopedToken, gateway: server.Cloud()}
	if err := jira.comment(t.Context(), "SHOP-1", "mark", "Done."); err != nil || len(server.Comments("SHOP-1")) != 1 {
		t.Error(err, server.Comments("SHOP-1"))
	}
}

func TestAJiraStatusCountsInAnyLanguage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config.Jira.TriggerStatus = "In Progress"
	w.start()
	for i, test := range []struct {
		change string
		status int
	}{
		{`{"field":"status","from":"1","fromString":"To Do","to":"3","toString":"In Progress"}`, 202},
		{`{"field":"labels","from":null,"fromString":""}`, 202},
		{`{"field":"summary","fromString":"Old"}`, 200},
	} {
		body := jiraBody("jira:issue_updated", fmt.Sprint("SHOP-", i), "In Arbeit", `"hangar-env-setup"`, test.change)
		body = strings.Replace(body, `"status":{`, `"status":{"id":"3",`, 1)
		w.expect(test.status, "POST", "/hooks/jira", body, "X-Hub-Signature", sign(body))
	}
}

func TestTheDataFolderIgnoresItselfInGit(t *testing.T) {
	t.Parallel()
	parent := filepath.Dir(newWorld(t).start().config.DataDir)
	if err := exec.Command("git", "init", parent).Run(); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("git", "-C", parent, "status", "--porcelain").CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("%v: %s", err, out)
	}
}
