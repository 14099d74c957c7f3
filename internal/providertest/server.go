// Package providertest is a model provider on loopback. It speaks Responses, Chat Completions (also
// as Azure) and Anthropic's Messages, and refuses what their documentation says they refuse.
package providertest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tmc/langchaingo/llms"
)

// The only key and model that a Server knows. The model reasons, and so takes no temperature.
const (
	Key   = "sk-test-5f2a9c41d07be863"
	Model = "scripted"
)

// A Turn is one answer: text and calls, or with a Status a failure.
type Turn struct {
	Text   string
	Calls  []llms.FunctionCall
	Status int
	Header http.Header
	Body   string
}

// Call returns a turn that calls tools, given as names and arguments in turn.
func Call(words ...string) (turn Turn) {
	for pair := range slices.Chunk(words, 2) {
		turn.Calls = append(turn.Calls, llms.FunctionCall{Name: pair[0], Arguments: pair[1]})
	}
	return turn
}

// A Server gives its turns in order, and prose after the last. Every answer counts 100 tokens in,
// 60 of them cached, and 20 out, 5 of them reasoning.
type Server struct {
	URL string
	// The other fields are set before the first request.

	// Workspace, if set, makes Key one that can act on several of Anthropic's workspaces.
	Workspace string
	// Ollama, if set, is the context in tokens of an Ollama server whose model cannot think. It
	// counts a token for every four bytes of a request.
	Ollama int
	// Reasoning is how many tokens the model spends before its first word.
	Reasoning int

	mu       sync.Mutex
	turns    []Turn
	requests []string
	loaded   bool
	dropped  int
	// issued holds each piece of reasoning that was handed out, by the ID of its turn's first call.
	issued map[string]string
}

// New starts a server that ends with the test.
func New(t testing.TB, turns ...Turn) *Server {
	s := &Server{turns: turns, issued: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns the body of every request so far.
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Dropped counts the requests of which Ollama left the oldest messages out.
func (s *Server) Dropped() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

type object = map[string]any

// A protocol checks a request, and words the answer to it.
type protocol struct {
	fields string
	check  func(*Server, request) error
	answer func(s *Server, r request, turn Turn, id string) object
}

type request struct {
	Model           string
	MaxTokens       int                     `json:"max_tokens"`
	MaxOutput       int                     `json:"max_output_tokens"`
	Effort          string                  `json:"reasoning_effort"`
	Output          struct{ Effort string } `json:"output_config"`
	System, Tools   json.RawMessage
	Input, Messages []json.RawMessage
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	refuse := func(status int, code, format string, args ...any) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"type": "invalid_request_error", "code": code, "message": fmt.Sprintf(format, args...)}})
	}
	data, _ := io.ReadAll(r.Body)
	if s.Ollama > 0 && strings.HasPrefix(r.URL.Path, "/api/") {
		// A request without a prompt loads the model, and only a loaded one is listed.
		models := []object{}
		if s.loaded = s.loaded || r.URL.Path == "/api/generate"; s.loaded {
			models = append(models, object{"name": Model + ":latest", "context_length": s.Ollama})
		}
		_ = json.NewEncoder(w).Encode(object{"models": models})
		return
	}
	s.requests = append(s.requests, string(data))
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if strings.HasPrefix(r.URL.Path, "/openai/") {
		key = r.Header.Get("Api-Key")
	}
	if key != Key {
		refuse(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: %s", key)
		return
	}
	if r.Header.Get("Anthropic-Workspace-Id") != s.Workspace {
		refuse(http.StatusBadRequest, "", "anthropic-workspace-id is required when authenticating with an identity-linked API key")
		return
	}
	var p protocol
	switch path := r.URL.Path; {
	case path == "/v1/models":
		_, _ = io.WriteString(w, `{"data":[{"id":"scripted","created":1767225600,"created_at":"2026-01-01T00:00:00Z"}]}`)
		return
	case path == "/v1/responses", path == "/openai/v1/responses":
		p = responses
	case path == "/v1/chat/completions", path == "/openai/deployments/"+Model+"/chat/completions" && strings.HasPrefix(r.URL.Query().Get("api-version"), "20"):
		p = chat
	case path == "/v1/messages" && r.Header.Get("Anthropic-Version") != "":
		p = messages
	default:
		refuse(http.StatusNotFound, "unknown_url", "Unknown request URL: %s", path)
		return
	}
	var fields object
	var body request
	if json.Unmarshal(data, &fields) != nil || json.Unmarshal(data, &body) != nil {
		refuse(http.StatusBadRequest, "invalid_json", "We could not parse the JSON body of your request.")
		return
	}
	for field, value := range fields {
		if !slices.Contains(strings.Fields("model tools tool_choice "+p.fields), field) || value == nil {
			refuse(http.StatusBadRequest, "unsupported_parameter", "Unsupported parameter: '%s' is not supported with this model.", field)
			return
		}
	}
	if body.Model != Model {
		refuse(http.StatusNotFound, "model_not_found", "The model `%s` does not exist or you do not have access to it.", body.Model)
		return
	}
	if err := p.check(s, body); err != nil {
		refuse(http.StatusBadRequest, "invalid_value", "%v", err)
		return
	}
	if s.Ollama > 0 && len(data)/4 > s.Ollama {
		s.dropped++
	}
	if body.MaxOutput > 0 && body.MaxOutput <= s.Reasoning {
		_, _ = io.WriteString(w, `{"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"output":[]}`)
		return
	}
	turn := Turn{Text: "I have nothing more to try."}
	if len(s.turns) > 0 {
		turn, s.turns = s.turns[0], s.turns[1:]
	}
	if turn.Status != 0 {
		for name, values := range turn.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(turn.Status)
		_, _ = io.WriteString(w, turn.Body)
		return
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(p.answer(s, body, turn, fmt.Sprint("call", len(s.requests))))
}
