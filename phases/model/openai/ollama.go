package openai

import (
	"cmp"
	"context"
	"strings"

	"github.com/sag/sag/internal/llm"
)

// ollamaWindow is the least of Ollama's defaults.
const ollamaWindow = 4096

// Window returns how many tokens a request may have, given what is known of the model, or 0.
//
// Other servers refuse a longer request. Ollama silently drops its oldest messages, and Chat
// Completions cannot set the size. So it is made to load the model, and asked what it allotted.
func (m *Model) Window(ctx context.Context, known int) int {
	name := m.config.Model
	if m.config.Provider != "ollama" || strings.HasSuffix(name, ":cloud") || strings.HasSuffix(name, "-cloud") {
		return known
	}
	var loaded struct {
		Models []struct {
			Name   string
			Window int `json:"context_length"`
		}
	}
	// If the server is down or lacks the model, the request that follows says so.
	if m.endpoint.Post(ctx, "../api/generate", object{"model": name}, new(object)) == nil {
		_ = m.endpoint.Get(ctx, "../api/ps", &loaded)
	}
	for _, model := range loaded.Models {
		if model.Window > 0 && (strings.EqualFold(model.Name, name) || strings.EqualFold(model.Name, name+":latest")) {
			return min(model.Window, cmp.Or(known, model.Window))
		}
	}
	return cmp.Or(known, ollamaWindow)
}

var _ llm.Sizer = (*Model)(nil)
