package githubtest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// Sign makes a commit count as one that its author has signed. Mu must be held.
func (s *Server) Sign(commit string) { s.verified = append(s.verified, commit) }

func (s *Server) isSigned(commit string) bool { return slices.Contains(s.verified, commit) }

func (s *Server) serveCommits() {
	const git = " /api/v3/repos/{owner}/{repo}/git"
	s.Mux.HandleFunc("GET"+git+"/commits/{sha}", func(w http.ResponseWriter, r *http.Request) { s.showCommit(w, Repo(r), r.PathValue("sha")) })
	s.Mux.HandleFunc("POST"+git+"/commits", func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Message, Tree string
			Parents       []string
		}
		_ = json.NewDecoder(r.Body).Decode(&asked)
		args := []string{"-c", "user.name=GitHub", "commit-tree", "-m", asked.Message, asked.Tree}
		for _, parent := range asked.Parents {
			args = append(args, "-p", parent)
		}
		commit, _ := s.Git(Repo(r), args...)
		if r.Header.Get("Authorization") != "Bearer "+Token {
			s.Sign(commit)
		}
		s.showCommit(w, Repo(r), commit)
	})
	s.Mux.HandleFunc("PATCH"+git+"/refs/{ref...}", func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			SHA   string
			Force bool
		}
		if _ = json.NewDecoder(r.Body).Decode(&asked); !asked.Force {
			Refuse(w, http.StatusUnprocessableEntity, "Update is not a fast forward")
			return
		}
		_, _ = s.Git(Repo(r), "update-ref", "refs/"+r.PathValue("ref"), asked.SHA)
		s.getRef(w, r)
	})
}

func (s *Server) showCommit(w http.ResponseWriter, repo, commit string) {
	shown, err := s.Git(repo, "show", "--no-patch", "--format=%T %P%n%B", commit)
	if err != nil {
		Refuse(w, http.StatusNotFound, "Not Found")
		return
	}
	first, message, _ := strings.Cut(shown, "\n")
	var objects []object
	for _, sha := range strings.Fields(first) {
		objects = append(objects, object{"sha": sha})
	}
	Answer(w, http.StatusOK, object{"sha": commit, "message": message, "tree": objects[0], "parents": objects[1:], "verification": object{"verified": s.isSigned(commit)}})
}
