// Package llm is what the model Actor and the advisor share: conversations with an llms.Model in
// which every request is recorded, and what the provider adapters share.
package llm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/ledger"
)

// BytesPerToken is a cautious estimate for logs and code, which take more tokens than prose.
const BytesPerToken = 3

// DefaultWindow is the context window, in tokens, that is assumed for an unknown model.
const DefaultWindow = 65536

const (
	attempts     = 5
	firstPause   = time.Second
	longestPause = 2 * time.Minute
)

// A Client sends requests to one model, and records each attempt.
type Client struct {
	Model          llms.Model
	Provider, Name string
	// Advisor keeps the tokens apart from the acting model's.
	Advisor bool
	// MaxTokens limits a reply; zero leaves that to the model.
	MaxTokens int
	Blobs     ledger.Blobs
	Record    func(ledger.Payload) error
}

// A Reply is what a model answered.
type Reply struct {
	Text  string
	Calls []llms.ToolCall
	// Cut is set when the reply ran into the limit on its length.
	Cut   bool
	Usage *ledger.Usage
	// Native is the turn in the provider's own form, with its reasoning and signatures.
	Native []byte
	// declined is set for a refusal, whose Text says why.
	declined bool
}

// ask sends a request until it is answered, or until trying again is of no use. What the provider
// refused or failed at is an *llms.Error; any other error is the record's or ctx's.
func (c *Client) ask(ctx context.Context, messages []llms.MessageContent, tools []llms.Tool, options ...llms.CallOption) (Reply, error) {
	if len(tools) > 0 {
		options = append(options, llms.WithTools(tools))
	}
	if c.MaxTokens > 0 {
		options = append(options, llms.WithMaxTokens(c.MaxTokens))
	}
	request, err := c.store(map[string]any{"messages": messages, "tools": tools})
	if err != nil {
		return Reply{}, err
	}
	for attempt := 1; ; attempt++ {
		reply, err := c.attempt(ctx, request, messages, options)
		var failure *llms.Error
		if !errors.As(err, &failure) {
			return reply, err
		}
		pause, again := pauseAfter(failure, attempt)
		if !again {
			return Reply{}, failure
		}
		select {
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (c *Client) attempt(ctx context.Context, request ledger.Blob, messages []llms.MessageContent, options []llms.CallOption) (reply Reply, err error) {
	started := time.Now()
	response, problem := c.Model.GenerateContent(ctx, messages, options...)
	event := &ledger.ModelRequest{Advisor: c.Advisor, Provider: c.Provider, Model: c.Name, Request: request, Seconds: time.Since(started).Seconds()}
	switch {
	case problem == nil:
		reply = readReply(response)
		event.Usage, event.Text = reply.Usage, Clip(reply.Text, 4000)
		if event.Response, err = c.store(map[string]any{"text": reply.Text, "tool_calls": reply.Calls, "native": string(reply.Native)}); err != nil {
			return Reply{}, err
		}
		if reply.declined {
			failure := newFailure(c.Provider, llms.ErrCodeContentFilter, cmp.Or(reply.Text, "it gave no reason"))
			problem, event.Problem = failure, failure.Message
		}
	case ctx.Err() != nil:
		problem, event.Problem = ctx.Err(), "the run was stopped before the answer came"
	default:
		failure := classified(c.Provider, problem)
		problem, event.Problem = failure, failure.Message
	}
	if err := c.Record(event); err != nil {
		return Reply{}, err
	}
	return reply, problem
}

func (c *Client) store(v any) (ledger.Blob, error) {
	data, err := encode(v)
	if err != nil {
		return ledger.Blob{}, err
	}
	blob, err := c.Blobs.Put(bytes.NewReader(data))
	if err != nil {
		return blob, fmt.Errorf("cannot record a request to the model: %w", err)
	}
	return blob, nil
}

// pauseAfter says whether to try again, and when.
func pauseAfter(failure *llms.Error, attempt int) (time.Duration, bool) {
	pause, told := failure.Details[retryAfter].(time.Duration)
	if !told {
		pause = firstPause << (attempt - 1)
	}
	return pause, kinds[failure.Code].passes && attempt < attempts && pause <= longestPause
}

// Clip cuts the middle out of a text that is longer than limit bytes, and says so.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	half := max(limit-40, 0) / 2
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", s[:half], len(s)-2*half, s[len(s)-half:]), "")
}
