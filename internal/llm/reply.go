package llm

import (
	"slices"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// Keys of a choice's GenerationInfo. The counts are named as langchaingo's OpenAI back end names them.
const (
	keyNative       = "NativeTurn"
	keyIn           = "PromptTokens"
	keyOut          = "CompletionTokens"
	keyCached       = "PromptCachedTokens"
	keyCacheWritten = "CacheCreationInputTokens"
	keyReasoning    = "ReasoningTokens"
	// keyCacheRead is what langchaingo's Anthropic back end counts apart from the input.
	keyCacheRead = "CacheReadInputTokens"
)

const nativeType = "application/vnd.sag.turn+json"

// cutOff lists how providers say that a reply ran out of room.
var cutOff = []string{"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}

// declined matches how providers say that they, or the model, would not answer.
var declined = lazy.Compile(`(?i)^(refusal|content_filter)`)

// Response returns the reply as an adapter hands it out. The provider's own word for why it stopped is stop.
func (r Reply) Response(stop string) *llms.ContentResponse {
	info := map[string]any{}
	if r.Native != nil {
		info[keyNative] = llms.BinaryPart(nativeType, r.Native)
	}
	if u := r.Usage; u != nil {
		info[keyIn], info[keyOut], info[keyCached], info[keyCacheWritten], info[keyReasoning] = u.In, u.Out, u.Cached, u.CacheWritten, u.Reasoning
	}
	return &llms.ContentResponse{Choices: []*llms.ContentChoice{{Content: r.Text, ToolCalls: r.Calls, StopReason: stop, GenerationInfo: info}}}
}

// readReply joins the choices, because some back ends make one of each block of a single reply.
func readReply(response *llms.ContentResponse) (reply Reply) {
	if response == nil {
		return reply
	}
	for _, choice := range response.Choices {
		if choice == nil {
			continue
		}
		reply.Text += choice.Content
		for _, call := range choice.ToolCalls {
			if call.FunctionCall != nil {
				reply.Calls = append(reply.Calls, call)
			}
		}
		reply.Cut = reply.Cut || slices.Contains(cutOff, strings.ToLower(choice.StopReason))
		reply.declined = reply.declined || declined.MatchString(choice.StopReason)
		if native, ok := choice.GenerationInfo[keyNative].(llms.BinaryContent); ok {
			reply.Native = native.Data
		}
		if usage := readUsage(choice.GenerationInfo); usage != nil {
			reply.Usage = usage
		}
	}
	return reply
}

// readUsage takes a prompt of no tokens for usage that was not reported.
func readUsage(info map[string]any) *ledger.Usage {
	count := func(keys ...string) int {
		for _, key := range keys {
			switch n := info[key].(type) {
			case int:
				return n
			case int32:
				return int(n)
			}
		}
		return 0
	}
	usage := &ledger.Usage{
		In: count(keyIn, "input_tokens"), Out: count(keyOut, "OutputTokens", "output_tokens"),
		Cached: count(keyCached, keyCacheRead), CacheWritten: count(keyCacheWritten), Reasoning: count(keyReasoning),
	}
	if usage.In == 0 {
		usage.In = count("InputTokens") + usage.Cached + usage.CacheWritten
	}
	if usage.In <= 0 || usage.Out < 0 {
		return nil
	}
	return usage
}

// Call returns a call of a function tool.
func Call(id, name, arguments string) llms.ToolCall {
	return llms.ToolCall{ID: id, Type: "function", FunctionCall: &llms.FunctionCall{Name: name, Arguments: arguments}}
}

// Tool describes a function tool.
func Tool(name, description string, parameters any) llms.Tool {
	return llms.Tool{Type: "function", Function: &llms.FunctionDefinition{Name: name, Description: description, Parameters: parameters}}
}
