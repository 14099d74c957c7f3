// Package githubtest is a GitHub Enterprise server on loopback, for tests: real git repositories
// over HTTP, and the part of the REST API that SAG uses. It refuses what GitHub's documents say GitHub refuses.
package githubtest

import (
	"cmp"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Token may do anything in every repository.
const Token = "ghp_test5f2a9c41d07be863"

// A Server holds repositories and their pull requests.
type Server struct {
	// URL is where the repositories are, and API where the REST API is.
	URL, API string
	// Mux takes further routes, such as "GET /api/v3/repos/{owner}/{repo}/issues". Their requests
	// are authenticated, and served with Mu held.
	Mux *http.ServeMux
	// Mu guards the fields below.
	Mu    sync.Mutex
	Pulls []*Pull
	// Labelled has the open issues that carry a label.
	Labelled []Labelled
	// Signatures and MergeQueue are rules of every default branch.
	Signatures, MergeQueue bool
	// ReadOnly names the lists, such as "issues", to which an App's token may not add.
	ReadOnly []string
	// Intercept, if set, sees each authenticated request to the API first, and returns true if it has answered.
	Intercept func(http.ResponseWriter, *http.Request) bool

	root   string
	appKey *rsa.PublicKey
	// tokens maps each token of the App's to the name of the repository that it is for.
	tokens map[string]string
	// verified has the commits that GitHub has signed.
	verified []string
}

// New starts a server that ends with the test.
func New(t testing.TB) *Server {
	s := &Server{Mux: http.NewServeMux(), root: t.TempDir(), tokens: map[string]string{}}
	s.Mux.HandleFunc("GET /api/v3/repos/{owner}/{repo}", s.getRepository)
	s.Mux.HandleFunc("GET /api/v3/repos/{owner}/{repo}/git/ref/{ref...}", s.getRef)
	s.Mux.HandleFunc("GET /api/v3/repos/{owner}/{repo}/pulls", s.listPulls)
	s.Mux.HandleFunc("POST /api/v3/repos/{owner}/{repo}/pulls", s.createPull)
	s.serveCommits()
	s.serveLabels()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL, s.API = server.URL, server.URL+"/api/v3"
	return s
}

// Dir returns the bare repository of "owner/name".
func (s *Server) Dir(repo string) string { return filepath.Join(s.root, filepath.FromSlash(repo)) }

// Create makes the repository "owner/name", whose branch main has one commit with a folder's files.
func (s *Server) Create(t testing.TB, repo, folder string) {
	t.Helper()
	if err := os.MkdirAll(s.Dir(repo), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch=main"}, {"config", "http.receivepack", "true"},
		{"--work-tree", folder, "add", "--all"}, {"--work-tree", folder, "commit", "--message", "Begin"},
	} {
		if _, err := s.Git(repo, args...); err != nil {
			t.Fatal(err)
		}
	}
}

// Git runs git on a repository, and returns what it prints.
func (s *Server) Git(repo string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_DIR="+s.Dir(repo))
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %v: %w: %s", args, err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// Head returns the commit of a branch, or "".
func (s *Server) Head(repo, branch string) string {
	commit, _ := s.Git(repo, "rev-parse", "--verify", "refs/heads/"+branch)
	return commit
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, api := strings.CutPrefix(r.URL.Path, "/api/v3")
	parts := append(strings.Split(strings.TrimPrefix(strings.TrimPrefix(path, "/repos"), "/"), "/"), "", "")
	if !api && path != "/api/graphql" {
		s.serveGit(w, r, parts[1])
		return
	}
	s.Mu.Lock()
	defer s.Mu.Unlock()
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	_, missing := os.Stat(s.Dir(parts[0] + "/" + parts[1]))
	switch {
	case r.UserAgent() == "":
		Refuse(w, http.StatusForbidden, "Please make sure your request has a User-Agent header")
	case parts[0] == "app" || parts[2] == "installation":
		s.serveApp(w, r, token, missing == nil)
	case token != Token && s.tokens[token] == "":
		Refuse(w, http.StatusUnauthorized, "Bad credentials")
	case strings.HasPrefix(path, "/repos/") && (missing != nil || !s.allows(token, parts[1])):
		Refuse(w, http.StatusNotFound, "Not Found")
	case r.Method == http.MethodPost && token != Token && slices.Contains(s.ReadOnly, parts[2]):
		Refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	case s.Intercept == nil || !s.Intercept(w, r):
		s.Mux.ServeHTTP(w, r)
	}
}

func (s *Server) allows(token, name string) bool {
	return token == Token || name != "" && s.tokens[token] == name
}

// serveGit speaks git's smart HTTP. Every repository is private.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request, name string) {
	_, token, _ := r.BasicAuth()
	s.Mu.Lock()
	allowed := s.allows(token, strings.TrimSuffix(name, ".git"))
	s.Mu.Unlock()
	if !allowed {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Invalid username or token.", http.StatusUnauthorized)
		return
	}
	r.URL.Path = strings.Replace(r.URL.Path, ".git/", "/", 1)
	git, _ := exec.LookPath("git")
	(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1"}}).ServeHTTP(w, r)
}

// Repo returns the "owner/name" of a request's route.
func Repo(r *http.Request) string { return r.PathValue("owner") + "/" + r.PathValue("repo") }

// Answer sends a value as JSON.
func Answer(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}

// Refuse sends an error in GitHub's form.
func Refuse(w http.ResponseWriter, status int, message string) {
	Answer(w, status, object{"message": message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(status)})
}

// Page sends the page of a list that the request asks for, with a link to the next.
func Page[T any](w http.ResponseWriter, r *http.Request, items []T) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, size = max(page, 1), min(cmp.Or(size, 30), 100)
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	Answer(w, http.StatusOK, append([]T{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...))
}

type object = map[string]any
