// Package jiratest is a Jira on loopback for tests: the comments, projects and statuses of version 2 of the REST API.
package jiratest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// The credentials that the Server accepts.
const (
	Email = "bot@example.com"
	Token = "jira-test-token"
	// ScopedToken works only at the gateway.
	ScopedToken = "jira-test-scoped-token"
)

// pageSize is small, as Jira may cap maxResults below what is asked for.
const pageSize = 2

// A Server holds issues and their comments.
type Server struct {
	URL string

	mux      *http.ServeMux
	mu       sync.Mutex
	comments map[string][]string
	// limit is that which the next request sets off, and limited when the last one ends.
	limit   time.Duration
	limited time.Time
	refused int
}

// New starts a Server that ends with the test.
func New(t testing.TB) *Server {
	s := &Server{comments: map[string][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/rest/api/2/issue/{key}/comment", s.serve)
	mux.HandleFunc("GET /rest/api/2/project/{key}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{}`) })
	mux.HandleFunc("GET /rest/api/2/status/3", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id":"3","name":"In Progress"}`) })
	s.mux = mux
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Cloud makes the server a site of Jira Cloud, and returns the address of its gateway.
func (s *Server) Cloud() string {
	s.mux.HandleFunc("GET /_edge/tenant_info", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"cloudId":"c10d"}`) })
	s.mux.Handle("/gateway/ex/jira/c10d/", http.StripPrefix("/gateway/ex/jira/c10d", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if email, token, _ := r.BasicAuth(); token == ScopedToken {
			r.SetBasicAuth(email, Token)
		}
		s.mux.ServeHTTP(w, r)
	})))
	return s.URL + "/gateway"
}

// AddIssue makes an issue.
func (s *Server) AddIssue(key string, comments ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.comments[key] = comments
}

// Comments returns an issue's comments.
func (s *Server) Comments(key string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.comments[key])
}

// Limit refuses the next request, and all for a while after it, with 429 and Retry-After.
func (s *Server) Limit(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = d
}

// Refused counts the requests that met the limit.
func (s *Server) Refused() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refused
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	type object = map[string]any
	answer := func(status int, body object) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
	refuse := func(status int, why string) {
		answer(status, object{"errorMessages": []string{why}, "errors": object{}})
	}
	email, token, _ := r.BasicAuth()
	key := r.PathValue("key")
	comments, exists := s.comments[key]
	var posted struct{ Body string }
	now := time.Now()
	if s.limit > 0 {
		s.limit, s.limited = 0, now.Add(s.limit)
	}
	switch {
	case (email != Email || token != Token) && r.Header.Get("Authorization") != "Bearer "+Token:
		refuse(http.StatusUnauthorized, "Not authenticated.")
	case now.Before(s.limited):
		s.refused++
		w.Header().Set("Retry-After", strconv.Itoa(int(s.limited.Sub(now).Seconds())+1))
		refuse(http.StatusTooManyRequests, "Rate limit exceeded.")
	case !exists:
		refuse(http.StatusNotFound, "No such issue.")
	case r.Method == http.MethodGet:
		start, _ := strconv.Atoi(r.FormValue("startAt"))
		page := []object{}
		for i := max(start, 0); i < min(start+pageSize, len(comments)); i++ {
			page = append(page, object{"id": strconv.Itoa(i + 1), "body": comments[i]})
		}
		answer(http.StatusOK, object{"startAt": start, "maxResults": pageSize, "total": len(comments), "comments": page})
	case r.Method != http.MethodPost:
		refuse(http.StatusMethodNotAllowed, "Not allowed.")
	case r.Header.Get("Content-Type") != "application/json":
		refuse(http.StatusUnsupportedMediaType, "The body must be JSON.")
	case json.NewDecoder(r.Body).Decode(&posted) != nil || posted.Body == "" || utf8.RuneCountInString(posted.Body) > 32767:
		refuse(http.StatusBadRequest, "A comment is text of 1 to 32,767 characters.")
	default:
		s.comments[key] = append(comments, posted.Body)
		answer(http.StatusCreated, object{"id": strconv.Itoa(len(comments) + 1), "body": posted.Body})
	}
}
