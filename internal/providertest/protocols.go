package providertest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// reason hands out reasoning for a turn, in a form that decoding and encoding again would change.
func (s *Server) reason(id, format string, args ...any) json.RawMessage {
	s.issued[id+"_0"] = fmt.Sprintf(format, args...)
	return json.RawMessage(s.issued[id+"_0"])
}

// open tracks the calls that await their results.
type open map[string]bool

// call notes a call, and demands that the reasoning which led to it is in before, byte for byte.
func (o open) call(s *Server, id string, before json.RawMessage) error {
	o[id] = true
	if !strings.Contains(string(before), s.issued[id]) {
		return fmt.Errorf("call %s was provided without its required reasoning", id)
	}
	return nil
}

func (o open) result(id string) error {
	if !o[id] {
		return fmt.Errorf("no tool call found for the result %q", id)
	}
	delete(o, id)
	return nil
}

func (o open) settled() error {
	if len(o) > 0 {
		return errors.New("no tool output found for a function call")
	}
	return nil
}

var responses = protocol{
	fields: "input store include max_output_tokens reasoning",
	check: func(s *Server, r request) (err error) {
		var tools []struct{ Type, Name string }
		_ = json.Unmarshal(r.Tools, &tools)
		for _, tool := range tools {
			if tool.Type != "function" || tool.Name == "" {
				return errors.New("missing required parameter: 'tools[0].name'")
			}
		}
		calls, reasoning := open{}, json.RawMessage(nil)
		for _, raw := range r.Input {
			var item struct {
				Type, Role string
				CallID     string `json:"call_id"`
			}
			_ = json.Unmarshal(raw, &item)
			switch {
			case item.Type == "reasoning":
				reasoning = raw
			case item.Type == "function_call":
				err = errors.Join(err, calls.call(s, item.CallID, reasoning))
			case item.Type == "function_call_output":
				err = errors.Join(err, calls.result(item.CallID))
			case item.Role == "" || item.Role == "tool":
				return fmt.Errorf("invalid input item %s", raw)
			}
		}
		return errors.Join(err, calls.settled())
	},
	answer: func(s *Server, _ request, turn Turn, id string) object {
		output := []any{s.reason(id, `{"type":"reasoning","id":"rs_%s","summary":[],"encrypted_content":"<\u00e9\/>","later":1.0}`, id)}
		if turn.Text != "" {
			output = append(output, object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": turn.Text}}})
		}
		for i, call := range turn.Calls {
			output = append(output, object{"type": "function_call", "call_id": fmt.Sprint(id, "_", i), "name": call.Name, "arguments": call.Arguments})
		}
		return object{"status": "completed", "error": nil, "output": output, "usage": object{
			"input_tokens": 100, "output_tokens": 20, "total_tokens": 120,
			"input_tokens_details": object{"cached_tokens": 60}, "output_tokens_details": object{"reasoning_tokens": 5},
		}}
	},
}

// chat demands its reasoning back as DeepSeek does, and arguments that parse as llama.cpp does.
var chat = protocol{
	fields: "messages max_tokens max_completion_tokens reasoning_effort",
	check: func(s *Server, r request) (err error) {
		if s.Ollama > 0 && r.Effort != "" && r.Effort != "none" {
			return fmt.Errorf("%q does not support thinking", r.Model)
		}
		calls := open{}
		for _, raw := range r.Messages {
			var message struct {
				Role, Content string
				Answers       string `json:"tool_call_id"`
				Calls         []struct {
					ID       string
					Function struct{ Arguments string }
				} `json:"tool_calls"`
			}
			_ = json.Unmarshal(raw, &message)
			if message.Role == "tool" {
				err = errors.Join(err, calls.result(message.Answers))
				continue
			}
			if message.Content == "" && len(message.Calls) == 0 {
				return errors.New("a message must have content or tool_calls")
			}
			err = errors.Join(err, calls.settled())
			for _, call := range message.Calls {
				if !json.Valid([]byte(call.Function.Arguments)) {
					return errors.New("failed to parse tool call arguments as JSON")
				}
				err = errors.Join(err, calls.call(s, call.ID, raw))
			}
		}
		return errors.Join(err, calls.settled())
	},
	answer: func(s *Server, r request, turn Turn, id string) object {
		prompt := 100
		if s.Ollama > 0 {
			prompt = len(fmt.Sprintf("%s%s", r.Messages, r.Tools)) / 4
		}
		message := object{"role": "assistant", "content": turn.Text, "reasoning_content": s.reason(id, `"<thought of %s>"`, id)}
		var calls []object
		for i, call := range turn.Calls {
			calls = append(calls, object{"id": fmt.Sprint(id, "_", i), "type": "function", "function": call})
			message["tool_calls"] = calls
		}
		return object{"choices": []object{{"message": message, "finish_reason": "stop"}}, "usage": object{
			"prompt_tokens": prompt, "completion_tokens": 20, "total_tokens": prompt + 20,
			"prompt_tokens_details": object{"cached_tokens": 60}, "completion_tokens_details": object{"reasoning_tokens": 5},
		}}
	},
}

// signature binds a thinking block to all that came before it.
func signature(r request, before int) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%s%s", r.System, r.Tools, r.Messages[:before])))
}

var messages = protocol{
	fields: "messages system max_tokens cache_control output_config",
	check: func(s *Server, r request) (err error) {
		if r.MaxTokens == 0 || r.Tools != nil && !strings.Contains(string(r.Tools), `"input_schema"`) {
			return errors.New("max_tokens, input_schema: field required")
		}
		if !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, r.Output.Effort) {
			return errors.New("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
		}
		calls := open{}
		for i, raw := range r.Messages {
			var message struct {
				Role    string
				Content []struct {
					Type, Text, ID, Signature string
					Answers                   string `json:"tool_use_id"`
				}
			}
			_ = json.Unmarshal(raw, &message)
			if message.Role != "user" && (message.Role != "assistant" || i == len(r.Messages)-1) || len(message.Content) == 0 {
				return fmt.Errorf("messages.%d: unexpected role or empty content", i)
			}
			for _, block := range message.Content {
				switch {
				case block.Type == "thinking" && block.Signature != signature(r, i):
					return errors.New("invalid `signature` in `thinking` block: the block is bound to a different conversation")
				case block.Type == "text" && (block.Text == "" || len(calls) > 0):
					return errors.New("text blocks must be non-empty, and follow the tool results")
				case block.Type == "tool_use":
					err = errors.Join(err, calls.call(s, block.ID, raw))
				case block.Type == "tool_result":
					err = errors.Join(err, calls.result(block.Answers))
				}
			}
			if message.Role == "user" {
				err = errors.Join(err, calls.settled())
			}
		}
		return err
	},
	answer: func(s *Server, r request, turn Turn, id string) object {
		content := []any{s.reason(id, `{"type":"thinking","thinking":"<\u00e9\/>","signature":%q}`, signature(r, len(r.Messages)))}
		if turn.Text != "" {
			content = append(content, object{"type": "text", "text": turn.Text})
		}
		for i, call := range turn.Calls {
			content = append(content, object{"type": "tool_use", "id": fmt.Sprint(id, "_", i), "name": call.Name, "input": json.RawMessage(call.Arguments)})
		}
		return object{"content": content, "stop_reason": "end_turn", "usage": object{
			"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 20, "output_tokens_details": object{"thinking_tokens": 5},
		}}
	},
}
