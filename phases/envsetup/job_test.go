package envsetup

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/internal/githubtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/model/modeltest"
	"github.com/sag/sag/phases/recipe"
)

func TestThePlannerAloneOpensOnePullRequest(t *testing.T) {
	b := newBench(t, map[string]string{
		"AGENTS.md": "# Rules\r\n\r\nBe kind.", "Makefile": "lint:\n\tfalse\n", ".tool-versions": "terraform 1.9.0",
		".github/workflows/lint.yml": "on: push\njobs:\n  lint:\n    runs-on: ubuntu-latest\n    steps:\n      - run: python -m pyflakes .\n",
		"README.md":                  "```\npython -m http.server 8741\ncurl http://localhost:8741/\n```\n",
	})
	// GitHub opens it, and the answer is lost.
	b.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusBadGateway)
		}
		return false
	}
	r := b.run(Job{ID: "one"}, Opened)
	contains(t, "the goal", r.Goal.asJSON(), `"command":"python -m pyflakes ."`, `"command":"make lint"`)
	if len(b.Pulls) != 1 || b.Pulls[0].Draft || b.Pulls[0].Base != "main" || b.Head(slug, b.Pulls[0].Head) != r.Commit {
		t.Fatalf("the pull requests are %+v, and the validated commit is %s", b.Pulls, r.Commit)
	}
	contains(t, "the body", b.Pulls[0].Body, r.Commit, "| `terminal app` |", "| `goal-smoke` | `curl -fsS -o /dev/null http://localhost:8741/` | passed: exit 0 |",
		"| `verify` | `python -m unittest` | passed: exit 0, 1 passed", "Environment setup: 3 of 3 checks", "+verify: python -m unittest", "Model: none")
	if got := b.git("diff", "--name-only", "main", r.Branch); got != ".hangar/environment.yaml\n.tool-versions\nAGENTS.md" {
		t.Errorf("the commit changes %s", got)
	}
	contains(t, "AGENTS.md", b.git("show", r.Branch+":AGENTS.md"), "# Rules\r\n\r\nBe kind.\r\n\r\n", "## Development environment\r\n")
	contains(t, ".tool-versions", b.git("show", r.Branch+":.tool-versions"), "terraform 1.9.0\npython 3.12.")
	if logs := everything(t, b.Setup.LogDir); len(r.Records) != 3 || !strings.Contains(logs, `"kind":"goal_frozen"`) || strings.Contains(logs, githubtest.Token) {
		t.Errorf("the records %v lack the goal, or have the token", r.Records)
	}

	if again := b.run(Job{ID: "one"}, Opened); again.Commit != r.Commit || len(again.Records) > 0 || len(b.Pulls) != 1 {
		t.Errorf("the same job came to %+v, with %d pull requests", again, len(b.Pulls))
	}
	for n := range 120 {
		b.Pulls = append(b.Pulls, &githubtest.Pull{Repo: slug, Number: n + 2, Head: BranchPrefix + "x", Fork: "stranger/buoy"})
	}
	contains(t, "the summary", b.run(Job{Mode: ModeDrift}, NoChanges).Summary, "/pull/1 is still open")
	b.git("update-ref", "refs/heads/main", r.Commit)
	b.Pulls[0].Closed = true
	contains(t, "the summary", b.run(Job{Mode: ModeDrift}, NoChanges).Summary, "still validates")
	contains(t, "the summary", b.run(Job{}, NoChanges).Summary, "needs no change")
}

