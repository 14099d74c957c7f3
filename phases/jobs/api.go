package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/envsetup"
	"github.com/sag/sag/phases/recipe"
)

func (s *Server) routes() []route {
	return []route{
		handle("POST /api/env/setup", member, s.postSetup, "Start a set-up. A repeated Idempotency-Key header returns the first job"),
		handle("POST /api/jobs", member, s.postJob, "Start a job whose label hangar.kind is env-setup"),
		handle("GET /api/jobs?repo&state&before&limit", member, s.listJobs, "List jobs, the newest first"),
		handle("GET /api/jobs/{id}", member, s.oneJob, "Read a job with its result"),
		handle("GET /api/jobs/{id}/events", member, s.streamEvents, "Follow a job as text/event-stream, from Last-Event-ID to its end"),
		handle("GET /api/jobs/{id}/records/{name}", member, s.ledger, "Read one of a job's ledgers, as JSON Lines"),
		handle("POST /api/jobs/{id}/cancel", member, s.cancel, "Cancel a job and remove its sandboxes. A member may cancel their own"),
		handle("POST /api/jobs/{id}/approve", admin, s.approve, "Merge a job's pull request at the validated commit"),
		handle("POST /api/jobs/{id}/dismiss", admin, s.dismiss, "Take a job out of the inbox"),
		handle("GET /api/inbox", member, s.inbox, "List what waits for an admin"),
		handle("POST /api/secrets", admin, s.setSecret, "Store a secret for builds of a repository's merged file"),
		handle("POST /api/envbuilds/validate", member, s.validate, "Check an environment file"),
		handle("POST /api/envbuilds", member, s.postBuild, "Build the environment of a default branch again"),
		handle("GET /api/envbuilds?repo", member, s.getBuilds, "Read a repository's latest build, and its latest good one"),
		handle("POST /api/schedules", admin, s.addSchedule, "Store a schedule, which runs in drift mode"),
		handle("GET /api/schedules", member, s.schedules, "List the schedules"),
		handle("DELETE /api/schedules/{id}", admin, s.removeSchedule, "Remove a schedule"),
		handle("POST /hooks/github", anyone, s.githubHook, "GitHub's issues, pull_request and push events, signed in X-Hub-Signature-256"),
		handle("POST /hooks/jira", anyone, s.jiraHook, "Jira's issue events, signed in X-Hub-Signature"),
		handle("POST /hooks/templates/{name}", anyone, s.templateHook, "Start a template's job; the body is signed in X-Hub-Signature-256"),
		handle("GET /api/openapi.json", anyone, s.openAPI, "This document"),
	}
}

// accept submits a job for a request, whose answer is 202 if the job is new.
func (s *Server) accept(c *call, sub submission) (Job, error) {
	job, fresh, err := s.submit(sub)
	if fresh {
		c.status = http.StatusAccepted
	}
	return job, err
}

func (s *Server) acceptFromAPI(c *call, job Job) (Job, error) {
	job.Trigger = "api:" + c.who
	sub := submission{Job: job}
	if key := c.Header.Get("Idempotency-Key"); key != "" {
		sub.keys = []string{deliveryKey(job.Trigger+" "+job.Kind+" "+job.Request.Repo, []byte(key))}
	}
	return s.accept(c, sub)
}

func (s *Server) postSetup(c *call, in envsetup.Job) (Job, error) {
	return s.acceptFromAPI(c, Job{Kind: KindSetup, Request: in})
}

type labelledJob struct {
	envsetup.Job
	Labels map[string]string `json:"labels"`
}

func (s *Server) postJob(c *call, in labelledJob) (Job, error) {
	if in.Labels["hangar.kind"] != KindSetup {
		return Job{}, refuse(http.StatusBadRequest, "labels: hangar.kind must be %s, the one kind that is submitted here", KindSetup)
	}
	if size := len(fmt.Sprint(in.Labels)); size > 4<<10 {
		return Job{}, refuse(http.StatusBadRequest, "labels: together they are larger than 4 KiB")
	}
	return s.acceptFromAPI(c, Job{Kind: KindSetup, Request: in.Job, Labels: in.Labels})
}

type jobList struct {
	Jobs   []Job `json:"jobs"`
	Before int64 `json:"before,omitempty" jsonschema_description:"Pass it as the parameter before for the next page; absent on the last"`
}

