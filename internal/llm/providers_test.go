package llm_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
	provider "github.com/sag/sag/internal/providertest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/model/anthropic"
	"github.com/sag/sag/phases/model/modeltest"
	"github.com/sag/sag/phases/model/openai"
)

type adapter func(url, key, model string) (llms.Model, error)

func viaOpenAI(config openai.Config, path string) adapter {
	return func(url, key, model string) (llms.Model, error) {
		config.BaseURL, config.Key, config.Model, config.Effort = url+path, key, model, "low"
		return openai.New(config)
	}
}

var adapters = map[string]adapter{
	"responses":     viaOpenAI(openai.Config{}, "/v1"),
	"chat":          viaOpenAI(openai.Config{Provider: "openai-compatible"}, "/v1/"),
	"ollama":        viaOpenAI(openai.Config{Provider: "ollama"}, ""),
	"azure":         viaOpenAI(openai.Config{Provider: "azure"}, "/"),
	"azure preview": viaOpenAI(openai.Config{Provider: "azure", APIVersion: "preview"}, "/openai/v1/"),
	"azure dated":   viaOpenAI(openai.Config{Provider: "azure", APIVersion: "2024-10-21"}, ""),
	"anthropic": func(url, key, model string) (llms.Model, error) {
		return anthropic.New(anthropic.Config{BaseURL: url, Key: key, Model: model, Effort: "low"})
	},
}

// recorded is a conversation that has been opened, and what its client records.
type recorded struct {
	*llm.Conversation
	dir      string
	requests []*ledger.ModelRequest
}

func begin(t *testing.T, model llms.Model) *recorded {
	r := &recorded{dir: t.TempDir()}
	client := &llm.Client{Model: model, MaxTokens: 500, Blobs: ledger.Blobs(r.dir), Record: func(p ledger.Payload) error {
		r.requests = append(r.requests, p.(*ledger.ModelRequest))
		return nil
	}}
	r.Conversation = client.Begin("Be brief.", llm.Tool("bash", "Run it.", json.RawMessage(`{"type":"object"}`)))
	r.Say("Go on.")
	return r
}

func connect(t *testing.T, open adapter, turns ...provider.Turn) (*recorded, *provider.Server) {
	server := provider.New(t, turns...)
	model, err := open(server.URL, provider.Key, provider.Model)
	if err != nil {
		t.Fatal(err)
	}
	return begin(t, model), server
}

