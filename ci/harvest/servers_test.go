package harvest

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci"
)

type object = map[string]any

const tideReport = `<testsuite><testcase classname="acme.TideTest" name="high"><failure/></testcase><testcase classname="acme.TideTest" name="high"/>
<testcase classname="acme.TideTest" name="low"/><testcase classname="acme.TideTest" name="low"><skipped/></testcase></testsuite>`

// fakeGitHub has two commits. The newer one's logs have expired. It serves lists one item a page.
type fakeGitHub struct {
	workflow string
	// limits are handed out before any answer.
	limits []func(http.ResponseWriter)
	// unzipped has the report uploaded with "archive: false". busy is how often the storage fails first.
	unzipped bool
	busy     int
}

func (g *fakeGitHub) start(t *testing.T) GitHub {
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	for name, content := range map[string]string{"target/surefire-reports/TEST-acme.TideTest.xml": tideReport, "pom.xml": "<project/>"} {
		file, _ := packer.Create(name)
		_, _ = file.Write([]byte(content))
	}
	_ = packer.Close()
	stored := map[string]string{
		"/jobs/11": strings.ReplaceAll(actionsLog(commitA, "mvn -B verify -Djdk=17", mavenOutput, "windows"), "Tests run: 3", "Tests run: 9"),
		"/jobs/12": actionsLog(commitA, "mvn -B verify -Djdk=17", mavenOutput, "linux"), "/artifacts/5": archive.String(),
	}
	report := "linux"
	if g.unzipped {
		report, stored["/artifacts/5"] = "junit.xml", tideReport
		stored["/jobs/12"] = regexp.MustCompile(`(?m)^(.*  )name: linux`).ReplaceAllString(stored["/jobs/12"], "${1}path: target/*.xml\n${1}archive: false")
	}
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token was sent to the storage")
		}
		if g.busy--; g.busy >= 0 {
			http.Error(w, "ServerBusy", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, stored[r.URL.Path])
	}))
	t.Cleanup(storage.Close)

	list := func(w http.ResponseWriter, r *http.Request, key string, items ...object) {
		query := r.URL.Query()
		page, _ := strconv.Atoi(query.Get("page"))
		if page = max(page, 1); page < len(items) {
			query.Set("page", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
		}
		_ = json.NewEncoder(w).Encode(object{"total_count": len(items), key: items[min(page-1, len(items)):min(page, len(items))]})
	}
	run := func(id int, commit, event string) object {
		return object{"id": id, "workflow_id": 7, "head_sha": commit, "event": event, "conclusion": "success", "path": ".github/workflows/ci.yml"}
	}
	const repo = "/api/v3/repos/acme/tide"
	mux := http.NewServeMux()
	mux.HandleFunc(repo, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"default_branch":"trunk"}`) })
	mux.HandleFunc("/api/v3/repos/acme/renamed/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, strings.Replace(r.RequestURI, "renamed", "tide", 1), http.StatusMovedPermanently)
	})
	mux.HandleFunc(repo+"/commits/release/1.0", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"sha":%q}`, commitA) })
	mux.HandleFunc(repo+"/actions/runs", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, "workflow_runs", map[string][]object{
			"trunk": {run(2, commitB, "push"), run(1, commitA, "push")},
			commitB: {run(2, commitB, "push")}, commitA: {run(3, commitA, "pull_request"), run(1, commitA, "push")},
		}[r.FormValue("branch")+r.FormValue("head_sha")]...)
	})
	mux.HandleFunc(repo+"/actions/runs/{run}/jobs", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("run"))
		list(w, r, "jobs",
			object{"id": id*10 + 1, "name": "build (windows)", "conclusion": "success", "labels": []string{"windows-latest"}},
			object{"id": id*10 + 2, "name": "build (linux)", "conclusion": "success", "labels": []string{"ubuntu-latest"}},
			object{"id": id*10 + 3, "name": "deploy", "conclusion": "skipped"})
	})
	mux.HandleFunc(repo+"/actions/runs/{run}/artifacts", func(w http.ResponseWriter, r *http.Request) {
		list(w, r, "artifacts", object{"id": 4, "name": "windows", "expired": true}, object{"id": 5, "name": report, "expired": r.PathValue("run") != "1"})
	})
	mux.HandleFunc(repo+"/actions/{kind}/{id}/{what}", func(w http.ResponseWriter, r *http.Request) {
		if name := "/" + r.PathValue("kind") + "/" + r.PathValue("id"); stored[name] != "" {
			http.Redirect(w, r, storage.URL+name+"?sig=secret", http.StatusFound)
		} else {
			http.Error(w, `{"message":"Gone"}`, http.StatusGone)
		}
	})
	mux.HandleFunc(repo+"/contents/.github/workflows/ci.yml", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"type": "file", "encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(g.workflow))})
	})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case len(g.limits) > 0:
			g.limits[0](w)
			g.limits = g.limits[1:]
		case r.Header.Get("Authorization") != "Bearer token" && strings.HasSuffix(r.URL.Path, "/logs"):
			http.Error(w, `{"message":"Must have admin rights to Repository."}`, http.StatusForbidden)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(api.Close)
	return GitHub{API: api.URL + "/api/v3", Token: "token"}
}