func (s *Server) listJobs(c *call, _ none) (list jobList, err error) {
	numbers := map[string]int64{"limit": 50, "before": math.MaxInt64}
	where, args := "", []any{}
	for name, values := range c.URL.Query() {
		value := values[0]
		switch name {
		case "limit", "before":
			if numbers[name], err = strconv.ParseInt(value, 10, 64); err != nil || numbers[name] < 1 || numbers["limit"] > 200 {
				return list, refuse(http.StatusBadRequest, "%s: %q will not do: limit is from 1 to 200, and before is a job's ID", name, value)
			}
			continue
		case "repo":
			if value, err = s.config.repository(value); err != nil {
				return list, err
			}
		case "state":
			if !State(value).Final() && !slices.Contains(unfinished, State(value)) {
				return list, refuse(http.StatusBadRequest, "state: %q is not queued, running, cancelling, succeeded, failed or cancelled", value)
			}
		default:
			return list, refuse(http.StatusBadRequest, "%q is not one of the parameters repo, state, before and limit", name)
		}
		where, args = where+name+" = ? AND ", append(args, value)
	}
	limit := numbers["limit"]
	list.Jobs, err = collect(s.db, scanJob, "SELECT id, data, 'null' FROM jobs WHERE "+where+"id < ? ORDER BY id DESC LIMIT ?",
		append(args, numbers["before"], limit+1)...)
	if int64(len(list.Jobs)) > limit {
		list.Jobs, list.Before = list.Jobs[:limit], list.Jobs[limit-1].ID
	}
	return list, err
}

func (s *Server) oneJob(c *call, _ none) (Job, error) { return getJob(s.db, c.id()) }

func (s *Server) streamEvents(c *call, _ none) (none, error) {
	after, _ := strconv.ParseInt(c.Header.Get("Last-Event-ID"), 10, 64)
	for quiet := 0; ; quiet++ {
		// The job is read first, so that the events of its end are not missed.
		job, err := getJob(s.db, c.id())
		if err != nil {
			return none{}, err
		}
		events, err := eventsAfter(s.db, job.ID, after)
		if err != nil {
			return none{}, err
		}
		c.w.Header().Set("Content-Type", "text/event-stream")
		c.status = 0
		for _, event := range events {
			data, _ := json.Marshal(event)
			fmt.Fprintf(c.w, "id: %d\ndata: %s\n\n", event.ID, data)
			after = event.ID
		}
		if quiet%100 == 99 {
			// A comment keeps proxies from closing a silent stream.
			fmt.Fprint(c.w, ":\n\n")
		}
		if err := http.NewResponseController(c.w).Flush(); err != nil || job.State.Final() {
			return none{}, err
		}
		select {
		case <-c.Context().Done():
			return none{}, nil
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (s *Server) ledger(c *call, _ none) (none, error) {
	job, err := getJob(s.db, c.id())
	if name := c.PathValue("name"); err != nil || !slices.Contains(job.Records, name) {
		return none{}, cmp.Or(err, refuse(http.StatusNotFound, "job %d has no record %q", job.ID, name))
	}
	c.w.Header().Set("Content-Type", "application/jsonl")
	c.status = 0
	http.ServeFile(c.w, c.Request, filepath.Join(s.logDir(), c.PathValue("name"), ledger.FileName))
	return none{}, nil
}

func (s *Server) cancel(c *call, _ none) (Job, error) { return s.cancelJob(c.id(), c.who) }

func (s *Server) cancelJob(id int64, who string) (Job, error) {
	job, err := s.update(id, func(tx *sql.Tx, job *Job) (err error) {
		switch {
		case who != adminName && job.Trigger != "api:"+who:
			return refuse(http.StatusForbidden, "a member can cancel only the jobs that they submitted")
		case job.State == Succeeded || job.State == Failed:
			return refuse(http.StatusConflict, "job %d has already %s", job.ID, job.State)
		case job.State == Running && job.Result != nil:
			return refuse(http.StatusConflict, "it is too late: job %d has done its work, and is publishing the result", job.ID)
		case job.State == Queued:
			job.State = Cancelled
		case job.State == Running:
			// The job may be waiting for a later attempt, so it is queued once more.
			job.State = Cancelling
			_, err = s.queue.InsertTx(context.Background(), tx, workArgs{job.ID}, nil)
		}
		job.Summary = "Cancelled by " + who + "."
		return err
	})
	if err == nil {
		s.interrupt(job.ID)
	}
	return job, err
}

type validateRequest struct {
	Content string `json:"content"`
	Repo    string `json:"repo,omitempty" jsonschema_description:"Holds the file to the environments that this repository may extend"`
}

type validation struct {
	Valid  bool     `json:"valid"`
	Errors []string `json:"errors"`
}

func (s *Server) validate(_ *call, in validateRequest) (validation, error) {
	var repo string
	var err error
	if in.Repo != "" {
		if repo, err = s.config.repository(in.Repo); err != nil {
			return validation{}, err
		}
	}
	environment, err := recipe.ParseEnvironment(recipe.EnvironmentFile, strings.NewReader(in.Content))
	if err == nil {
		err = environment.Check(s.config.jobsFor(repo).Setup.Rules())
	}
	if err != nil {
		return validation{Errors: strings.Split(err.Error(), "\n")}, nil //nolint:nilerr // a wrong file is the answer
	}
	return validation{Valid: true, Errors: []string{}}, nil
}
