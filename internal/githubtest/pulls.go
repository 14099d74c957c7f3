package githubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Pull is a pull request. While it is open, its commit is that of its Head branch.
type Pull struct {
	Repo                          string
	Number                        int
	Title, Body, Head, Base       string
	Draft, Closed, Merged, Queued bool
	// Fork is the "owner/name" that holds Head, if that is another repository.
	Fork string
	// SHA is the commit at which it was last seen open.
	SHA string
}

// JSON returns a pull request as the API shows it. Mu must be held.
func (s *Server) JSON(p *Pull) map[string]any {
	state := "closed"
	if !p.Closed {
		if state = "open"; p.Fork == "" {
			p.SHA = cmp.Or(s.Head(p.Repo, p.Head), p.SHA)
		}
	}
	return object{
		"number": p.Number, "state": state, "title": p.Title, "body": p.Body, "draft": p.Draft, "merged": p.Merged,
		"html_url": fmt.Sprintf("%s/%s/pull/%d", s.URL, p.Repo, p.Number),
		"head":     object{"ref": p.Head, "sha": p.SHA, "repo": repository(cmp.Or(p.Fork, p.Repo))},
		"base":     object{"ref": p.Base, "repo": repository(p.Repo)},
	}
}

func repository(name string) object {
	return object{"id": crc32.ChecksumIEEE([]byte(name)), "full_name": name}
}

func (s *Server) getRepository(w http.ResponseWriter, r *http.Request) {
	repo := repository(Repo(r))
	repo["default_branch"], _ = s.Git(Repo(r), "symbolic-ref", "--short", "HEAD")
	Answer(w, http.StatusOK, repo)
}

func (s *Server) getRef(w http.ResponseWriter, r *http.Request) {
	ref := "refs/" + r.PathValue("ref")
	if commit, err := s.Git(Repo(r), "rev-parse", "--verify", ref); err != nil {
		Refuse(w, http.StatusNotFound, "Not Found")
	} else {
		Answer(w, http.StatusOK, object{"ref": ref, "object": object{"type": "commit", "sha": commit}})
	}
}

func (s *Server) listPulls(w http.ResponseWriter, r *http.Request) {
	state, head := cmp.Or(r.FormValue("state"), "open"), r.FormValue("head")
	var pulls []object
	for _, p := range slices.Backward(s.Pulls) {
		owner, _, _ := strings.Cut(cmp.Or(p.Fork, p.Repo), "/")
		// A head without its owner filters nothing.
		if p.Repo == Repo(r) && (state == "all" || p.Closed == (state == "closed")) && (!strings.Contains(head, ":") || head == owner+":"+p.Head) {
			pulls = append(pulls, s.JSON(p))
		}
	}
	Page(w, r, pulls)
}

func (s *Server) createPull(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if json.NewDecoder(r.Body).Decode(&asked) != nil {
		Refuse(w, http.StatusBadRequest, "Problems parsing JSON")
		return
	}
	p := &Pull{Repo: Repo(r), Number: 1, Title: asked.Title, Body: asked.Body, Head: strings.TrimPrefix(asked.Head, r.PathValue("owner")+":"), Base: asked.Base, Draft: asked.Draft}
	ahead, err := s.Git(p.Repo, "rev-list", "refs/heads/"+p.Base+"..refs/heads/"+p.Head)
	var problem string
	switch {
	case p.Title == "" || err != nil:
		problem = "title, head or base is invalid"
	case ahead == "":
		problem = fmt.Sprintf("No commits between %s and %s", p.Base, p.Head)
	case utf8.RuneCountInString(p.Body) > 65536:
		problem = "body is too long (maximum is 65536 characters)"
	}
	for _, other := range s.Pulls {
		if other.Repo == p.Repo {
			if p.Number = max(p.Number, other.Number+1); !other.Closed && other.Fork == "" && other.Head == p.Head && other.Base == p.Base {
				problem = fmt.Sprintf("A pull request already exists for %s:%s.", r.PathValue("owner"), p.Head)
			}
		}
	}
	if problem != "" {
		Answer(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"resource": "PullRequest", "code": "custom", "message": problem}}})
		return
	}
	s.Pulls = append(s.Pulls, p)
	Answer(w, http.StatusCreated, s.JSON(p))
}
