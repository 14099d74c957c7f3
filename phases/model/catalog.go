package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/schema"
	"github.com/sag/sag/ledger"
)

// A Catalog maps the names of models to what is known of them.
type Catalog map[string]Entry

// An Entry describes one model.
type Entry struct {
	Provider string `json:"provider,omitempty"`
	// Window is how many tokens a request may have.
	Window int    `json:"window,omitempty" jsonschema:"minimum=4096"`
	Price  *Price `json:"price,omitempty"`
	// Top marks a model that was of its provider's top tier when it came out.
	Top bool `json:"top,omitempty"`
}

// A Price is in US dollars for a million tokens. Cached and CacheWritten are In where they are zero.
type Price struct {
	In           float64 `json:"in" jsonschema:"minimum=0"`
	Out          float64 `json:"out" jsonschema:"minimum=0"`
	Cached       float64 `json:"cached,omitempty" jsonschema:"minimum=0"`
	CacheWritten float64 `json:"cache_written,omitempty" jsonschema:"minimum=0"`
}

// Dollars returns what the usage costs.
func (p Price) Dollars(u ledger.Usage) float64 {
	return (float64(u.In-u.Cached-u.CacheWritten)*p.In + float64(u.Cached)*cmp.Or(p.Cached, p.In) +
		float64(u.CacheWritten)*cmp.Or(p.CacheWritten, p.In) + float64(u.Out)*p.Out) / 1e6
}

// Override reads a JSON object of entries, each of which replaces the catalog's own. Errors name the file.
func (c Catalog) Override(file string, data []byte) error {
	var entries Catalog
	if err := schema.Decode(file, data, &entries); err != nil {
		return err
	}
	maps.Copy(c, entries)
	return nil
}

var snapshot = lazy.Compile(`-20\d\d-?\d\d-?\d\d$`)

// families maps each provider to the names of its own models. A name with a tag or a folder, as in
// deepseek-r1:8b, and the open gpt-oss models are served by others.
var families = map[string]lazy.Regexp{
	"openai":    lazy.Compile(`^(ft:.+|(gpt-\d|o\d(-|$)|chatgpt-)[^:/]*)$`),
	"anthropic": lazy.Compile(`^claude-[^:/]+$`),
	"gemini":    lazy.Compile(`^gemini-[^:/]+$`),
	"deepseek":  lazy.Compile(`^deepseek-[^:/]+$`),
}

// Find returns the entry of a model or of the model that it is a dated snapshot of. Where that has
// no Provider, or there is none, the Provider is the one that the name shows, if any.
func (c Catalog) Find(name string) Entry {
	entry, known := c[name]
	if !known {
		entry = c[snapshot().ReplaceAllString(name, "")]
	}
	for provider, names := range families {
		if entry.Provider == "" && names.MatchString(name) {
			entry.Provider = provider
		}
	}
	return entry
}

// Newest returns the newest top-tier model among those that a provider lists with their dates, or "".
func (c Catalog) Newest(listed map[string]time.Time) string {
	top := slices.DeleteFunc(slices.Collect(maps.Keys(listed)), func(name string) bool { return !c.Find(name).Top })
	if len(top) == 0 {
		return ""
	}
	return slices.MaxFunc(top, func(a, b string) int { return cmp.Or(listed[a].Compare(listed[b]), cmp.Compare(a, b)) })
}