func primaryLimit(reset time.Duration) func(http.ResponseWriter) {
	return func(w http.ResponseWriter) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", strconv.FormatInt(time.Now().Add(reset).Unix(), 10))
		http.Error(w, `{"message":"API rate limit exceeded"}`, http.StatusForbidden)
	}
}

func secondaryLimit(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, `{"documentation_url":"https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"}`, http.StatusTooManyRequests)
}

const tideWorkflow = "jobs:\n  build:\n    steps:\n      - run: mvn -B verify -Djdk=${{ matrix.jdk }}\n        working-directory: ./core\n"

func TestGitHubPicksTheNewestUsableCommit(t *testing.T) {
	g := &fakeGitHub{workflow: tideWorkflow, limits: []func(http.ResponseWriter){primaryLimit(0), secondaryLimit}}
	result, err := g.start(t).Harvest(t.Context(), Request{Repo: "acme/tide"})
	if err != nil {
		t.Fatal(err)
	}
	want := &ci.Cell{
		ID: "build (linux)", Build: "ok", Grade: "A", Executed: 3, Flaky: 1, Skipped: 1, Command: "mvn -B verify -Djdk=17",
		ExecutedIDs: []string{"acme.TideTest#high", "acme.TideTest#low", "acme.TideTest#low [duplicate-name 2]"},
		FlakyIDs:    []string{"acme.TideTest#high"}, Modules: []string{"Tide Tables"}, ModulesBasis: "log",
	}
	if diff := cmp.Diff(want, result.Target.Matched()); diff != "" {
		t.Error(diff)
	}
	if result.Task.SHA != commitA || result.Task.Steps[0].Cwd != "core" || len(result.Target.Cells) != 2 {
		t.Errorf("got %+v\nand %+v", result.Task, result.Target)
	}
}

func TestGitHubFindsTheReports(t *testing.T) {
	for name, test := range map[string]struct {
		github fakeGitHub
		repo   string
	}{
		"unzipped": {fakeGitHub{unzipped: true}, "acme/tide"}, "busy storage": {fakeGitHub{busy: 1}, "acme/tide"}, "renamed": {repo: "acme/renamed"},
	} {
		result, err := test.github.start(t).Harvest(t.Context(), Request{Repo: test.repo, Commit: "release/1.0"})
		if err != nil || len(result.Target.Matched().ExecutedIDs) != 3 {
			t.Errorf("%s: %v, %s", name, err, jsonOf(t, result))
		}
	}
}

func TestGitHubSeesContinueOnError(t *testing.T) {
	g := &fakeGitHub{workflow: tideWorkflow + "        continue-on-error: true\n"}
	result, err := g.start(t).Harvest(t.Context(), Request{Repo: "acme/tide", Commit: commitA})
	if err != nil {
		t.Fatal(err)
	}
	// A green conclusion no longer shows that the red outcome was retried.
	if cell := result.Target.Matched(); !cell.Laundered || cell.Red != 1 || cell.Flaky != 0 || cell.Build != "failed" {
		t.Errorf("got %+v", cell)
	}
}

