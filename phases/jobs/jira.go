package jobs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/text"
)

// Jira says which Jira issues start a set-up, and how to answer them.
type Jira struct {
	URL string `json:"url" jsonschema:"pattern=^https?://"`
	// Email goes with an API token of Jira Cloud. Without it, Token is a personal access token.
	Email         string `json:"email,omitempty"`
	Token         string `json:"token"`
	WebhookSecret string `json:"webhook_secret"`
	// An issue that carries the set-up label starts when it reaches TriggerStatus or is given TriggerLabel.
	// A status is given by its name or its ID.
	TriggerStatus string `json:"trigger_status,omitempty"`
	TriggerLabel  string `json:"trigger_label,omitempty"`
	// Projects maps a project's key to its repository.
	Projects map[string]string `json:"projects"`

	// gateway replaces Atlassian's in tests.
	gateway string
}

type jiraEvent struct {
	WebhookEvent string
	Issue        struct {
		Key    string
		Fields struct {
			Summary string
			// Description is text, or a document in the Atlassian Document Format.
			Description any
			Labels      []string
			Status      jiraStatus
		}
	}
	Changelog struct {
		Items []struct{ Field, From, FromString, ToString string }
	}
}

// A jiraStatus has its Name in the language of whoever caused the event, or asks. A changelog has it untranslated.
type jiraStatus struct{ ID, Name, UntranslatedName string }

func (j Jira) isTrigger(status jiraStatus) bool {
	return j.TriggerStatus != "" && (status.ID == j.TriggerStatus ||
		strings.EqualFold(status.Name, j.TriggerStatus) || strings.EqualFold(status.UntranslatedName, j.TriggerStatus))
}

// translate gives an event the names that its status has for the token's user, if they would make it start a set-up.
func (j Jira) translate(ctx context.Context, event *jiraEvent, label string) error {
	status := &event.Issue.Fields.Status
	supposed := *event
	supposed.Issue.Fields.Status.Name = j.TriggerStatus
	if status.ID == "" || j.starts(*event, label) || !j.starts(supposed, label) {
		return nil
	}
	return j.call(ctx, http.MethodGet, "/rest/api/2/status/"+url.PathEscape(status.ID), nil, status)
}

// starts reports whether the event is the one that made its issue ready for a set-up.
func (j Jira) starts(event jiraEvent, label string) bool {
	ready := func(status jiraStatus, labels []string) (byStatus, byLabel bool) {
		ours := slices.Contains(labels, label)
		return ours && j.isTrigger(status), ours && slices.Contains(labels, j.TriggerLabel)
	}
	now := event.Issue.Fields
	status, labels := now.Status, now.Labels
	for _, change := range event.Changelog.Items {
		switch {
		case change.Field == "status" && (change.From == "" || change.From != now.Status.ID):
			status, now.Status.UntranslatedName = jiraStatus{ID: change.From, Name: change.FromString}, change.ToString
		case change.Field == "labels":
			labels = strings.Fields(change.FromString)
		}
	}
	switch event.WebhookEvent {
	case "jira:issue_created":
		labels = nil
	case "jira:issue_updated":
	default:
		return false
	}
	byStatus, byLabel := ready(now.Status, now.Labels)
	wasByStatus, wasByLabel := ready(status, labels)
	return byStatus && !wasByStatus || byLabel && !wasByLabel
}