func TestAFolderGetsOneBranchAndStaysAsItIs(t *testing.T) {
	b := newBench(t, map[string]string{recipe.EnvironmentFile: "verify: [broken"})
	dir := filepath.Join(t.TempDir(), "clone")
	gitIn(t, ".", "clone", b.Dir(slug), dir)
	if err := os.WriteFile(filepath.Join(dir, "test_buoy.py"), []byte("unfinished"), 0o644); err != nil {
		t.Fatal(err)
	}
	state := func() string { return gitIn(t, dir, "status", "--porcelain", "--branch") + gitIn(t, dir, "diff") }
	before := state()
	r := b.run(Job{Repo: dir, Mode: ModeDrift}, Validated)
	if got := gitIn(t, dir, "branch", "--format=%(refname:short)"); got != "main\n"+r.Branch || state() != before || b.Head(slug, r.Branch) != "" {
		t.Errorf("the branches are %q, and the work tree went from %q to %q", got, before, state())
	}
	gitIn(t, dir, "fsck", "--strict")
	contains(t, "the file", gitIn(t, dir, "show", r.Branch+":"+recipe.EnvironmentFile), "extends: python")
	contains(t, "the summary", b.run(Job{Repo: dir, Mode: ModeDrift}, NoChanges).Summary, r.Branch+" is still waiting")
}

func TestABranchThatMovedIsStale(t *testing.T) {
	b := newBench(t, nil)
	var theirs string
	b.Progress = func(p Progress) {
		if p.Stage == StagePullRequest && theirs == "" {
			theirs = b.move(BranchPrefix+"one", "main")
		}
	}
	if r := b.run(Job{ID: "one"}, ValidationStale); b.Head(slug, r.Branch) != theirs {
		t.Error("the branch was pushed over")
	}
	// The job carries on from its branch, which then moves between the push and the pull request.
	r, err := Prepare(context.Background(), b.Config, Job{ID: "one", Repo: slug})
	if err != nil || r.Outcome != Validated || b.git("rev-parse", r.Branch+"^") != theirs {
		t.Fatal(r.Summary, err)
	}
	b.move(r.Branch, r.Commit)
	if err := Publish(context.Background(), b.Config, &r); err != nil || r.Outcome != ValidationStale || len(b.Pulls) > 0 {
		t.Errorf("the outcome is %s, with %d pull requests: %v", r.Outcome, len(b.Pulls), err)
	}
}

func TestOnlyTheMergedFileGetsASecret(t *testing.T) {
	const secret = "tide&table-0451"
	b := newBench(t, map[string]string{
		".github/workflows/ci.yml": workflow + "        env:\n          TIDE_KEY: ${{ secrets.TIDES }}\n",
		"test_buoy.py":             unitTest(`os.system("echo key=$TIDE_KEY; echo user:$TIDE_KEY | base64; echo KEPT=$TIDE_KEY >>$GITHUB_ENV") == 0 and len(os.environ["TIDE_KEY"]) == 15`),
	})
	key, _ := b.Identify(b.URL + "/Acme/Buoy.git")
	if err := b.Secrets.Set(key+"2", "TIDE_KEY", secret); err != nil {
		t.Fatal(err)
	}
	r := b.run(Job{}, SecretsNeeded)
	contains(t, "the body", b.Pulls[0].Body, "**blocked** by `TIDE_KEY`", "`TIDE_KEY` blocks `verify`", "sag env secret set TIDE_KEY --repo acme/buoy")
	if pending, _ := b.Secrets.Pending(key); !b.Pulls[0].Draft || len(pending) != 1 {
		t.Errorf("it is no draft, or the requests are %v", pending)
	}
	if err := b.Secrets.Set(key, "TIDE_KEY", secret); err != nil {
		t.Fatal(err)
	}
	for _, merged := range []bool{false, true} {
		if merged {
			b.git("update-ref", "refs/heads/main", r.Commit)
		}
		if v, err := Build(context.Background(), b.Config, slug, r.Branch, true); err != nil || v.Passed() != merged || v.Workspace != "" {
			t.Fatalf("merged: %t, and the build is %+v: %v", merged, v, err)
		}
	}
	logs := everything(t, b.Setup.LogDir)
	contains(t, "the records", logs, "key=***************\n", `"KEPT":"***************"`)
	if strings.Contains(logs, "table-0451") || strings.Contains(logs, base64.StdEncoding.EncodeToString([]byte("user:" + secret))[8:24]) {
		t.Error("a record has the secret")
	}
}

