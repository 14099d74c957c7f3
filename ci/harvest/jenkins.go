package harvest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Jenkins harvests through the JSON API of a Jenkins server.
type Jenkins struct {
	// URL is that of a job, or of one of its builds.
	URL string
	// User and Token, if set, are sent to that server only.
	User, Token string
	// Client, if nil, is one that gives each request 15 minutes.
	Client *http.Client
}

type jenkinsBuild struct {
	Number  int
	Result  string
	Actions []struct {
		LastBuiltRevision struct{ SHA1 string }
		RemoteUrls        []string
	}
}

type jenkinsReport struct {
	Suites []struct {
		Cases []struct{ ClassName, Name, Status string }
	}
	// ChildReports has the modules of a Maven job.
	ChildReports []struct{ Result jenkinsReport }
}

const (
	// listedBuilds is the most that a job's "builds" holds.
	listedBuilds = 100
	buildTree    = "number,result,actions[lastBuiltRevision[SHA1],remoteUrls]"
	suitesTree   = "suites[cases[className,name,status]]"
)

var (
	jenkinsStatuses = map[string]ledger.Status{
		"PASSED": ledger.Passed, "FIXED": ledger.Passed, "FAILED": ledger.Failed, "REGRESSION": ledger.Failed, "SKIPPED": ledger.Skipped,
	}
	jobAndBuild = lazy.Compile(`^(.*/job/[^/]+)(?:/([^/]+))?/?$`)
	slugOfURL   = lazy.Compile(`([\w.-]+/[\w.-]+?)(?:\.git)?/?$`)
)

// Harvest reads the job's builds, or the one build that URL names.
func (j Jenkins) Harvest(ctx context.Context, req Request) (*Result, error) {
	address, err := url.Parse(j.URL)
	if err != nil || address.Host == "" || !jobAndBuild.MatchString(address.EscapedPath()) {
		return nil, errors.New("the address of a Jenkins job looks like https://host/job/NAME, with or without a build's number")
	}
	if password, given := address.User.Password(); given {
		j.User, j.Token = address.User.Username(), password
	}
	m := jobAndBuild().FindStringSubmatch(address.EscapedPath())
	j.URL = address.Scheme + "://" + address.Host + m[1]
	listed, err := j.builds(ctx, m[2], req.Commit)
	if err != nil {
		return nil, err
	}
	slug, err := j.repository(listed, req)
	if err != nil {
		return nil, err
	}
	var commits []string
	builds := map[string]jenkinsBuild{}
	for _, build := range listed {
		built := build.checkouts(req.Commit)[slug]
		if len(built) > 1 && len(commits) == 0 {
			return nil, fmt.Errorf("build %d checked %s out at %s: choose the commit with --ref", build.Number, slug, strings.Join(built, " and "))
		}
		if len(built) == 1 && !slices.Contains(commits, built[0]) {
			commits, builds[built[0]] = append(commits, built[0]), build
		}
	}
	if len(commits) == 0 {
		return nil, fmt.Errorf("%s has no finished build of %s", j.URL, cmp.Or(strings.TrimSpace(req.Repo+" "+req.Commit), "a git commit"))
	}
	return newest(commits, func(commit string) (*Result, error) {
		one, err := j.job(ctx, req.Ecosystems, builds[commit])
		if err != nil {
			return nil, err
		}
		return assemble(Request{Repo: cmp.Or(req.Repo, slug), Commit: commit, Cell: req.Cell, Command: req.Command, Ecosystems: req.Ecosystems}, []*job{one})
	})
}

// builds returns the build with a number, or else the job's newest. Jenkins loads the rest from
// disk, so they are asked for only if a commit is not among those.
func (j Jenkins) builds(ctx context.Context, number, commit string) ([]jenkinsBuild, error) {
	if number != "" {
		var build jenkinsBuild
		err := j.json(ctx, "/"+number, buildTree, &build)
		return []jenkinsBuild{build}, err
	}
	var page struct {
		Builds, AllBuilds []jenkinsBuild
		Jobs              []struct{ Name string }
	}
	if err := j.json(ctx, "", "jobs[name],builds["+buildTree+"]", &page); err != nil {
		return nil, err
	}
	if len(page.Builds) == 0 && len(page.Jobs) > 0 {
		example := max(slices.IndexFunc(page.Jobs, func(job struct{ Name string }) bool { return job.Name == "main" || job.Name == "master" }), 0)
		return nil, fmt.Errorf("%s is a folder or a multibranch project: give the address of one of its jobs, such as %[1]s/job/%s", j.URL, url.PathEscape(page.Jobs[example].Name))
	}
	if commit == "" || len(page.Builds) < listedBuilds || slices.ContainsFunc(page.Builds, func(b jenkinsBuild) bool { return len(b.checkouts(commit)) > 0 }) {
		return page.Builds, nil
	}
	err := j.json(ctx, "", "allBuilds["+buildTree+"]", &page)
	return page.AllBuilds, err
}