func (s *Server) jiraHook(c *call, _ none) (hookAnswer, error) {
	jira := s.config.Jira
	body, err := c.signedBody("X-Hub-Signature", jira.WebhookSecret)
	if err != nil {
		return hookAnswer{}, err
	}
	var event jiraEvent
	if err := json.Unmarshal(body, &event); err != nil {
		return hookAnswer{}, refuse(http.StatusBadRequest, "the body is no Jira event: %v", err)
	}
	if err := jira.translate(c.Context(), &event, s.config.label()); err != nil {
		return hookAnswer{}, refuse(http.StatusBadGateway, "the issue's status could not be looked up: %v", err)
	}
	if !jira.starts(event, s.config.label()) {
		return hookAnswer{Ignored: "this event starts nothing"}, nil
	}
	key, fields := event.Issue.Key, event.Issue.Fields
	project, _, _ := strings.Cut(key, "-")
	repo, known := jira.Projects[project]
	if !known {
		return hookAnswer{}, refuse(http.StatusForbidden, "the configuration has no repository for the Jira project %q", text.Clip(project, 40))
	}
	var description strings.Builder
	writeDocument(&description, fields.Description)
	return s.acceptFromHook(c, submission{
		Job:  Job{Kind: KindSetup, Request: fromIssue(repo, fields.Summary, description.String()), Trigger: "jira:" + key, Issue: Issue{Jira: key}},
		keys: c.deliveryKeys("X-Atlassian-Webhook-Identifier", body), joins: unfinished,
	})
}

// writeDocument writes the text of a description.
func writeDocument(w *strings.Builder, node any) {
	switch node := node.(type) {
	case string:
		w.WriteString(node)
	case map[string]any:
		writeDocument(w, node["text"])
		children, _ := node["content"].([]any)
		for _, child := range children {
			writeDocument(w, child)
		}
		if node["type"] != "text" {
			w.WriteByte('\n')
		}
	}
}

// comment adds a comment to an issue unless one has its mark. It uses version 2 of the REST API,
// which Cloud and Data Center share.
func (j Jira) comment(ctx context.Context, issue, mark, message string) error {
	path := "/rest/api/2/issue/" + url.PathEscape(issue) + "/comment"
	for seen := 0; ; {
		var page struct {
			Total    int
			Comments []struct{ Body string }
		}
		if err := j.call(ctx, http.MethodGet, fmt.Sprintf("%s?startAt=%d&maxResults=100", path, seen), nil, &page); err != nil {
			return err
		}
		for _, comment := range page.Comments {
			if strings.Contains(comment.Body, mark) {
				return nil
			}
		}
		// Jira may give fewer than were asked for.
		if seen += len(page.Comments); seen >= page.Total || len(page.Comments) == 0 {
			break
		}
	}
	body, err := json.Marshal(object{"body": message + "\n\n" + mark})
	if err != nil {
		return err
	}
	return j.call(ctx, http.MethodPost, path, body, new(struct{}))
}

// call makes a request. Jira Cloud takes a scoped token only at its gateway: the site refuses it, or finds nothing.
func (j Jira) call(ctx context.Context, method, path string, body []byte, answer any) error {
	err := j.send(ctx, method, path, body, answer)
	refusal, ok := errors.AsType[*jiraError](err)
	if !ok || !slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, refusal.response.StatusCode) {
		return err
	}
	var tenant struct{ CloudID string }
	if unknown := (Jira{URL: j.URL}).send(ctx, http.MethodGet, "/_edge/tenant_info", nil, &tenant); unknown != nil || tenant.CloudID == "" {
		return err
	}
	j.URL = cmp.Or(j.gateway, "https://api.atlassian.com") + "/ex/jira/" + url.PathEscape(tenant.CloudID)
	return j.send(ctx, method, path, body, answer)
}

func (j Jira) send(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(j.URL, "/")+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if j.Email != "" {
		request.SetBasicAuth(j.Email, j.Token)
	} else if j.Token != "" {
		request.Header.Set("Authorization", "Bearer "+j.Token)
	}
	// A redirect would turn the POST into a GET, which succeeds and writes nothing.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		said, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return &jiraError{response, text.Line(cmp.Or(response.Header.Get("Location"), string(said)))}
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxHookBody)).Decode(answer)
}

type jiraError struct {
	response *http.Response
	said     string
}

func (e *jiraError) Error() string { return "Jira answered " + e.response.Status + ": " + e.said }

// jiraQuote returns s as a block of wiki markup that nothing in s can close.
func jiraQuote(s string) string {
	return "{noformat}\n" + regexp.MustCompile(`(?i)\{(noformat)`).ReplaceAllString(text.Terminal(s), "($1") + "\n{noformat}"
}
