// Package openai is an llms.Model for OpenAI's Responses API, for Azure OpenAI and
// for any server of Chat Completions.
//
// It takes text and function tools, reads nothing from the environment, and makes one attempt at
// each request. A failure is an *llms.Error. A choice's GenerationInfo has the token counts that the
// provider reported, and under "NativeTurn" an llms.ContentPart: added to the assistant's message,
// it sends the turn back as it came, with its reasoning.
package openai

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/ledger"
)

// Config says which model to use, and how to reach it.
type Config struct {
	// Provider is "openai" (the default), "azure", "ollama", "gemini", "deepseek", "groq",
	// "openrouter" or "openai-compatible".
	Provider string
	// Model is the model's name; on Azure, its deployment's.
	Model string
	Key   string
	// BaseURL replaces the provider's own. Azure and openai-compatible have none.
	BaseURL string
	// APIVersion is Azure's: "v1" (the default) or "preview" for its Responses API, or a date for Chat Completions.
	APIVersion string
	// Effort and Temperature are sent only when set, and no longer once the model has refused them.
	Effort      string
	Temperature *float64
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
}

type preset struct {
	base      string
	responses bool
	// limit is the field of Chat Completions that bounds a reply.
	limit string
}

var presets = map[string]preset{
	"openai":            {base: "https://api.openai.com/v1", responses: true},
	"azure":             {responses: true, limit: "max_completion_tokens"},
	"ollama":            {base: "http://localhost:11434", limit: "max_tokens"},
	"gemini":            {base: "https://generativelanguage.googleapis.com/v1beta/openai", limit: "max_tokens"},
	"deepseek":          {base: "https://api.deepseek.com", limit: "max_tokens"},
	"groq":              {base: "https://api.groq.com/openai/v1", limit: "max_completion_tokens"},
	"openrouter":        {base: "https://openrouter.ai/api/v1", limit: "max_tokens"},
	"openai-compatible": {limit: "max_tokens"},
}

// A Model is one model of one provider. It may be used from several goroutines.
type Model struct {
	config   Config
	preset   preset
	chatPath string
	endpoint llm.Endpoint
}

// New checks the configuration. It sends nothing.
func New(config Config) (*Model, error) {
	config.Provider = cmp.Or(config.Provider, "openai")
	p, known := presets[config.Provider]
	if !known {
		return nil, fmt.Errorf("%q is not a provider that this adapter knows", config.Provider)
	}
	base, err := llm.ParseBaseURL(config.Provider, cmp.Or(config.BaseURL, p.base))
	if err != nil {
		return nil, err
	}
	m := &Model{config: config, preset: p, chatPath: "chat/completions", endpoint: llm.Endpoint{
		Provider: config.Provider, Key: config.Key, Base: base, Transport: config.Transport,
		Header: map[string]string{"Authorization": llm.Bearer(config.Key)},
	}}
	root := strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1")
	switch config.Provider {
	case "ollama":
		base.Path = root + "/v1"
	case "azure":
		m.endpoint.Header = map[string]string{"Api-Key": config.Key}
		base.Path = strings.TrimSuffix(root, "/openai") + "/openai"
		version := cmp.Or(config.APIVersion, "v1")
		if version != "v1" {
			base.RawQuery = url.Values{"api-version": {version}}.Encode()
		}
		if version == "v1" || version == "preview" {
			base.Path += "/v1"
		} else {
			m.preset.responses, m.chatPath = false, "deployments/"+url.PathEscape(config.Model)+"/chat/completions"
		}
	}
	return m, nil
}

// GenerateContent sends one request. Of the options it takes tools, the tool choice, the
// temperature and the limit on tokens.
func (m *Model) GenerateContent(ctx context.Context, contents []llms.MessageContent, options ...llms.CallOption) (*llms.ContentResponse, error) {
	messages, set, err := llm.ReadRequest(contents, options)
	if err != nil {
		return nil, err
	}
	body := map[string]any{
		"model": m.config.Model, "tool_choice": set.ToolChoice,
		"temperature": cmp.Or(llm.Set(set.Temperature), llm.Set(m.config.Temperature)),
	}
	if m.preset.responses {
		return m.respond(ctx, body, messages, set)
	}
	return m.chat(ctx, body, messages, set)
}

// Call answers a single prompt.
func (m *Model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}

// List maps the name of each model that the key can use to when it was released, if the provider says.
func (m *Model) List(ctx context.Context) (map[string]time.Time, error) {
	var page struct {
		Data []struct {
			ID      string
			Created int64
		}
	}
	if err := m.endpoint.Get(ctx, "models", &page); err != nil {
		return nil, err
	}
	models := map[string]time.Time{}
	for _, entry := range page.Data {
		// Gemini lists "models/NAME", and takes NAME.
		models[strings.TrimPrefix(entry.ID, "models/")] = time.Unix(entry.Created, 0).UTC()
	}
	return models, nil
}

// usage has the counts of both APIs, which name them differently.
type usage struct {
	Input         int          `json:"input_tokens"`
	Output        int          `json:"output_tokens"`
	InputDetails  usageDetails `json:"input_tokens_details"`
	OutputDetails usageDetails `json:"output_tokens_details"`

	Prompt            int          `json:"prompt_tokens"`
	Completion        int          `json:"completion_tokens"`
	Total             int          `json:"total_tokens"`
	PromptDetails     usageDetails `json:"prompt_tokens_details"`
	CompletionDetails usageDetails `json:"completion_tokens_details"`
	DeepSeekCached    int          `json:"prompt_cache_hit_tokens"`
}

type usageDetails struct {
	Cached    int `json:"cached_tokens"`
	Written   int `json:"cache_write_tokens"`
	Reasoning int `json:"reasoning_tokens"`
}

func (u *usage) counted() *ledger.Usage {
	if u == nil {
		return nil
	}
	in, out := cmp.Or(u.Input, u.Prompt), cmp.Or(u.Output, u.Completion)
	// Gemini counts its thinking in the total only.
	unlisted := max(u.Total-in-out, 0)
	return &ledger.Usage{
		In: in, Out: out + unlisted,
		Cached:       cmp.Or(u.InputDetails.Cached, u.PromptDetails.Cached, u.DeepSeekCached),
		CacheWritten: cmp.Or(u.InputDetails.Written, u.PromptDetails.Written),
		Reasoning:    cmp.Or(u.OutputDetails.Reasoning, u.CompletionDetails.Reasoning, unlisted),
	}
}
