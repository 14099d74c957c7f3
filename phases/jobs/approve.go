package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/http"
	"slices"

	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/phases/envsetup"
)

// The events of an approval.
const (
	approvedMerged = "Approved and merged."
	approvedQueued = "Approved, and added to the merge queue."
)

// approve merges a job's pull request, and has the merged file built. One that joins a merge queue
// stays in the inbox until GitHub has merged it.
func (s *Server) approve(c *call, _ none) (Job, error) {
	job, err := getJob(s.db, c.id())
	if err != nil {
		return job, err
	}
	if !job.approvable() {
		return job, refuse(http.StatusConflict, "job %d has no validated pull request", job.ID)
	}
	if _, err := s.config.repository(job.Request.Repo); err != nil {
		return job, err
	}
	queued, err := s.merge(context.WithoutCancel(c.Context()), job)
	switch {
	case errors.As(err, new(*Error)):
		return job, err
	case err != nil:
		return job, refuse(http.StatusBadGateway, "the pull request could not be merged: %v", err)
	case queued:
		return job, addEvent(s.db, job.ID, "stage", approvedQueued)
	}
	if _, _, err := s.submit(buildAfter(triggerPush, job.Request.Repo, nil)); err != nil {
		return job, err
	}
	job.Inbox = false
	return job, errors.Join(addEvent(s.db, job.ID, "stage", approvedMerged), s.pullClosed(job.Request.Repo, job.pull().Number))
}

// These match the rules that GitHub names when it refuses a merge.
var (
	needsSignature = lazy.Compile(`(?i)signature|signed commit`)
	needsQueue     = lazy.Compile(`(?i)merge queue`)
)

func (s *Server) merge(ctx context.Context, job Job) (queued bool, err error) {
	repo, number := job.Request.Repo, job.pull().Number
	client, err := s.config.github(ctx, repo)
	if err != nil {
		return false, err
	}
	stale := refuse(http.StatusConflict, "%s: the pull request has changed since %.12s was validated; run the set-up again", envsetup.ValidationStale, job.Result.Commit)
	pull, err := githubapi.Get[githubapi.Pull](ctx, client, githubapi.Path(repo, "pulls", number))
	if err != nil {
		return false, err
	}
	head := pull.Head.SHA
	same, err := sameContent(ctx, client, repo, head, job.Result.Commit)
	switch {
	case err != nil:
		return false, err
	case !same || pull.Base.Ref != job.Result.Base:
		return false, stale
	case pull.Merged:
		return false, nil
	case pull.State == "closed":
		return false, errors.Join(refuse(http.StatusConflict, "the pull request was closed"), s.pullClosed(repo, number))
	case pull.Draft:
		if err := s.undraft(ctx, client, job, pull); err != nil {
			return false, err
		}
	}
	// With the commit named, GitHub refuses a branch that has moved since the look above.
	merge := func() error {
		_, err := client.Do(ctx, http.MethodPut, githubapi.Path(repo, "pulls", number, "merge"), object{"sha": head, "merge_method": cmp.Or(s.config.GitHub.MergeMethod, "merge")}, nil)
		return err
	}
	if err = merge(); brokeRule(err, needsSignature) {
		if head, err = signHead(ctx, client, repo, pull); err != nil {
			return false, err
		}
		// GitHub takes a moment to move a pull request along with its branch.
		stale = refuse(http.StatusConflict, "the commit is signed now, and GitHub has not caught up: approve again")
		err = merge()
	}
	if brokeRule(err, needsQueue) {
		const enqueue = "mutation($id: ID!, $head: GitObjectID!) { enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId } }"
		if err := client.Mutate(ctx, enqueue, object{"id": pull.NodeID, "head": head}); err != nil {
			return false, refuse(http.StatusConflict, "GitHub does not add it to the merge queue: %v", err)
		}
		return true, nil
	}
	switch githubapi.Status(err) {
	case http.StatusConflict:
		return false, stale
	case http.StatusMethodNotAllowed:
		return false, refuse(http.StatusConflict, "GitHub does not allow the merge: %v", err)
	}
	return false, err
}

func brokeRule(err error, rule lazy.Regexp) bool {
	refusal, ok := errors.AsType[*githubapi.Error](err)
	return ok && refusal.Response.StatusCode == http.StatusMethodNotAllowed && rule.MatchString(refusal.Message)
}

// undraft marks a draft as ready, once the secrets that it waits for are there. Only GraphQL can do that.
func (s *Server) undraft(ctx context.Context, client githubapi.Client, job Job, pull githubapi.Pull) error {
	pending, err := s.pendingSecrets(job.Request.Repo)
	if err != nil {
		return err
	}
	for _, needed := range job.Result.Secrets {
		if slices.ContainsFunc(pending, func(p envsetup.SecretRequest) bool { return p.Name == needed.Name }) {
			return refuse(http.StatusConflict, "the pull request is a draft until the secret %s is supplied", needed.Name)
		}
	}
	return client.Mutate(ctx, "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }", object{"id": pull.NodeID})
}

func (s *Server) pullClosed(repo string, number int) error {
	return s.transact(func(tx *sql.Tx) error {
		return leaveInbox(tx, repo, func(job Job) bool { return job.pull() != nil && job.pull().Number == number })
	})
}
