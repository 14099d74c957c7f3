package jobs

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/envsetup"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/report/workbench"
)

// newWorkbench returns the pages under /ui: the jobs' runs and workspaces, and the inbox.
func (s *Server) newWorkbench() (*workbench.Handler, error) {
	// Only its list of workspaces is used: a shell or a removal would change what a job has built.
	full, err := setup.Workbench(func(string) (setup.Config, error) { return s.config.Jobs.Setup, nil })
	if err != nil {
		return nil, err
	}
	return workbench.New(workbench.Config{
		LogDir: s.logDir(), Prefix: "/ui", Hosts: s.config.Hosts, JobOf: s.jobOf,
		Pages: []workbench.Page{{Name: "inbox", Title: "Inbox", Body: s.inboxBody, Post: s.postInbox}},
		Workspaces: func(ctx context.Context) ([]workbench.Workspace, error) {
			all, err := full.Control.Workspaces(ctx)
			return slices.DeleteFunc(all, func(w workbench.Workspace) bool { return filepath.Dir(w.Record) != s.logDir() }), err
		},
	}), nil
}

func (s *Server) jobOf(runID string) (*workbench.Job, error) {
	active, err := findJobs(s.db, "state IN (?, ?)", Running, Cancelling)
	i := slices.IndexFunc(active, func(job Job) bool { return slices.Contains(job.Records, runID) })
	if i < 0 {
		return nil, err
	}
	job := active[i]
	return &workbench.Job{Name: fmt.Sprint("job ", job.ID), Cancelling: job.State == Cancelling, Cancel: func() error {
		_, err := s.cancelJob(job.ID, adminName)
		return asRefusal("The job was not cancelled", err)
	}}, nil
}

// asRefusal gives the API's refusal the same status on a page.
func asRefusal(heading string, err error) error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return workbench.Refusal{Status: refused.Status, Heading: heading, Text: refused.Message}
	}
	return err
}

//go:embed inbox.html
var inboxHTML string

var kindWords = map[string]string{KindSetup: "environment set-up", KindBuild: "build of the default branch"}

func inboxTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"inc": func(i int) int { return i + 1 }, "plain": text.Terminal, "kind": func(kind string) string { return kindWords[kind] },
		// Goldmark leaves out raw HTML and dangerous links. The packet is shown apart, with its whole diff.
		"report": func(result envsetup.Result) (template.HTML, error) {
			var body bytes.Buffer
			report, _, _ := bytes.Cut([]byte(result.Markdown()), []byte("\n### Review packet\n"))
			err := goldmark.New(goldmark.WithExtensions(extension.Table)).Convert(report, &body)
			return template.HTML(body.String()), err
		},
	}).Parse(inboxHTML))
}

// An inboxView is the inbox, with the jobs that are not over.
type inboxView struct {
	inbox
	Unfinished []Job
	// Approved is the job that the query names as just approved, and Outcome what came of that.
	Approved *Job
	Outcome  string
}

// inboxBody shows the inbox, or asks whether to approve or to cancel the job that the query names.
func (s *Server) inboxBody(r *http.Request) (template.HTML, error) {
	name, data, err := s.inboxContent(r)
	var body bytes.Buffer
	if err == nil {
		err = s.templates.ExecuteTemplate(&body, name, data)
	}
	return template.HTML(body.String()), asRefusal("Not found", err)
}

func (s *Server) inboxContent(r *http.Request) (name string, data any, err error) {
	number := func(name string) int64 {
		id, _ := strconv.ParseInt(r.URL.Query().Get(name), 10, 64)
		return id
	}
	if id := number("approve"); id > 0 {
		job, err := getJob(s.db, id)
		if err != nil || job.approvable() && job.Inbox {
			return "approve", job, err
		}
	}
	if id := number("cancel"); id > 0 {
		job, err := getJob(s.db, id)
		if err != nil || !job.State.Final() {
			return "cancel", job, err
		}
	}
	var view inboxView
	if view.inbox, err = s.inbox(nil, none{}); err != nil {
		return "", nil, err
	}
	if view.Unfinished, err = findJobs(s.db, "state IN (?, ?, ?) ORDER BY id LIMIT ?", Queued, Running, Cancelling, inboxSize+1); err != nil {
		return "", nil, err
	}
	if len(view.Unfinished) > inboxSize {
		view.Unfinished, view.More = view.Unfinished[:inboxSize], true
	}
	if id := number("approved"); id > 0 {
		view.Approved, view.Outcome, err = s.approval(id)
	}
	return "inbox", view, err
}

// approval returns a job with what came of its latest approval, or nil if it had none.
func (s *Server) approval(id int64) (*Job, string, error) {
	job, err := getJob(s.db, id)
	if err != nil {
		return nil, "", err
	}
	events, err := eventsAfter(s.db, id, 0)
	for _, event := range slices.Backward(events) {
		if job.approvable() && (event.Text == approvedMerged || event.Text == approvedQueued) {
			return &job, event.Text, nil
		}
	}
	return nil, "", err
}

// postInbox hands a form to the API's own handlers.
func (s *Server) postInbox(r *http.Request) (err error) {
	c, action := &call{Request: r, who: adminName}, r.URL.Query()
	r.SetPathValue("id", r.PostFormValue("job"))
	switch {
	case action.Has("secret"):
		_, err = s.setSecret(c, secret{r.PostFormValue("repo"), r.PostFormValue("name"), r.PostFormValue("value")})
		return asRefusal("The secret was not stored", err)
	case action.Has("approved"):
		_, err = s.approve(c, none{})
		return asRefusal("The pull request was not merged", err)
	case action.Has("cancelled"):
		_, err = s.cancel(c, none{})
		return asRefusal("The job was not cancelled", err)
	case action.Has("dismiss"):
		_, err = s.dismiss(c, none{})
	}
	return asRefusal("That did not work", err)
}
