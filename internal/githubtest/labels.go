package githubtest

import (
	"fmt"
	"net/http"
	"time"
)

// Labelled is an open issue that was given a label, and has just been updated.
type Labelled struct {
	Repo, Label string
	Number      int
	Time        time.Time
}

func (s *Server) serveLabels() {
	const issues = "GET /api/v3/repos/{owner}/{repo}/issues"
	s.Mux.HandleFunc(issues, func(w http.ResponseWriter, r *http.Request) {
		var found []object
		for _, l := range s.Labelled {
			if l.Repo == Repo(r) && l.Label == r.FormValue("labels") {
				found = append(found, object{"number": l.Number, "title": "Set it up", "body": nil})
			}
		}
		Page(w, r, found)
	})
	s.Mux.HandleFunc(issues+"/{number}/events", func(w http.ResponseWriter, r *http.Request) {
		var events []object
		for _, l := range s.Labelled {
			if l.Repo == Repo(r) && fmt.Sprint(l.Number) == r.PathValue("number") {
				events = append(events, object{"event": "labeled", "label": object{"name": l.Label}, "created_at": l.Time.UTC().Format(time.RFC3339)})
			}
		}
		Page(w, r, events)
	})
}
