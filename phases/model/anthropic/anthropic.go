// Package anthropic is an llms.Model for Anthropic's Messages API.
//
// It takes text and function tools, reads nothing from the environment, and makes one attempt at
// each request. A failure is an *llms.Error. A choice's GenerationInfo has the token counts, and
// under "NativeTurn" an llms.ContentPart: added to the assistant's message, it sends the turn back
// as it came, with its thinking and signatures.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/ledger"
)

const apiVersion = "2026-10-21"

// The API demands a limit on the reply. This one leaves room for thinking, and is within what it answers without streaming.
const defaultMaxTokens = 16000

// Config says which model to use, and how to reach it. The API takes no temperature.
type Config struct {
	Model string
	Key   string
	// BaseURL replaces Anthropic's own.
	BaseURL string
	// Workspace is the ID of the workspace to bill. Only a key that can act on several needs it.
	Workspace string
	// Effort is sent only when set, and no longer once the model has refused it. The API's least is
	// "low", which stands in for "none" and "minimal".
	Effort string
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper
}

// A Model is one of Anthropic's models. It may be used from several goroutines.
type Model struct {
	config   Config
	endpoint llm.Endpoint
}

type object = map[string]any

// New checks the configuration. It sends nothing.
func New(config Config) (*Model, error) {
	base, err := llm.ParseBaseURL("anthropic", cmp.Or(config.BaseURL, "https://api.anthropic.com"))
	if err != nil {
		return nil, err
	}
	if config.Effort == "none" || config.Effort == "minimal" {
		config.Effort = "low"
	}
	return &Model{config: config, endpoint: llm.Endpoint{
		Provider: "anthropic", Key: config.Key, Base: base, Transport: config.Transport,
		Header: map[string]string{"Authorization": llm.Bearer(config.Key), "Anthropic-Version": apiVersion, "Anthropic-Workspace-Id": config.Workspace},
	}}, nil
}

// GenerateContent sends one request. Of the options it takes tools, a tool choice of "auto" or
// "none", and the limit on tokens.
func (m *Model) GenerateContent(ctx context.Context, contents []llms.MessageContent, options ...llms.CallOption) (*llms.ContentResponse, error) {
	messages, set, err := llm.ReadRequest(contents, options)
	if err != nil {
		return nil, err
	}
	var response struct {
		Content json.RawMessage
		Stop    string                                 `json:"stop_reason"`
		Refusal struct{ Category, Explanation string } `json:"stop_details"`
		Usage   *struct {
			Input   int `json:"input_tokens"`
			Output  int `json:"output_tokens"`
			Read    int `json:"cache_read_input_tokens"`
			Written int `json:"cache_creation_input_tokens"`
			Details struct {
				Thinking int `json:"thinking_tokens"`
			} `json:"output_tokens_details"`
		}
	}
	if err := m.endpoint.Post(ctx, "v1/messages", m.body(messages, set), &response); err != nil {
		return nil, err
	}
	var blocks []struct {
		Type, Text, ID, Name string
		Input                json.RawMessage
	}
	if err := json.Unmarshal(response.Content, &blocks); err != nil {
		return nil, fmt.Errorf("the answer has no list of content blocks: %w", err)
	}
	reply := llm.Reply{Native: response.Content}
	for _, block := range blocks {
		reply.Text += block.Text
		if block.Type == "tool_use" {
			reply.Calls = append(reply.Calls, llm.Call(block.ID, block.Name, string(block.Input)))
		}
	}
	if why := response.Refusal; response.Stop == "refusal" {
		reply.Text, reply.Calls = why.Explanation, nil
		if why.Category != "" {
			reply.Text = strings.TrimSpace(reply.Text + " (category " + why.Category + ")")
		}
	}
	if u := response.Usage; u != nil {
		reply.Usage = &ledger.Usage{In: u.Input + u.Read + u.Written, Out: u.Output, Cached: u.Read, CacheWritten: u.Written, Reasoning: u.Details.Thinking}
	}
	return reply.Response(response.Stop), nil
}

// body marks two places for the cache: the end of the system prompt, which with the tools opens
// every conversation, and the end of the request.
func (m *Model) body(messages []llm.Message, set llms.CallOptions) object {
	cache := object{"type": "ephemeral"}
	body := object{"model": m.config.Model, "max_tokens": cmp.Or(set.MaxTokens, defaultMaxTokens), "cache_control": cache}
	var system string
	var turns []object
	for _, message := range messages {
		role, last := message.Role, len(turns)-1
		if role == "tool" {
			role = "user"
		}
		switch {
		case role == "system":
			system += message.Text
			body["system"] = []object{{"type": "text", "text": system, "cache_control": cache}}
		case message.Native != nil:
			turns = append(turns, object{"role": role, "content": json.RawMessage(message.Native)})
		case role == "user" && last >= 0 && turns[last]["role"] == role:
			// The results of parallel calls belong in one message.
			before, _ := turns[last]["content"].([]object)
			turns[last]["content"] = append(before, blocks(message)...)
		default:
			turns = append(turns, object{"role": role, "content": blocks(message)})
		}
	}
	body["messages"] = turns
	var tools []object
	for _, tool := range set.Tools {
		tools = append(tools, object{"name": tool.Function.Name, "description": tool.Function.Description, "input_schema": tool.Function.Parameters})
		body["tools"] = tools
	}
	if choice, ok := set.ToolChoice.(string); ok {
		body["tool_choice"] = object{"type": choice}
	}
	if m.config.Effort != "" {
		body["output_config"] = object{"effort": m.config.Effort}
	}
	return body
}

func blocks(message llm.Message) (content []object) {
	for _, result := range message.Results {
		content = append(content, object{"type": "tool_result", "tool_use_id": result.ToolCallID, "content": result.Content})
	}
	if message.Text != "" {
		content = append(content, object{"type": "text", "text": message.Text})
	}
	for _, call := range message.Calls {
		content = append(content, object{"type": "tool_use", "id": call.ID, "name": call.FunctionCall.Name, "input": json.RawMessage(call.FunctionCall.Arguments)})
	}
	return content
}

// Call answers a single prompt.
func (m *Model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}

// List maps the name of each model that the key can use to when it was released.
func (m *Model) List(ctx context.Context) (map[string]time.Time, error) {
	var page struct {
		Data []struct {
			ID      string
			Created time.Time `json:"created_at"`
		}
	}
	if err := m.endpoint.Get(ctx, "v1/models?limit=1000", &page); err != nil {
		return nil, err
	}
	models := map[string]time.Time{}
	for _, entry := range page.Data {
		models[entry.ID] = entry.Created
	}
	return models, nil
}
