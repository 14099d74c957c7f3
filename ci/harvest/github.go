package harvest

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger/tooling"
)

// GitHub harvests from GitHub Actions.
type GitHub struct {
	// API is the REST API's address; the default is github.com's.
	API string
	// Token is sent to API only. GitHub gives out logs and artifacts only with one.
	Token string
	// Client, if nil, is one that gives each request 15 minutes.
	Client *http.Client
	// Patience is the longest wait for a rate limit to end; the default is 15 minutes.
	Patience time.Duration
	// Log, if not nil, is told of each wait.
	Log io.Writer
}

type actions struct {
	set  *tooling.Set
	api  githubapi.Client
	repo string
}

var (
	conclusions = map[string]string{"success": "ok", "failure": "failed", "timed_out": "failed"}
	notLinux    = lazy.Compile(`(?i)^(?:windows|macos)`)
)

// Harvest reads the runs of the request's commit, or of the newest that were pushed to the default branch.
func (g GitHub) Harvest(ctx context.Context, req Request) (*Result, error) {
	if owner, name, named := strings.Cut(req.Repo, "/"); !named || notInName.MatchString(owner) || notInName.MatchString(name) {
		return nil, fmt.Errorf("%q is not a repository's owner/name", req.Repo)
	}
	a := actions{req.Ecosystems, githubapi.Client{API: g.API, Token: g.Token, HTTP: cmp.Or(g.Client, patient), Patience: g.Patience, Log: g.Log}, req.Repo}
	commits, err := a.commits(ctx, req.Commit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", req.Repo, err)
	}
	return newest(commits, func(commit string) (*Result, error) {
		jobs, err := a.jobs(ctx, commit)
		if err != nil {
			return nil, fmt.Errorf("%s at %.12s: %w", req.Repo, commit, err)
		}
		req.Commit = commit
		return assemble(req, jobs)
	})
}

func (a actions) commits(ctx context.Context, ref string) ([]string, error) {
	if len(ref) == 40 {
		return []string{ref}, nil
	}
	if ref != "" {
		commit, err := githubapi.Get[struct{ SHA string }](ctx, a.api, githubapi.Path(a.repo, "commits", ref)+"?per_page=1")
		return []string{commit.SHA}, explain(err)
	}
	repo, err := githubapi.Get[githubapi.Repository](ctx, a.api, githubapi.Path(a.repo))
	if err != nil {
		return nil, explain(err)
	}
	var commits []string
	err = a.runs(ctx, url.Values{"branch": {repo.DefaultBranch}, "event": {"push"}}, func(run workflowRun) bool {
		if !slices.Contains(commits, run.Commit) {
			commits = append(commits, run.Commit)
		}
		return len(commits) < maxCommits
	})
	return commits, err
}

func (a actions) runs(ctx context.Context, filter url.Values, each func(workflowRun) bool) error {
	filter.Set("status", "completed")
	return explain(githubapi.Pages(ctx, a.api, githubapi.Path(a.repo, "actions/runs"), filter, "workflow_runs", each))
}

// jobs reads the latest run of each workflow on a commit. A pull request's run builds a merge, and is left out.
func (a actions) jobs(ctx context.Context, commit string) ([]*job, error) {
	var runs []workflowRun
	err := a.runs(ctx, url.Values{"head_sha": {commit}}, func(run workflowRun) bool {
		again := slices.ContainsFunc(runs, func(r workflowRun) bool { return r.Workflow == run.Workflow })
		if !again && !strings.HasPrefix(run.Event, "pull_request") && conclusions[run.Conclusion] != "" {
			runs = append(runs, run)
		}
		return true
	})
	var all []*job
	for i := 0; i < len(runs) && err == nil; i++ {
		var jobs []*job
		if jobs, err = a.jobsOf(ctx, runs[i]); err == nil {
			err = a.addDeclared(ctx, runs[i], jobs)
		}
		if err == nil {
			err = a.addArtifacts(ctx, runs[i], jobs)
		}
		all = append(all, jobs...)
	}
	return all, err
}