func TestGitHubErrorsSayWhatToDo(t *testing.T) {
	for want, c := range map[string]struct {
		req       Request
		anonymous bool
		limits    []func(http.ResponseWriter)
	}{
		"its log is gone":             {req: Request{Repo: "acme/tide", Commit: commitB}},
		"set GITHUB_TOKEN":            {req: Request{Repo: "acme/tide"}, anonymous: true},
		"rate limit ends in 1h":       {req: Request{Repo: "acme/tide"}, limits: []func(http.ResponseWriter){primaryLimit(90 * time.Minute)}},
		"acme/other: it is not there": {req: Request{Repo: "acme/other"}},
		`called "lint"`:               {req: Request{Repo: "acme/tide", Commit: commitA, Cell: "lint"}},
		"not a repository's":          {req: Request{Repo: "acme/tide/../x"}},
	} {
		source := (&fakeGitHub{limits: c.limits}).start(t)
		if c.anonymous {
			source.Token = ""
		}
		if _, err := source.Harvest(t.Context(), c.req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestJenkins(t *testing.T) {
	build := func(number int, result any, commit string) object {
		return object{"_class": "org.jenkinsci.plugins.workflow.job.WorkflowRun", "number": number, "result": result, "actions": []object{
			{}, {"lastBuiltRevision": object{"SHA1": strings.Repeat("c", 40)}, "remoteUrls": []string{"https://git.example.org/acme/pipelines.git"}},
			{"lastBuiltRevision": object{"SHA1": commit}, "remoteUrls": []string{"https://git.example.org/acme/tide.git"}},
		}}
	}
	cases := []object{
		{"className": "acme.TideTest", "name": "high", "status": "FIXED"}, {"className": "acme.TideTest", "name": "low", "status": "PASSED"},
		{"className": "acme.TideTest", "name": "neap", "status": "SKIPPED"},
	}
	const job = "/job/acme/job/tide"
	pages := map[string]any{
		job + "/api/json":              object{"builds": []object{build(9, nil, commitB), build(8, "ABORTED", commitB), build(7, "SUCCESS", commitA)}},
		job + "/7/api/json":            build(7, "SUCCESS", commitA),
		job + "/7/testReport/api/json": object{"childReports": []object{{"result": object{"suites": []object{{"cases": cases}}}}}},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, token, _ := r.BasicAuth(); {
		case user != "reader" || token != "secret":
			http.Error(w, "Authentication required", http.StatusForbidden)
		case r.URL.Path == job+"/7/consoleText":
			fmt.Fprint(w, "[2026-01-31T12:00:00.000Z] + /opt/maven/bin/mvn -B -Dmaven.repo.local=/var/m2 clean verify\n"+mavenOutput+"Finished: SUCCESS\n")
		case pages[r.URL.Path] != nil && r.FormValue("tree") != "":
			_ = json.NewEncoder(w).Encode(pages[r.URL.Path])
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	withPassword := strings.Replace(server.URL, "://", "://reader:secret@", 1)
	for _, source := range []Jenkins{{URL: server.URL + job + "/", User: "reader", Token: "secret"}, {URL: withPassword + job + "/7/"}} {
		result, err := source.Harvest(t.Context(), Request{})
		if err != nil {
			t.Fatal(err)
		}
		want := &ci.Task{SchemaVersion: 1, Repo: "acme/tide", SHA: commitA, Steps: []ci.TaskStep{
			{ID: "ci-step-1", Runner: "maven", Argv: []string{"mvn", "-B", "clean", "verify"}, Cwd: ".", MavenVersion: "3.9.9"},
		}}
		if diff := cmp.Diff(want, result.Task); diff != "" {
			t.Error(diff)
		}
		if cell := result.Target.Matched(); len(cell.ExecutedIDs) != 3 || cell.Skipped != 1 || strings.Contains(jsonOf(t, result), "secret") {
			t.Errorf("got %+v", result.Target)
		}
	}
	if _, err := (Jenkins{URL: server.URL + job}).Harvest(t.Context(), Request{}); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("without a token: %v", err)
	}
}

func TestJenkinsFindsTheProjectAndItsBuild(t *testing.T) {
	build := func(commit string, repos ...string) object {
		actions := []object{{"lastBuiltRevision": object{"SHA1": commit}, "remoteUrls": []string{"git@git.example.org:acme/tide.git"}}}
		for _, repo := range repos {
			actions = append(actions, object{"lastBuiltRevision": object{"SHA1": strings.Repeat("c", 40)}, "remoteUrls": []string{"https://git.example.org/" + repo}})
		}
		return object{"number": 1, "result": "SUCCESS", "actions": actions}
	}
	jobs := map[string][]object{
		"tide": {build(commitA, "acme/gitops")}, "nightly": {build(commitA, "acme/gitops")}, "pages": {build(commitA, "acme/tide")},
		"busy": append(slices.Repeat([]object{build(commitB)}, 100), build(commitA)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, page, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/job/"), "/")
		switch builds := jobs[name]; {
		case page == "1/consoleText":
			fmt.Fprint(w, "+ mvn -B verify\n"+mavenOutput+"Finished: SUCCESS\n")
		case page != "api/json":
			http.NotFound(w, r)
		case builds == nil:
			fmt.Fprint(w, `{"jobs":[{"name":"PR-7"},{"name":"main"}]}`)
		case strings.Contains(r.FormValue("tree"), "allBuilds["):
			_ = json.NewEncoder(w).Encode(object{"allBuilds": builds})
		default:
			_ = json.NewEncoder(w).Encode(object{"builds": builds[:min(len(builds), 100)]})
		}
	}))
	defer server.Close()
	for _, test := range []struct {
		job     string
		req     Request
		problem string
	}{
		{job: "tide"}, {job: "nightly", problem: "checks out acme/gitops, acme/tide: name"},
		{job: "nightly", req: Request{Repo: "acme/tide"}}, {job: "nightly", req: Request{Commit: commitA[:8]}},
		{job: "pages", problem: "--ref"}, {job: "busy", req: Request{Commit: commitA}}, {job: "branches", problem: "/job/branches/job/main"},
	} {
		result, err := Jenkins{URL: server.URL + "/job/" + test.job}.Harvest(t.Context(), test.req)
		if err == nil && (test.problem != "" || result.Task.Repo != "acme/tide" || result.Task.SHA != commitA) ||
			err != nil && (test.problem == "" || !strings.Contains(err.Error(), test.problem)) {
			t.Errorf("%+v: %v, %s", test, err, jsonOf(t, result))
		}
	}
}
