package jobs

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/githubapi"
)

const (
	pollEvery = 10 * time.Minute
	// clockSkew is how far GitHub's clock may be behind this machine's.
	clockSkew = time.Minute
)

// keepPolling asks GitHub for what no webhook told of, until ctx ends. GitHub never delivers one again by itself.
func (s *Server) keepPolling(ctx context.Context) {
	for ctx.Err() == nil {
		for _, repo := range slices.Sorted(maps.Keys(s.config.Repositories)) {
			if err := s.poll(ctx, repo); err != nil && ctx.Err() == nil {
				s.log.Warn("GitHub could not be asked for missed events", "repository", repo, "error", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// startPolls notes when each repository was first served. What was labelled before that starts nothing.
func (s *Server) startPolls() (err error) {
	for repo := range s.config.Repositories {
		_, failed := s.db.Exec("INSERT OR IGNORE INTO polls VALUES (?, ?, '')", repo, time.Now().Unix())
		err = errors.Join(err, failed)
	}
	return err
}

func (s *Server) poll(ctx context.Context, repo string) error {
	waiting, err := findJobs(s.db, "inbox = 1 AND approvable AND repo = ?", repo)
	hooked := s.config.GitHub.WebhookSecret != ""
	if err != nil || len(waiting) == 0 && !hooked {
		return err
	}
	client, err := s.config.github(ctx, repo)
	if err != nil {
		return err
	}
	for _, job := range waiting {
		err = errors.Join(err, s.pollPull(ctx, client, job))
	}
	if !hooked {
		return err
	}
	about, failed := githubapi.Get[githubapi.Repository](ctx, client, githubapi.Path(repo))
	if failed != nil {
		return errors.Join(err, failed)
	}
	return errors.Join(err, s.pollPushes(ctx, client, repo, about.DefaultBranch), s.pollIssues(ctx, client, repo, about.FullName))
}

func (s *Server) pollPull(ctx context.Context, client githubapi.Client, job Job) error {
	pull, err := githubapi.Get[githubapi.Pull](ctx, client, githubapi.Path(job.Request.Repo, "pulls", job.pull().Number))
	if err != nil || pull.State != "closed" {
		return err
	}
	if pull.Merged {
		if _, _, err := s.submit(buildAfter(triggerPush, job.Request.Repo, nil)); err != nil {
			return err
		}
	}
	return s.pullClosed(job.Request.Repo, pull.Number)
}

func (s *Server) pollPushes(ctx context.Context, client githubapi.Client, repo, branch string) error {
	ref, err := githubapi.Get[githubapi.Ref](ctx, client, githubapi.Path(repo, "git/ref/heads", branch))
	if err != nil {
		return err
	}
	var known string
	if err := s.db.QueryRow("SELECT head FROM polls WHERE repo = ?", repo).Scan(&known); err != nil || known == ref.Object.SHA {
		return err
	}
	if known != "" {
		if _, _, err := s.submit(buildAfter(triggerPush, repo, nil)); err != nil {
			return err
		}
	}
	_, err = s.db.Exec("UPDATE polls SET head = ? WHERE repo = ?", ref.Object.SHA, repo)
	return err
}

// pollIssues starts the open issues that got the label since the last poll. A job's trigger has the repository as GitHub spells it.
func (s *Server) pollIssues(ctx context.Context, client githubapi.Client, repo, spelled string) error {
	var since int64
	if err := s.db.QueryRow("SELECT since FROM polls WHERE repo = ?", repo).Scan(&since); err != nil {
		return err
	}
	started := time.Now()
	filter := url.Values{"state": {"open"}, "labels": {s.config.label()}, "since": {time.Unix(since, 0).UTC().Format(time.RFC3339)}}
	issues, err := githubapi.All[githubIssue](ctx, client, githubapi.Path(repo, "issues"), filter, "")
	if err != nil {
		return err
	}
	for _, issue := range slices.DeleteFunc(issues, func(issue githubIssue) bool { return issue.PullRequest != nil }) {
		labelled, err := s.labelledAt(ctx, client, repo, issue.Number)
		if err != nil {
			return err
		}
		sub := issue.setUp(spelled, nil)
		last, err := first(findJobs(s.db, "origin = ? ORDER BY id DESC LIMIT 1", sub.Trigger))
		// A job that had not ended by then stands for the event, as it does for a webhook.
		if err == nil && labelled.Unix() >= since && (last == nil || last.State.Final() && last.Finished.Before(labelled)) {
			_, _, err = s.submit(sub)
		}
		if err != nil {
			return err
		}
	}
	_, err = s.db.Exec("UPDATE polls SET since = max(since, ?) WHERE repo = ?", started.Add(-clockSkew).Unix(), repo)
	return err
}

// labelledAt returns when an issue was last given the label.
func (s *Server) labelledAt(ctx context.Context, client githubapi.Client, repo string, number int) (last time.Time, err error) {
	type event struct {
		Event string
		Label struct{ Name string }
		Time  time.Time `json:"created_at"`
	}
	err = githubapi.Pages(ctx, client, githubapi.Path(repo, "issues", number, "events"), nil, "", func(e event) bool {
		if e.Event == "labeled" && strings.EqualFold(e.Label.Name, s.config.label()) && e.Time.After(last) {
			last = e.Time
		}
		return true
	})
	return last, err
}