// checkouts maps each "owner/name" that a finished build checked out to its commits that start with prefix.
func (b jenkinsBuild) checkouts(prefix string) map[string][]string {
	found := map[string][]string{}
	for _, action := range b.Actions {
		commit := action.LastBuiltRevision.SHA1
		if jenkinsResults[b.Result] == "" || commit == "" || !strings.HasPrefix(commit, prefix) {
			continue
		}
		for _, remote := range action.RemoteUrls {
			if m := slugOfURL().FindStringSubmatch(remote); m != nil && !slices.Contains(found[m[1]], commit) {
				found[m[1]] = append(found[m[1]], commit)
			}
		}
	}
	return found
}

// repository says which of the builds' checkouts is the project, or "" if there is none. Pipelines also
// check out shared libraries and deployment repositories, in any order; a mirror may have another owner.
func (j Jenkins) repository(builds []jenkinsBuild, req Request) (string, error) {
	all := map[string][]string{}
	for _, build := range builds {
		maps.Copy(all, build.checkouts(req.Commit))
	}
	slugs := slices.Sorted(maps.Keys(all))
	if i := slices.IndexFunc(slugs, func(slug string) bool { return strings.EqualFold(slug, req.Repo) }); i >= 0 {
		return slugs[i], nil
	}
	named := slices.DeleteFunc(slices.Clone(slugs), func(slug string) bool {
		if req.Repo != "" {
			return !strings.EqualFold(path.Base(slug), path.Base(req.Repo))
		}
		return len(slugs) > 1 && !strings.Contains(strings.ToLower(j.URL)+"/", "/job/"+strings.ToLower(path.Base(slug))+"/")
	})
	switch {
	case len(named) == 1:
		return named[0], nil
	case len(slugs) == 0:
		return "", nil
	}
	return "", fmt.Errorf("%s checks out %s: name the project's repository, as OWNER/NAME", j.URL, strings.Join(slugs, ", "))
}

func (j Jenkins) job(ctx context.Context, set *tooling.Set, build jenkinsBuild) (*job, error) {
	name, _ := url.PathUnescape(path.Base(j.URL))
	number := fmt.Sprintf("/%d", build.Number)
	one := &job{name: name, conclusion: jenkinsResults[build.Result], refs: []string{j.URL + number + "/"}}
	err := get(ctx, j.Client, j.URL+number+"/consoleText", j.User, j.Token, func(body io.Reader) (err error) {
		if one.log, err = readLog(set, body); err == nil {
			// The first checkout in the log may be a shared library's.
			one.log.commit = ""
		}
		return err
	})
	if err != nil && !errors.Is(err, errGone) {
		return nil, fmt.Errorf("the log of %s: %w", j.URL+number, err)
	}
	var report jenkinsReport
	if err := j.json(ctx, number+"/testReport", suitesTree+",childReports[result["+suitesTree+"]]", &report); err != nil && !errors.Is(err, errGone) {
		return nil, err
	}
	return one, report.addTo(one)
}

func (r jenkinsReport) addTo(one *job) error {
	for _, suite := range r.Suites {
		var outcomes []ledger.Outcome
		for _, c := range suite.Cases {
			if jenkinsStatuses[c.Status] == "" {
				return fmt.Errorf("the test %q has the unknown status %q", c.Name, c.Status)
			}
			outcomes = append(outcomes, ledger.Outcome{Class: c.ClassName, Name: c.Name, Status: jenkinsStatuses[c.Status]})
		}
		one.reports = append(one.reports, outcomes)
	}
	for _, child := range r.ChildReports {
		if err := child.Result.addTo(one); err != nil {
			return err
		}
	}
	return nil
}

func (j Jenkins) json(ctx context.Context, page, tree string, v any) error {
	err := get(ctx, j.Client, j.URL+page+"/api/json?tree="+url.QueryEscape(tree), j.User, j.Token, func(body io.Reader) error {
		return json.NewDecoder(body).Decode(v)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", j.URL+page, err)
	}
	return nil
}
