package jobs

import (
	"strings"
	"testing"

	"github.com/sag/sag/internal/browsertest"
	"github.com/sag/sag/phases/envsetup"
)

func TestTheInboxPage(t *testing.T) {
	t.Parallel()
	// The console tells of each page's status, so a refusal with any other than 409 fails the test.
	b, w := browsertest.New(t, "status of 409"), newWorld(t, "acme/site").start()
	contains(t, w.expect(200, "GET", "/api/inbox", ""), `{"secrets":[],"pull_requests":[],"failed":[]}`)
	w.finish(w.submit(envsetup.Job{Notes: "SECRET"}).ID, Succeeded)
	w.finish(w.submit(envsetup.Job{Repo: "acme/site", Notes: "FAIL"}).ID, Failed)
	w.expect(409, "POST", "/api/jobs/2/approve", "")
	before := w.github.Head(shop, "main")
	askToMerge := func() {
		t.Helper()
		b.Press("Review and approve")
		b.See("1 of 1 check passed", "<script>alert")
		b.Press("Approve and merge")
		b.See("Merge pull request 1 of acme/shop?")
	}

	b.Open(w.server.Link(w.url))
	b.See("PAY_KEY for acme/shop", "[~admin] <b>", "draft")
	askToMerge()
	b.Press("Merge it")
	b.See("The pull request was not merged", "until the secret PAY_KEY is supplied")
	b.Press("Back to Inbox")

	const value = "a-value-to-keep"
	b.Type("input[type=password]", value+"\r")
	b.See("Pull requests waiting", "!Secrets requested", "!"+value)
	if strings.Contains(w.expect(200, "GET", "/api/jobs", ""), value) {
		t.Error("the secret is shown")
	}
	askToMerge()
	if w.github.Head(shop, "main") != before {
		t.Fatal("it was merged before that was confirmed")
	}
	b.Press("Merge it")
	b.See("Pull request 1 of acme/shop: Approved and merged.", "!Pull requests waiting")
	if w.github.Head(shop, "main") != w.github.Head(shop, "proposal") {
		t.Error("the draft was not merged")
	}
	b.Press("Dismiss")
	b.See("Nothing is waiting")

	hanging := w.submit(envsetup.Job{Notes: "HANG"})
	b.See("In progress", "running")
	b.Press("Cancel…")
	b.Press("Cancel the job")
	w.finish(hanging.ID, Cancelled)
	b.See("Nothing is waiting")
}
