package jobs

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/riverqueue/river"

	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/internal/text"
)

const commentQueue = "comments"

type commentArgs struct {
	Job int64 `json:"job"`
}

func (commentArgs) Kind() string                 { return "comment" }
func (commentArgs) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: commentQueue} }

// writeBack tells a finished job's issue how it ended, once.
func (s *Server) writeBack(ctx context.Context, queued *river.Job[commentArgs]) error {
	job, err := getJob(s.db, queued.Args.Job)
	if err != nil {
		return err
	}
	// A request that is under way is seen through, even at shutdown, so that its effect is known.
	ctx = context.WithoutCancel(ctx)
	message := fmt.Sprintf("Environment set-up %s (job %d).", job.State, job.ID)
	if pull := job.pull(); pull != nil {
		message += " Pull request: " + pull.URL
	}
	if job.Issue.Jira != "" {
		err = s.config.Jira.comment(ctx, job.Issue.Jira, "SAG job "+job.Key, message+"\n\n"+jiraQuote(job.Summary))
	} else {
		err = s.commentOnGitHub(ctx, job, "<!-- sag job "+job.Key+" -->", message+"\n\n"+text.Fenced(job.Summary))
	}
	if err == nil {
		return nil
	}
	if again := retry(err, queued.Attempt); again != nil {
		return again
	}
	return s.store(&job, func(job *Job) {
		job.Summary, job.Inbox = job.Summary+"\n\nThe outcome could not be written to the issue: "+err.Error(), true
	})
}

func (s *Server) commentOnGitHub(ctx context.Context, job Job, mark, message string) error {
	client, err := s.config.github(ctx, job.Request.Repo)
	if err != nil {
		return err
	}
	type comment struct {
		Body string `json:"body"`
	}
	path := githubapi.Path(job.Request.Repo, "issues", job.Issue.GitHub, "comments")
	earlier, err := githubapi.All[comment](ctx, client, path, nil, "")
	if err == nil && !slices.ContainsFunc(earlier, func(c comment) bool { return strings.Contains(c.Body, mark) }) {
		_, err = client.Do(ctx, http.MethodPost, path, comment{message + "\n\n" + mark}, nil)
	}
	if githubapi.Status(err) == http.StatusForbidden {
		return fmt.Errorf("the token needs the permission Issues: write: %w", err)
	}
	return err
}