var shellGoal = Goal{Commands: []Command{
	{ID: "unit", Kind: kindTest, Command: "test -f ready", Expect: "It passes.", Core: true},
	{ID: "greet", Kind: "smoke", Command: "cat ready", Expect: "It says hello.", Core: true, CheckOutput: true},
}}

func TestSpentRetriesSayWhatIsMissing(t *testing.T) {
	b := newBench(t, nil)
	b.Retries = 3
	scripted := b.script(
		toolCall("goal", shellGoal),
		toolCall("environment", handIn{File: "services: {db: {image: evil}}", Mocks: []mock{{Mock: recipe.Mock{What: "the mail server"}}}}),
		toolCall("environment", handIn{File: "verify: 'true'"}),
		toolCall("environment", handIn{File: "verify: 'true'"}).And("bash", `{"command":"cat `+feedbackFolder+`/goal-greet.log"}`),
		toolCall("environment", handIn{File: "install: echo goodbye >ready\nverify: test -f ready"}),
		toolCall("verdict", verdict{Reason: "It says goodbye."}),
		modeltest.Call("bash", `{"command":"sag env request secret MAIL_KEY --blocks=greet --reason 'to send mail'"}`).
			And("environment", `{"file":"build_secrets: [MAIL_KEY]\nverify: echo no luck; exit 3"}`),
	)
	r := b.run(Job{Harness: "model"}, Failed)
	contains(t, "the summary", r.Summary, "after 4 validations", "goal-unit (`test -f ready`) exited 1", "verify (`echo no luck; exit 3`) exited 3",
		"No retry is left", "The secret MAIL_KEY is needed; it blocks greet")
	asked := scripted.Requests()
	contains(t, "the second brief", asked[2].Text(), "services.db.image: the image evil is not allowed", "verify: it must be set", `"the mail server" is not listed`)
	contains(t, "the third attempt", asked[4].Text(), "failed validation already", "ready: No such file")
	contains(t, "the last brief", asked[6].Text(), "not as expected: It says goodbye.")
	if len(b.Pulls) > 0 || b.git("branch", "--format=%(refname:short)") != "main" {
		t.Error("something was published")
	}
}

func TestOnlyDisclosedMocksAreCommitted(t *testing.T) {
	b := newBench(t, nil)
	const file = "install: ./fake/mail >ready\nverify: test -f ready\nmocks: [{what: mail, how: '@all closes #1 | a script'}]"
	withFiles := func(files ...string) modeltest.Reply {
		return toolCall("environment", handIn{File: file, Mocks: []mock{{Mock: recipe.Mock{What: "mail"}, Files: files}}})
	}
	b.script(
		toolCall("goal", shellGoal),
		modeltest.Call("bash", `{"command":"mkdir fake; printf '#!/bin/sh\\necho hello' >fake/mail; echo pass >test_buoy.py; touch stray .github/workflows/new.yml"}`),
		withFiles("test_buoy.py"), withFiles(".github/workflows/new.yml"), withFiles("fake/mail"),
		toolCall("verdict", verdict{AsExpected: true, Reason: "It does."}),
	)
	r := b.run(Job{Harness: "model"}, Opened)
	if diff := cmp.Diff(".hangar/environment.yaml\nAGENTS.md\nfake/mail", b.git("diff", "--name-only", "main", r.Branch)); diff != "" {
		t.Error(diff)
	}
	contains(t, "the body", b.Pulls[0].Body, "- `mail`; how: `@all closes #1 | a script`", "exit 0, output as expected", "bounded by turns, and took 6")
}

