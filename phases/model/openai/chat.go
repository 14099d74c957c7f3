package openai

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
)

type chatMessage struct {
	Content, Refusal string
	ToolCalls        []chatCall `json:"tool_calls"`
}

type chatCall struct {
	ID       string
	Function llms.FunctionCall
}

func (m *Model) chat(ctx context.Context, body object, messages []llm.Message, set llms.CallOptions) (*llms.ContentResponse, error) {
	var sent []any
	for _, message := range messages {
		for _, result := range message.Results {
			sent = append(sent, object{"role": "tool", "tool_call_id": result.ToolCallID, "content": result.Content})
		}
		if message.Role != "tool" {
			sent = append(sent, chatTurn(message))
		}
	}
	body["messages"], body["reasoning_effort"], body[m.preset.limit] = sent, llm.Set(m.config.Effort), llm.Set(set.MaxTokens)
	if len(set.Tools) > 0 {
		body["tools"] = set.Tools
	}

	var response struct {
		Choices []struct {
			Message json.RawMessage
			Finish  string `json:"finish_reason"`
		}
		Usage *usage
	}
	if err := m.endpoint.Post(ctx, m.chatPath, body, &response); err != nil {
		return nil, err
	}
	if len(response.Choices) == 0 {
		return nil, errors.New("the answer has no choices")
	}
	choice := response.Choices[0]
	var message chatMessage
	if err := json.Unmarshal(choice.Message, &message); err != nil {
		return nil, fmt.Errorf("the answer has no message of Chat Completions: %w", err)
	}
	reply := llm.Reply{Text: message.Content + message.Refusal, Native: choice.Message, Usage: response.Usage.counted()}
	for _, call := range message.ToolCalls {
		reply.Calls = append(reply.Calls, llm.Call(call.ID, call.Function.Name, call.Function.Arguments))
	}
	if message.Refusal != "" {
		choice.Finish = "refusal"
	}
	return reply.Response(choice.Finish), nil
}

// chatTurn returns the native turn as it came, since DeepSeek, Gemini and OpenRouter each keep
// reasoning in fields of their own. Where the caller fixed a call's ID or arguments, only those change.
func chatTurn(message llm.Message) any {
	var native chatMessage
	if json.Unmarshal(message.Native, &native) == nil && slices.EqualFunc(native.ToolCalls, message.Calls, func(a chatCall, b llms.ToolCall) bool {
		return a == chatCall{b.ID, *b.FunctionCall}
	}) {
		return json.RawMessage(message.Native)
	}
	turn := object{"role": message.Role, "content": message.Text}
	var was struct {
		ToolCalls []object `json:"tool_calls"`
	}
	_, _ = json.Unmarshal(message.Native, &turn), json.Unmarshal(message.Native, &was)
	delete(turn, "tool_calls")
	var calls []object
	for i, call := range message.Calls {
		fields := object{}
		if i < len(was.ToolCalls) && was.ToolCalls[i] != nil {
			fields = was.ToolCalls[i]
		}
		fields["id"], fields["type"], fields["function"] = call.ID, "function", call.FunctionCall
		calls = append(calls, fields)
		turn["tool_calls"] = calls
	}
	return turn
}
