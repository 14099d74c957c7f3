package envsetup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/internal/lazy"
)

const title = "Add a validated development environment"

// findEarlier ends a job whose own pull request is there already, and in drift mode one for which another set-up is waiting.
// It fails a job whose token could not publish, before anything is spent.
func (j *job) findEarlier(ctx context.Context) error {
	branch := BranchPrefix + j.ID
	if j.place.folder != "" {
		waiting, err := j.base.Branches(ctx, BranchPrefix, true)
		if delete(waiting, branch); len(waiting) > 0 && j.Mode == ModeDrift {
			j.end(NoChanges, "The branch %s is still waiting to be merged.", slices.Sorted(maps.Keys(waiting))[0])
		}
		return err
	}
	api, err := j.config.GitHub.Client(ctx, j.place.slug)
	if err != nil {
		return err
	}
	if err := api.CheckRights(ctx, j.place.slug, githubapi.Contents, githubapi.Pulls); err != nil {
		return err
	}
	own, err := findPull(ctx, api, j.place.slug, branch)
	if own != nil {
		j.result.Base, j.result.Branch = own.Base.Ref, branch
		if found := regexp.MustCompile(validatedCommit).FindStringSubmatch(own.Body); found != nil {
			j.result.Commit = found[1]
		}
		j.result.settle(own)
	}
	if err != nil || own != nil || j.Mode != ModeDrift {
		return err
	}
	return githubapi.Pages(ctx, api, githubapi.Path(j.place.slug, "pulls"), url.Values{"state": {"open"}}, "", func(pull githubapi.Pull) bool {
		// Anyone can give a fork's branch such a name.
		if strings.HasPrefix(pull.Head.Ref, BranchPrefix) && pull.Head.Repo.ID == pull.Base.Repo.ID {
			j.end(NoChanges, "The set-up pull request %s is still open.", pull.URL)
		}
		return j.result.Outcome == ""
	})
}

// findPull returns the pull request of a branch, open or not, or nil.
func findPull(ctx context.Context, api githubapi.Client, repo, branch string) (*githubapi.Pull, error) {
	owner, _, _ := strings.Cut(repo, "/")
	filter := url.Values{"state": {"all"}, "head": {owner + ":" + branch}}
	pulls, err := githubapi.Get[[]githubapi.Pull](ctx, api, githubapi.Path(repo, "pulls")+"?"+filter.Encode())
	if err != nil {
		return nil, fmt.Errorf("cannot read the pull requests of %s: %w", repo, err)
	}
	// GitHub ignores a filter that it cannot resolve.
	if i := slices.IndexFunc(pulls, func(pull githubapi.Pull) bool { return pull.Head.Ref == branch }); i >= 0 {
		return &pulls[i], nil
	}
	return nil, nil
}

// workflowRight matches GitHub's refusal of a branch whose workflows are not the default branch's.
var workflowRight = lazy.Compile(`(?i)create or update workflow`)

// push publishes the branch of a draft that passed.
func (j *job) push(ctx context.Context, d *draft) error {
	r := &j.result
	diff, err := d.source.Diff(ctx, j.base.Repository().Commit)
	if err != nil {
		return err
	}
	if diff == "" {
		j.end(NoChanges, "%s", strings.Join(append([]string{"The environment file needs no change."}, j.result.secretLines()...), "\n"))
		return nil
	}
	r.Base, r.Branch, r.Commit, r.Spent = j.base.Branch(), BranchPrefix+j.ID, d.validation.Commit, j.meter.Spending
	r.Packet = newPacket(r, diff)
	j.config.tell(StagePullRequest, "", "branch %s at %.12s", r.Branch, r.Commit)
	remote, err := j.config.remote(ctx, j.place)
	if err != nil {
		return err
	}
	switch err := d.source.Publish(ctx, remote, r.Branch); {
	case errors.Is(err, git.ErrMoved):
		r.stale()
	case err != nil && workflowRight.MatchString(err.Error()):
		return fmt.Errorf("cannot publish the branch %s: a workflow changed on %s during the set-up; run it again, or give the token the permission Workflows: write: %w", r.Branch, r.Base, err)
	case err != nil:
		return fmt.Errorf("cannot publish the branch %s: %w", r.Branch, err)
	case remote == "" && !d.validation.Passed():
		j.end(SecretsNeeded, "The branch %s has the environment, at %.12s, and only secrets block it.\n%s", r.Branch, r.Commit, strings.Join(j.result.secretLines(), "\n"))
	default:
		j.end(Validated, "The branch %s has the validated environment, at %.12s.", r.Branch, r.Commit)
	}
	return nil
}

func (r *Result) stale() {
	r.Outcome, r.Summary = ValidationStale, fmt.Sprintf("The branch %s moved after %.12s was validated. Run the set-up again.", r.Branch, r.Commit)
}

// Publish opens the pull request of a Result that Prepare left as Validated, or finds the one that
// is there, and brings the Result up to date. It leaves a folder's Result, and any other, as it is.
func Publish(ctx context.Context, config Config, r *Result) error {
	if r.Outcome != Validated || r.Repo == "" {
		return nil
	}
	api, err := config.GitHub.Client(ctx, r.Repo)
	if err != nil {
		return err
	}
	var pull *githubapi.Pull
	// Each try looks first, because a request that failed may still have opened it.
	err = api.Retry(ctx, func() (err error) {
		once := api
		once.Once = true
		pull, err = openPull(ctx, once, r)
		return err
	})
	switch {
	case errors.Is(err, git.ErrMoved):
		r.stale()
	case err != nil:
		return fmt.Errorf("the branch %s is pushed, and its pull request could not be opened: %w", r.Branch, err)
	default:
		r.settle(pull)
		config.tell(StagePullRequest, "", "%s", pull.URL)
	}
	return nil
}

func openPull(ctx context.Context, api githubapi.Client, r *Result) (*githubapi.Pull, error) {
	pull, err := findPull(ctx, api, r.Repo, r.Branch)
	if pull != nil || err != nil {
		return pull, err
	}
	ref, err := githubapi.Get[githubapi.Ref](ctx, api, githubapi.Path(r.Repo, "git/ref/heads", r.Branch))
	if err != nil && githubapi.Status(err) != http.StatusNotFound {
		return nil, err
	} else if ref.Object.SHA != r.Commit {
		return nil, git.ErrMoved
	}
	repo, err := githubapi.Get[githubapi.Repository](ctx, api, githubapi.Path(r.Repo))
	if err != nil {
		return nil, err
	}
	pull = new(githubapi.Pull)
	_, err = api.Do(ctx, http.MethodPost, githubapi.Path(r.Repo, "pulls"), map[string]any{
		"title": title, "head": r.Branch, "base": repo.DefaultBranch, "body": r.Markdown(), "draft": !r.Validation.Passed(),
	}, pull)
	return pull, err
}

// settle ends a Result with its pull request.
func (r *Result) settle(pull *githubapi.Pull) {
	r.Base = pull.Base.Ref
	r.PullRequest = &PullRequest{Number: pull.Number, URL: pull.URL, Draft: pull.Draft, Body: pull.Body}
	switch {
	case pull.Head.SHA != r.Commit:
		r.stale()
	case pull.Draft:
		r.Outcome = SecretsNeeded
		r.Summary = strings.Join(append([]string{"Opened " + pull.URL + " as a draft, because only secrets block."}, r.secretLines()...), "\n")
	default:
		r.Outcome, r.Summary = Opened, fmt.Sprintf("Opened %s, validated at %.12s.", pull.URL, r.Commit)
	}
}