// play answers calls until the model speaks, and returns the arguments that it saw.
func play(t *testing.T, r *recorded) (arguments []string, text string) {
	for {
		reply, err := r.Ask(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range reply.Calls {
			arguments = append(arguments, call.FunctionCall.Arguments)
			r.Answer(call, "")
		}
		if len(reply.Calls) == 0 && reply.Text != "" {
			return arguments, reply.Text
		}
		r.Say("More.")
	}
}

func TestParallelCallsAndReasoningGoBackAsTheyCame(t *testing.T) {
	for name, open := range adapters {
		t.Run(name, func(t *testing.T) {
			r, _ := connect(t, open, provider.Call("bash", `{"a":"<1>"}`, "bash", `{"a":2}`), provider.Turn{}, provider.Call("bash", `{}`), provider.Turn{Text: "done"})
			arguments, text := play(t, r)
			if diff := cmp.Diff([]string{`{"a":"<1>"}`, `{"a":2}`, `{}`}, arguments); diff != "" || text != "done" || len(r.requests) != 4 {
				t.Errorf("said %q after %d requests; arguments:\n%s", text, len(r.requests), diff)
			}
			if diff := cmp.Diff(&ledger.Usage{In: 100, Out: 20, Cached: 60, Reasoning: 5}, r.requests[0].Usage); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestBrokenArgumentsReachTheCallerAndNotTheServer(t *testing.T) {
	r, _ := connect(t, adapters["chat"], provider.Call("bash", `{"a":`, "bash", ""), provider.Turn{Text: "done"})
	if arguments, _ := play(t, r); !cmp.Equal(arguments, []string{`{"a":`, `{}`}) {
		t.Errorf("arguments = %q", arguments)
	}
}

func TestFailures(t *testing.T) {
	now := http.Header{"Retry-After": {"0"}}
	for name, test := range map[string]struct {
		turn     provider.Turn
		code     llms.ErrorCode
		requests int
	}{
		"OpenAI's quota":      {provider.Turn{Status: 429, Body: `{"error":{"message":"You exceeded your current quota","code":"insufficient_quota"}}`}, llms.ErrCodeQuotaExceeded, 1},
		"Anthropic's quota":   {provider.Turn{Status: 400, Body: `{"error":{"message":"Your credit balance is too low"}}`}, llms.ErrCodeQuotaExceeded, 1},
		"OpenAI's window":     {provider.Turn{Status: 400, Body: `{"error":{"message":"Too much.","code":"context_length_exceeded"}}`}, llms.ErrCodeTokenLimit, 1},
		"Anthropic's window":  {provider.Turn{Status: 400, Body: `{"error":{"message":"prompt is too long: 300000 tokens > 200000 maximum"}}`}, llms.ErrCodeTokenLimit, 1},
		"Gemini's key":        {provider.Turn{Status: 400, Body: `[{"error":{"code":400,"message":"API key not valid."}}]`}, llms.ErrCodeAuthentication, 1},
		"a gateway's page":    {provider.Turn{Status: 502, Header: now, Body: "<h1>Bad gateway</h1> " + provider.Key}, llms.ErrCodeProviderUnavailable, 5},
		"overloaded":          {provider.Turn{Status: 529, Header: now, Body: `{"error":{"type":"overloaded_error"}}`}, llms.ErrCodeProviderUnavailable, 5},
		"an error with 200":   {provider.Turn{Status: 200, Header: now, Body: `{"error":{"message":"upstream failed"}}`}, llms.ErrCodeProviderUnavailable, 5},
		"Gemini's delay":      {provider.Turn{Status: 429, Body: `[{"error":{"code":429,"message":"You exceeded your current quota","details":[{"links":[]},{"retryDelay":"0s"}]}}]`}, llms.ErrCodeRateLimit, 5},
		"Gemini's long delay": {provider.Turn{Status: 429, Body: `[{"error":{"code":429,"message":"You exceeded your current quota","details":[{"retryDelay":"3600s"}]}}]`}, llms.ErrCodeRateLimit, 1},
		"OpenRouter's credit": {provider.Turn{Status: 200, Body: `{"error":{"code":402,"message":"Add more"}}`}, llms.ErrCodeQuotaExceeded, 1},
		"OpenRouter's filter": {provider.Turn{Status: 403, Body: `{"error":{"code":403,"message":"Your chosen model requires moderation and your input was flagged"}}`}, llms.ErrCodeContentFilter, 1},
		"OpenRouter's choice": {provider.Turn{Status: 200, Header: now, Body: `{"choices":[{"message":{"content":"half"},"error":{"code":502,"message":"down"}}]}`}, llms.ErrCodeProviderUnavailable, 5},
		"DeepSeek breaks off": {provider.Turn{Status: 200, Header: now, Body: `{"choices":[{"message":{"content":"context length"},"finish_reason":"insufficient_system_resource"}]}`}, llms.ErrCodeProviderUnavailable, 5},
		"Groq's broken call":  {provider.Turn{Status: 400, Header: now, Body: `{"error":{"message":"Failed to call a function.","code":"tool_use_failed","failed_generation":"context length"}}`}, llms.ErrCodeProviderUnavailable, 5},
		"a long wait":         {provider.Turn{Status: 429, Header: http.Header{"Retry-After": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}}, llms.ErrCodeRateLimit, 1},
		"a redirect":          {provider.Turn{Status: 307, Header: http.Header{"Location": {"/elsewhere"}}}, llms.ErrCodeInvalidRequest, 1},
		"a login page":        {provider.Turn{Status: 200, Body: "<html>"}, llms.ErrCodeInvalidRequest, 1},
	} {
		for _, via := range []string{"responses", "anthropic"} {
			t.Run(name+" via "+via, func(t *testing.T) {
				r, server := connect(t, adapters[via], test.turn, test.turn, test.turn, test.turn, test.turn)
				_, err := r.Ask(t.Context())
				if !errors.Is(err, &llms.Error{Code: test.code}) || strings.Contains(err.Error(), provider.Key) {
					t.Errorf("got %v, want %s without the key", err, test.code)
				}
				if len(r.requests) != test.requests || len(server.Requests()) != test.requests || r.requests[0].Problem == "" || r.requests[0].Usage != nil {
					t.Errorf("%d requests were made and %d recorded, want %d; the first: %+v", len(server.Requests()), len(r.requests), test.requests, r.requests[0])
				}
			})
		}
	}
}

func TestWhatTheProviderBehindOpenRouterSaidIsNamed(t *testing.T) {
	r, _ := connect(t, adapters["chat"], provider.Turn{Status: 400, Body: `{"error":{"message":"Provider returned error","code":400,"metadata":{"raw":"no such tool"}}}`})
	if _, err := r.Ask(t.Context()); err == nil || !strings.Contains(err.Error(), "no such tool") {
		t.Error(err)
	}
}

func TestWrongKeyOrModelIsNamedAndTheEnvironmentIgnored(t *testing.T) {
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
		t.Setenv(name, provider.Key)
	}
	for name, open := range adapters {
		server := provider.New(t)
		for _, test := range []struct{ key, model, want string }{
			{"", provider.Model, "refused the key"},
			{"sk-wrong-and-secret", provider.Model, "refused the key: Incorrect API key provided: [key]"},
			{provider.Key, "other", "does not know the model"},
		} {
			model, _ := open(server.URL, test.key, test.model)
			r := begin(t, model)
			if _, err := r.Ask(t.Context()); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("%s: got %v, want %q", name, err, test.want)
			}
			blobs, _ := filepath.Glob(filepath.Join(r.dir, "blobs", "*"))
			for _, blob := range blobs {
				if data, _ := os.ReadFile(blob); strings.Contains(string(data), "sk-") {
					t.Errorf("%s: the record holds a key: %s", name, data)
				}
			}
		}
	}
}

func TestRefusedTemperatureIsLeftOutAndBothRequestsRecorded(t *testing.T) {
	r, server := connect(t, viaOpenAI(openai.Config{Temperature: new(0.0)}, "/v1"), provider.Call("bash", "{}"), provider.Turn{Text: "done"})
	play(t, r)
	sent := server.Requests()
	if len(r.requests) != 3 || !strings.Contains(sent[0], `"temperature":0`) || strings.Contains(sent[2], "temperature") {
		t.Errorf("%d requests were recorded of %q", len(r.requests), sent)
	}
}

func TestUsageOfCompatibleServers(t *testing.T) {
	for usage, want := range map[string]*ledger.Usage{
		`null`: nil,
		`{"prompt_tokens":0,"completion_tokens":0}`:                             nil,
		`{"prompt_tokens":9,"completion_tokens":2,"total_tokens":18}`:           {In: 9, Out: 9, Reasoning: 7},
		`{"prompt_tokens":9,"completion_tokens":2,"prompt_cache_hit_tokens":4}`: {In: 9, Out: 2, Cached: 4},
	} {
		r, _ := connect(t, adapters["chat"], provider.Turn{Status: 200, Body: `{"choices":[{"message":{"content":"hi"}}],"usage":` + usage + `}`})
		play(t, r)
		if diff := cmp.Diff(want, r.requests[0].Usage); diff != "" {
			t.Errorf("%s: %s", usage, diff)
		}
	}
}

func TestCallsWithoutIDsGetThemAndKeepTheirSignatures(t *testing.T) {
	call := `{"id":"","type":"function","function":{"name":"bash","arguments":"{}"},"extra_content":{"google":{"thought_signature":"abc"}}}`
	r, server := connect(t, adapters["chat"], provider.Turn{Status: 200, Body: `{"choices":[{"message":{"role":"assistant","tool_calls":[` + call + `,` + call + `]}}]}`})
	play(t, r)
	if sent := server.Requests()[1]; strings.Count(sent, `"thought_signature":"abc"`) != 2 {
		t.Error(sent)
	}
}

func TestAnyModelIsRetriedWithPausesAndItsCutCallsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cut := modeltest.Call("bash", `{"command":"rm -r /tmp"}`)
		cut.Cut = true
		down := modeltest.Reply{Err: errors.New("API returned unexpected status code: 503")}
		r, started := begin(t, modeltest.NewModel(down, down, cut)), time.Now()
		reply, err := r.Ask(t.Context())
		if err != nil || !reply.Cut || len(reply.Calls) != 0 || len(r.requests) != 3 || time.Since(started) != 3*time.Second {
			t.Errorf("got %+v, %v after %d requests and %v", reply, err, len(r.requests), time.Since(started))
		}
	})
}