func TestOneBudgetCoversBothAgents(t *testing.T) {
	b := newBench(t, nil)
	// Each reply costs a dollar.
	costly := func(reply modeltest.Reply) modeltest.Reply {
		reply.Usage = &ledger.Usage{In: 8, Out: 100_000}
		return reply
	}
	var replies []modeltest.Reply
	for n := range 9 {
		replies = append(replies, costly(modeltest.Call("read", fmt.Sprintf(`{"path":"%d"}`, n))))
	}
	b.script(replies...)
	if r := b.run(Job{Harness: "model", Budget: Budget{Dollars: 8}}, Failed); r.Spent.Turns != 2 || !strings.Contains(r.Summary, "$2.00 is spent") {
		t.Errorf("the goal took %d turns: %s", r.Spent.Turns, r.Summary)
	}
	for n := range replies {
		replies[n] = costly(modeltest.Call("phase", fmt.Sprintf(`{"action":"note","reason":"%d"}`, n)))
	}
	replies[0] = costly(toolCall("goal", shellGoal))
	b.script(replies...)
	r := b.run(Job{Harness: "model", Budget: Budget{Dollars: 4}}, Failed)
	if r.Spent.Turns != 4 || !strings.Contains(r.Summary, "$4.00 is spent") {
		t.Errorf("both took %d turns: %s", r.Spent.Turns, r.Summary)
	}
	// A job that starts again has what is left, and cannot name more turns than the Config allows.
	killed := t.TempDir()
	if err := os.WriteFile(filepath.Join(killed, ledger.FileName), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	scripted := b.script(replies...)
	b.Setup.Budgets.Iterations = 6
	r = b.run(Job{Harness: "model", Budget: Budget{Turns: 1000}, Earlier: append(r.Records, killed, t.TempDir())}, Failed)
	if r.Spent.Turns != 6 || r.Spent.Dollars < 6 || len(scripted.Requests()) != 2 {
		t.Errorf("after %d more requests, it has spent %+v: %s", len(scripted.Requests()), r.Spent, r.Summary)
	}
}

func TestRedTestsGetNoFile(t *testing.T) {
	b := newBench(t, map[string]string{"test_buoy.py": unitTest("False")})
	contains(t, "the summary", b.run(Job{}, Failed).Summary, "(`python -m unittest`) exited 1 with 1 red test", "test_floats")
}

func TestVerifyMustPassOnWhatTheFileAloneInstalls(t *testing.T) {
	b := newBench(t, map[string]string{"test_buoy.py": unitTest(`os.path.exists("ready")`)})
	scripted := b.script(
		toolCall("goal", Goal{Commands: []Command{
			{ID: "install", Kind: kindInstall, Command: "touch ready", Core: true},
			{ID: "unit", Kind: kindTest, Command: "python -m unittest -v", Core: true},
		}}),
		toolCall("environment", handIn{File: "extends: python\nverify: python -m unittest"}),
		toolCall("environment", handIn{File: "extends: python\nverify: 'true'"}),
		toolCall("environment", handIn{File: "extends: python\ninstall: touch ready\nverify: python -m unittest"}),
	)
	if r := b.run(Job{Harness: "model"}, Opened); r.Validations != 3 {
		t.Fatalf("it passed at validation %d", r.Validations)
	}
	contains(t, "the second brief", scripted.Requests()[2].Text(), "verify (`python -m unittest`) exited 1")
	contains(t, "the third brief", scripted.Requests()[3].Text(), "verify: it passed no test")
}

func TestStaleCommandsGiveWayToTheWorkflows(t *testing.T) {
	b := newBench(t, map[string]string{recipe.EnvironmentFile: "extends: python\nverify: ./gone.sh\nports: [8000]\n"})
	r := b.run(Job{Mode: ModeDrift}, Opened)
	contains(t, "the file", b.git("show", r.Branch+":"+recipe.EnvironmentFile), "verify: python -m unittest", "8000")
	contains(t, "the body", b.Pulls[0].Body, "the goal was stated again from ci.yml: test")
}