// DefaultCatalog returns the built-in catalog, with the list prices for short contexts. Some
// models are newer than the list, and have no window or price.
func DefaultCatalog() Catalog {
	return Catalog{
		"gpt-6.3-astra":          {"openai", 922000, &Price{8, 40, 0.4, 10}, true},
		"gpt-6.2-astra":          {"openai", 922000, &Price{8, 40, 0.4, 10}, true},
		"gpt-6-astra":            {"openai", 922000, &Price{10, 50, 1, 12.5}, true},
		"gpt-6.2-sol":            {"openai", 922000, &Price{2, 10, 0.1, 2.5}, false},
		"gpt-6.1-sol":            {"openai", 922000, &Price{2, 10, 0.1, 2.5}, false},
		"gpt-6-sol":              {"openai", 922000, &Price{2, 10, 0.2, 2.5}, false},
		"gpt-6.1-terra":          {"openai", 922000, &Price{1, 5, 0.05, 1.25}, false},
		"gpt-6-luna":             {"openai", 922000, &Price{0.1, 0.5, 0.01, 0.125}, false},
		"gpt-5.6-sol":            {"openai", 922000, &Price{5, 30, 0.5, 6.25}, true},
		"gpt-5.6-terra":          {"openai", 922000, &Price{2, 12, 0.2, 2.5}, false},
		"gpt-5.6-luna":           {"openai", 922000, &Price{0.2, 1.2, 0.02, 0.25}, false},
		"gpt-5.5":                {"openai", 1050000, &Price{5, 30, 0.5, 0}, true},
		"gpt-5.4":                {"openai", 1050000, &Price{2.5, 15, 0.25, 0}, true},
		"gpt-5.4-mini":           {"openai", 272000, &Price{0.75, 4.5, 0.075, 0}, false},
		"gpt-5.2":                {"openai", 272000, &Price{1.75, 14, 0.175, 0}, true},
		"gpt-5.1":                {"openai", 272000, &Price{1.25, 10, 0.125, 0}, true},
		"gpt-5":                  {"openai", 272000, &Price{1.25, 10, 0.125, 0}, true},
		"gpt-5-mini":             {"openai", 272000, &Price{0.25, 2, 0.025, 0}, false},
		"gpt-4.1":                {"openai", 1047576, &Price{2, 8, 0.5, 0}, false},
		"gpt-4.1-mini":           {"openai", 1047576, &Price{0.4, 1.6, 0.1, 0}, false},
		"gpt-4o":                 {"openai", 128000, &Price{2.5, 10, 1.25, 0}, false},
		"gpt-4o-mini":            {"openai", 128000, &Price{0.15, 0.6, 0.075, 0}, false},
		"claude-fable-5-2":       {"anthropic", 1000000, &Price{8, 40, 0.2, 10}, true},
		"claude-fable-5-1":       {"anthropic", 1000000, &Price{10, 50, 0.25, 12.5}, true},
		"claude-fable-5":         {"anthropic", 1000000, &Price{10, 50, 1, 12.5}, true},
		"claude-opus-5-6":        {"anthropic", 0, nil, true},
		"claude-opus-5-5":        {"anthropic", 1000000, &Price{4, 20, 0.2, 5}, true},
		"claude-opus-5":          {"anthropic", 1000000, &Price{5, 25, 0.5, 6.25}, true},
		"claude-opus-4-8":        {"anthropic", 1000000, &Price{5, 25, 0.5, 6.25}, true},
		"claude-opus-4-7":        {"anthropic", 1000000, &Price{5, 25, 0.5, 6.25}, true},
		"claude-opus-4-6":        {"anthropic", 1000000, &Price{5, 25, 0.5, 6.25}, true},
		"claude-opus-4-5":        {"anthropic", 200000, &Price{5, 25, 0.5, 6.25}, true},
		"claude-sonnet-5-6":      {"anthropic", 0, nil, false},
		"claude-sonnet-5-5":      {"anthropic", 1000000, &Price{2, 10, 0.1, 2.5}, false},
		"claude-sonnet-5":        {"anthropic", 1000000, &Price{2, 10, 0.2, 2.5}, false},
		"claude-sonnet-4-6":      {"anthropic", 1000000, &Price{3, 15, 0.3, 3.75}, false},
		"claude-sonnet-4-5":      {"anthropic", 200000, &Price{3, 15, 0.3, 3.75}, false},
		"claude-haiku-5-5":       {"anthropic", 1000000, &Price{0.1, 0.5, 0.01, 0.125}, false},
		"claude-haiku-4-5":       {"anthropic", 200000, &Price{1, 5, 0.1, 1.25}, false},
		"gemini-3.1-pro-preview": {"gemini", 1048576, &Price{2, 12, 0.2, 0}, true},
		"gemini-3.8-flash":       {"gemini", 1048576, &Price{0.75, 3.75, 0.075, 0}, false},
		"gemini-2.5-pro":         {"gemini", 1048576, &Price{1.25, 10, 0.125, 0}, true},
		"gemini-2.5-flash":       {"gemini", 1048576, &Price{0.3, 2.5, 0.03, 0}, false},
		"deepseek-v4-pro":        {"deepseek", 1000000, &Price{1.32, 3.96, 0.044, 0}, true},
		"deepseek-v4-flash":      {"deepseek", 1000000, &Price{0.3, 1.2, 0.006, 0}, false},
	}
}
