package jobs

import (
	"database/sql"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/sag/sag/phases/envsetup"
)

// inboxSize is how many pull requests, and how many failed jobs, the inbox shows.
const inboxSize = 50

type inbox struct {
	Secrets      []secretRequest `json:"secrets"`
	PullRequests []Job           `json:"pull_requests"`
	Failed       []Job           `json:"failed"`
	More         bool            `json:"more,omitempty" jsonschema_description:"Older jobs are waiting too"`
}

type secretRequest struct {
	Repo string `json:"repo"`
	envsetup.SecretRequest
}

func (s *Server) inbox(*call, none) (box inbox, err error) {
	box.Secrets = []secretRequest{}
	for _, repo := range slices.Sorted(maps.Keys(s.config.Repositories)) {
		requests, err := s.pendingSecrets(repo)
		if err != nil {
			return box, err
		}
		for _, request := range requests {
			box.Secrets = append(box.Secrets, secretRequest{repo, request})
		}
	}
	for list, condition := range map[*[]Job]string{&box.PullRequests: "approvable", &box.Failed: "NOT approvable"} {
		found, err := findJobs(s.db, "inbox = 1 AND "+condition+" ORDER BY id DESC LIMIT ?", inboxSize+1)
		if err != nil {
			return box, err
		}
		*list, box.More = found[:min(len(found), inboxSize)], box.More || len(found) > inboxSize
	}
	return box, nil
}

func (s *Server) pendingSecrets(repo string) ([]envsetup.SecretRequest, error) {
	key, err := s.config.Jobs.Identify(s.config.url(repo))
	if err != nil {
		return nil, err
	}
	return s.config.Jobs.Secrets.Pending(key)
}

type secret struct {
	Repo  string `json:"repo"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// setSecret stores a secret, and answers with the job that builds the merged file with it.
func (s *Server) setSecret(c *call, in secret) (Job, error) {
	repo, err := s.config.repository(in.Repo)
	if err != nil {
		return Job{}, err
	}
	key, err := s.config.Jobs.Identify(s.config.url(repo))
	if err != nil {
		return Job{}, err
	}
	if err := s.config.Jobs.Secrets.Set(key, in.Name, in.Value); err != nil {
		return Job{}, refuse(http.StatusBadRequest, "%v", err)
	}
	return s.accept(c, buildAfter(triggerSecret, repo, nil))
}

func (s *Server) dismiss(c *call, _ none) (Job, error) {
	job := Job{ID: c.id()}
	err := s.store(&job, func(job *Job) { job.Inbox = false })
	return job, err
}

// leaveInbox takes those of a repository's jobs out of the inbox that are settled.
func leaveInbox(tx *sql.Tx, repo string, settled func(Job) bool) error {
	waiting, err := findJobs(tx, "inbox = 1 AND +repo = ?", repo)
	for _, job := range waiting {
		if settled(job) {
			job.Inbox = false
			err = errors.Join(err, putJob(tx, &job))
		}
	}
	return err
}
