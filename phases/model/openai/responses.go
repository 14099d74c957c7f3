package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
)

type object = map[string]any

// respond uses the Responses API without state: the provider stores nothing, and the reasoning travels encrypted.
func (m *Model) respond(ctx context.Context, body object, messages []llm.Message, set llms.CallOptions) (*llms.ContentResponse, error) {
	input, err := inputItems(messages)
	if err != nil {
		return nil, err
	}
	body["input"], body["store"], body["include"] = input, false, []string{"reasoning.encrypted_content"}
	body["max_output_tokens"] = llm.Set(set.MaxTokens)
	if m.config.Effort != "" {
		body["reasoning"] = object{"effort": m.config.Effort}
	}
	var tools []object
	for _, tool := range set.Tools {
		// Unless told otherwise, this API makes a schema strict, and so every argument required.
		f := tool.Function
		tools = append(tools, object{"type": "function", "name": f.Name, "description": f.Description, "parameters": f.Parameters, "strict": f.Strict})
		body["tools"] = tools
	}

	var response struct {
		Status     string
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Output     json.RawMessage
		Usage      *usage
	}
	if err := m.endpoint.Post(ctx, "responses", body, &response); err != nil {
		return nil, err
	}
	var output []struct {
		Type, Name, Arguments string
		CallID                string `json:"call_id"`
		Content               []struct{ Text, Refusal string }
	}
	if err := json.Unmarshal(response.Output, &output); err != nil {
		return nil, fmt.Errorf("the answer has no list of output items: %w", err)
	}
	reply := llm.Reply{Native: response.Output, Usage: response.Usage.counted()}
	for _, item := range output {
		switch item.Type {
		case "function_call":
			reply.Calls = append(reply.Calls, llm.Call(item.CallID, item.Name, item.Arguments))
		case "message":
			for _, part := range item.Content {
				reply.Text += part.Text + part.Refusal
				if part.Refusal != "" {
					response.Status = "refusal"
				}
			}
		}
	}
	return reply.Response(cmp.Or(response.Incomplete.Reason, response.Status)), nil
}

func inputItems(messages []llm.Message) (input []any, err error) {
	for _, message := range messages {
		if message.Native != nil {
			var items []json.RawMessage
			if err := json.Unmarshal(message.Native, &items); err != nil {
				return nil, fmt.Errorf("a native turn is not of the Responses API: %w", err)
			}
			for _, item := range items {
				input = append(input, item)
			}
			continue
		}
		if message.Text != "" {
			input = append(input, object{"role": message.Role, "content": message.Text})
		}
		for _, call := range message.Calls {
			input = append(input, object{"type": "function_call", "call_id": call.ID, "name": call.FunctionCall.Name, "arguments": call.FunctionCall.Arguments})
		}
		for _, result := range message.Results {
			input = append(input, object{"type": "function_call_output", "call_id": result.ToolCallID, "output": result.Content})
		}
	}
	return input, nil
}
