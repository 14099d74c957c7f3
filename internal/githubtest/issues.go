package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// Issues holds the comments of issues, by "owner/name#number". The Server's Mu guards it. An issue without an entry does not exist.
type Issues map[string][]string

// ServeIssues adds the comments of issues to the API, and reading, readying and merging a pull request.
func (s *Server) ServeIssues() Issues {
	issues := Issues{}
	const repo = " /api/v3/repos/{owner}/{repo}"
	s.Mux.HandleFunc("GET"+repo+"/issues/{number}/comments", issues.serve)
	s.Mux.HandleFunc("POST"+repo+"/issues/{number}/comments", issues.serve)
	s.Mux.HandleFunc("GET"+repo+"/pulls/{number}", s.withPull(func(w http.ResponseWriter, _ *http.Request, p *Pull) {
		shown := s.JSON(p)
		shown["node_id"] = nodeID(p)
		Answer(w, http.StatusOK, shown)
	}))
	s.Mux.HandleFunc("PUT"+repo+"/pulls/{number}/merge", s.withPull(s.merge))
	s.Mux.HandleFunc("POST /api/graphql", s.mutate)
	return issues
}

func (issues Issues) serve(w http.ResponseWriter, r *http.Request) {
	key := Repo(r) + "#" + r.PathValue("number")
	comments, exists := issues[key]
	var posted struct{ Body string }
	switch {
	case !exists:
		Refuse(w, http.StatusNotFound, "Not Found")
	case r.Method == http.MethodGet:
		var all []object
		for i, body := range comments {
			all = append(all, object{"id": i + 1, "body": body})
		}
		Page(w, r, all)
	case json.NewDecoder(r.Body).Decode(&posted) != nil || posted.Body == "" || utf8.RuneCountInString(posted.Body) > 65536:
		Refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
	default:
		issues[key] = append(comments, posted.Body)
		Answer(w, http.StatusCreated, object{"id": len(comments) + 1, "body": posted.Body})
	}
}

func nodeID(p *Pull) string { return fmt.Sprintf("PR_%s_%d", p.Repo, p.Number) }

func (s *Server) withPull(serve func(http.ResponseWriter, *http.Request, *Pull)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(s.Pulls, func(p *Pull) bool { return p.Repo == Repo(r) && fmt.Sprint(p.Number) == r.PathValue("number") })
		if i < 0 {
			Refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		serve(w, r, s.Pulls[i])
	}
}

// merge moves the base branch forward, and takes any other history for a conflict.
func (s *Server) merge(w http.ResponseWriter, r *http.Request, p *Pull) {
	var asked struct{ SHA string }
	_ = json.NewDecoder(r.Body).Decode(&asked)
	head := s.Head(p.Repo, p.Head)
	_, diverged := s.Git(p.Repo, "merge-base", "--is-ancestor", "refs/heads/"+p.Base, head)
	switch {
	case p.Draft || p.Closed || diverged != nil:
		Refuse(w, http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case asked.SHA != "" && asked.SHA != head:
		Refuse(w, http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case s.Signatures && !s.isSigned(head):
		Refuse(w, http.StatusMethodNotAllowed, "Repository rule violations found\n\nCommits must have verified signatures.\n\n")
	case s.MergeQueue:
		Refuse(w, http.StatusMethodNotAllowed, "Repository rule violations found\n\nChanges must be made through the merge queue\n\n")
	default:
		_, err := s.Git(p.Repo, "update-ref", "refs/heads/"+p.Base, head)
		p.SHA, p.Closed, p.Merged = head, true, true
		Answer(w, http.StatusOK, object{"sha": head, "merged": err == nil})
	}
}

// mutate knows two mutations. As in GraphQL, an error is no HTTP error.
func (s *Server) mutate(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Query     string
		Variables struct{ ID, Head string }
	}
	_ = json.NewDecoder(r.Body).Decode(&asked)
	i := slices.IndexFunc(s.Pulls, func(p *Pull) bool { return nodeID(p) == asked.Variables.ID })
	if i >= 0 && strings.Contains(asked.Query, "enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head})") && asked.Variables.Head == s.Head(s.Pulls[i].Repo, s.Pulls[i].Head) {
		s.Pulls[i].Queued = true
		Answer(w, http.StatusOK, object{"data": object{"enqueuePullRequest": object{}}})
		return
	}
	if i < 0 || !strings.Contains(asked.Query, "markPullRequestReadyForReview(input: {pullRequestId: $id})") {
		Answer(w, http.StatusOK, object{"errors": []object{{"message": "Could not resolve to a node"}}})
		return
	}
	s.Pulls[i].Draft = false
	Answer(w, http.StatusOK, object{"data": object{"markPullRequestReadyForReview": object{}}})
}
