package llm

import (
	"context"

	"github.com/tmc/langchaingo/llms"
)

// A Sizer is a model whose server may allow a smaller context than the model has.
type Sizer interface {
	// Window returns how many tokens a request may have. Zero is unknown, also for known.
	Window(ctx context.Context, known int) int
}

// Window returns a model's context in tokens, or 0 if it is unknown.
func Window(ctx context.Context, model llms.Model, known int) int {
	if sizer, ok := model.(Sizer); ok {
		return sizer.Window(ctx, known)
	}
	return known
}