func TestRetryAfterIsKept(t *testing.T) {
	r, _ := connect(t, adapters["anthropic"], provider.Turn{Status: 429, Header: http.Header{"Retry-After": {"1.2"}}})
	started := time.Now()
	if play(t, r); time.Since(started) < 1200*time.Millisecond {
		t.Errorf("tried again after %v", time.Since(started))
	}
}

func TestList(t *testing.T) {
	server, want := provider.New(t), map[string]time.Time{provider.Model: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	first, _ := openai.New(openai.Config{BaseURL: server.URL + "/v1", Key: provider.Key})
	second, _ := anthropic.New(anthropic.Config{BaseURL: server.URL, Key: provider.Key})
	a, errA := first.List(t.Context())
	b, errB := second.List(t.Context())
	if !cmp.Equal(a, want) || !cmp.Equal(b, want) {
		t.Error(a, errA, b, errB)
	}
}

func TestARefusalEndsAtOnceWithItsReasonAndItsUsage(t *testing.T) {
	const usage = `,"usage":{"input_tokens":7}}`
	for _, test := range []struct{ via, body, want string }{
		{"anthropic", `{"content":[],"stop_reason":"refusal","stop_details":{"category":"cyber","explanation":"Not this."}`, "Not this. (category cyber)"},
		{"anthropic", `{"content":[],"stop_reason":"refusal","stop_details":{"category":null,"explanation":null}`, "no reason"},
		{"responses", `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"Not this."}]}]`, "Not this."},
		{"responses", `{"status":"incomplete","incomplete_details":{"reason":"content_filter"},"output":[]`, "no reason"},
		{"chat", `{"choices":[{"message":{"refusal":"Not this."},"finish_reason":"stop"}]`, "Not this."},
		{"chat", `{"choices":[{"message":{},"finish_reason":"content_filter"}]`, "no reason"},
	} {
		r, _ := connect(t, adapters[test.via], provider.Turn{Status: 200, Body: test.body + usage})
		_, err := r.Ask(t.Context())
		if !errors.Is(err, &llms.Error{Code: llms.ErrCodeContentFilter}) || !strings.Contains(err.Error(), test.want) || len(r.requests) != 1 || r.requests[0].Usage.In != 7 {
			t.Errorf("%s: %v after %d requests", test.body, err, len(r.requests))
		}
	}
}

func TestAnEffortThatTheProviderLacksDoesNotEndTheRun(t *testing.T) {
	r, server := connect(t, adapters["ollama"], provider.Turn{Text: "done"})
	server.Ollama = 4096
	if play(t, r); len(r.requests) != 2 {
		t.Errorf("Ollama got %d requests", len(r.requests))
	}
	for _, effort := range []string{"none", "minimal"} {
		model, _ := anthropic.New(anthropic.Config{BaseURL: provider.New(t).URL, Key: provider.Key, Model: provider.Model, Effort: effort})
		play(t, begin(t, model))
	}
}

func TestAModelThatCallsToolsOnlyThroughResponsesNamesTheSetting(t *testing.T) {
	refusal := provider.Turn{Status: 400, Body: `{"error":{"message":"Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. To use function tools, use /v1/responses."}}`}
	r, _ := connect(t, adapters["azure dated"], refusal, refusal)
	_, err := r.Ask(t.Context())
	if failure, ok := errors.AsType[*llms.Error](err); !ok || !strings.Contains(llm.Remedy(failure), "unset AZURE_API_VERSION") {
		t.Error(err)
	}
}