func (a actions) jobsOf(ctx context.Context, run workflowRun) ([]*job, error) {
	listed, err := githubapi.All[workflowJob](ctx, a.api, githubapi.Path(a.repo, "actions/runs", run.ID, "jobs"), nil, "jobs")
	if err != nil {
		return nil, explain(err)
	}
	var jobs []*job
	for _, remote := range listed {
		j := &job{name: remote.Name, conclusion: conclusions[remote.Conclusion], foreign: slices.ContainsFunc(remote.Labels, notLinux.MatchString)}
		if j.conclusion == "" {
			continue
		}
		if remote.URL != "" {
			j.refs = []string{remote.URL}
		}
		err := a.download(ctx, githubapi.Path(a.repo, "actions/jobs", remote.ID, "logs"), func(body io.Reader) (err error) {
			j.log, err = readLog(a.set, body)
			return err
		})
		if errors.Is(err, errGone) {
			j.note("Its log has expired, so only the conclusion is known.")
		} else if err != nil {
			return nil, fmt.Errorf("the log of %q: %w", j.name, err)
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// file returns a file of a commit. One that is too large to be sent reads as empty.
func (a actions) file(ctx context.Context, commit, name string) (string, error) {
	file, err := githubapi.Get[struct{ Content []byte }](ctx, a.api, githubapi.Path(a.repo, "contents", name)+"?ref="+url.QueryEscape(commit))
	return string(file.Content), explain(err)
}

// addArtifacts gives each job the reports that it alone uploaded.
func (a actions) addArtifacts(ctx context.Context, run workflowRun, jobs []*job) error {
	artifacts, err := githubapi.All[artifact](ctx, a.api, githubapi.Path(a.repo, "actions/runs", run.ID, "artifacts"), nil, "artifacts")
	if err != nil {
		return explain(err)
	}
	// A run that was tried again lists each attempt's artifact, and the latest goes with its logs.
	slices.SortFunc(artifacts, func(x, y artifact) int {
		return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(y.ID, x.ID))
	})
	for _, artifact := range slices.CompactFunc(artifacts, func(x, y artifact) bool { return x.Name == y.Name }) {
		owners := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
			return len(jobs) > 1 && (j.log == nil || !j.log.uploaded(artifact.Name))
		})
		if len(owners) != 1 || artifact.Expired || artifact.Size > maxArtifact {
			continue
		}
		err := a.download(ctx, githubapi.Path(a.repo, "actions/artifacts", artifact.ID, "zip"), func(body io.Reader) error {
			return owners[0].addArtifact(artifact.Name, body)
		})
		if err != nil && !errors.Is(err, errGone) {
			return fmt.Errorf("the artifact %q: %w", artifact.Name, err)
		}
	}
	return nil
}

// maxArtifact is the size in bytes past which an artifact is taken for a build's product, and not fetched.
const maxArtifact = 256 << 20

// uploaded reports whether the job made an artifact. One that is stored unzipped has its file's name, which may be given as a pattern.
func (l *jobLog) uploaded(name string) bool {
	return slices.ContainsFunc(l.artifacts, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches || pattern == name
	})
}

// addArtifact reads the reports in a zip file, or a report that was uploaded with "archive: false".
func (j *job) addArtifact(name string, body io.Reader) error {
	dir, err := os.MkdirTemp("", "sag-artifact-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "artifact.xml"))
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(file, body)
	if err != nil {
		return err
	}
	var files fs.FS
	if files, err = zip.NewReader(file, size); errors.Is(err, zip.ErrFormat) && path.Ext(name) == ".xml" {
		files, err = os.DirFS(dir), nil
	}
	if err == nil {
		reports, unread := readReports(files)
		j.reports, err = append(j.reports, reports...), unread
	}
	if err != nil {
		j.note("The reports in the artifact %q are left out: %v.", name, err)
	}
	return nil
}

// download follows GitHub's redirect to storage, without the token.
func (a actions) download(ctx context.Context, resource string, use func(io.Reader) error) error {
	address, err := a.api.Locate(ctx, resource)
	if err != nil {
		return explain(err)
	}
	return get(ctx, a.api.HTTP, address, "", "", use)
}
