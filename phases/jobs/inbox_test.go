package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sag/sag/phases/envsetup"
)

func TestApprovalMergesOnlyTheValidatedCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	var done []Job
	for range 4 {
		done = append(done, w.finish(w.submit(envsetup.Job{}).ID, Succeeded))
	}
	before := w.github.Head(shop, "main")
	w.advance(shop, done[0].Result.Branch, "proposal")
	contains(t, w.expect(409, "POST", "/api/jobs/1/approve", ""), "validation_stale")

	// This branch moves between the server's look and its merge.
	w.onGitHub(func() {
		w.github.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/pulls/2/merge") {
				w.advance(shop, done[1].Result.Branch, "proposal")
			}
			return false
		}
	})
	contains(t, w.expect(409, "POST", "/api/jobs/2/approve", ""), "validation_stale")
	if w.github.Head(shop, "main") != before {
		t.Fatal("something was merged")
	}
	w.expect(200, "POST", "/api/jobs/3/approve", "")
	w.expect(200, "POST", "/api/jobs/3/approve", "")
	if w.github.Head(shop, "main") != done[2].Result.Commit || w.finish(5, Succeeded).Kind != KindBuild {
		t.Error("the validated commit was not merged and built")
	}

	w.expect(200, "POST", "/api/jobs/1/dismiss", "")
	closed := `{"action":"closed","pull_request":{"number":2},"repository":{"full_name":"acme/shop"}}`
	w.expect(200, "POST", "/hooks/github", closed, fromGitHub("pull_request", "1", closed)...)
	if waiting := w.inbox().PullRequests; len(waiting) != 1 || waiting[0].ID != 4 || waiting[0].Result.Packet == nil {
		t.Errorf("waiting: %+v", waiting)
	}
}

func TestAFailedBuildNeverReplacesAGoodOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t).start()
	// GitHub has none of the commits below, so a poll after one of them would see a push of its own.
	w.await("the first poll", func() bool {
		var polled int
		w.must(w.server.db.QueryRow("SELECT count(*) FROM polls WHERE head != ''").Scan(&polled))
		return polled > 0
	})
	pushes := 0
	push := func(status int, branch string) int64 {
		pushes++
		body := fmt.Sprintf(`{"ref":"refs/heads/%s","after":"%040d","repository":{"full_name":"Acme/Shop","default_branch":"main"}}`, branch, pushes)
		return decode[hookAnswer](w, w.expect(status, "POST", "/hooks/github", body, fromGitHub("push", fmt.Sprint(pushes), body)...)).Job
	}
	change := func(files string, want State) Job {
		t.Helper()
		w.runner.files.Store(&files)
		return w.finish(push(202, "main"), want)
	}
	expectGood := func(good Job, failed int) {
		t.Helper()
		got := decode[builds](w, w.expect(200, "GET", "/api/envbuilds?repo="+shop, ""))
		if got.Good.ID != good.ID || !slices.Equal(w.sandboxes(), []string{good.Build.Workspace}) || len(w.inbox().Failed) != failed {
			t.Fatalf("the good build is job %d, want %d; sandboxes %v; inbox %+v", got.Good.ID, good.ID, w.sandboxes(), w.inbox())
		}
	}
	push(200, "feature")
	good := change("one", Succeeded)
	if change("one", Succeeded).Build != nil {
		t.Error("unchanged files were built again")
	}
	change("bad", Failed)
	change("bad", Succeeded)
	expectGood(good, 1)
	if drift := w.finish(w.submit(envsetup.Job{Mode: envsetup.ModeDrift}).ID, Succeeded); drift.Result.Outcome != envsetup.Opened {
		t.Errorf("drift mode did not act on the failed build: %+v", drift.Result)
	}
	expectGood(change("two", Succeeded), 0)
	drift := w.finish(w.submit(envsetup.Job{Mode: envsetup.ModeDrift}).ID, Succeeded)
	if expectGood(drift, 0); drift.Result.Outcome != envsetup.NoChanges {
		t.Errorf("drift mode acted on a good build: %+v", drift.Result)
	}
}
