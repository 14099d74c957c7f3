package setup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/advisor"
	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/model"
	"github.com/sag/sag/phases/model/anthropic"
	"github.com/sag/sag/phases/model/openai"
	"github.com/sag/sag/phases/tools"
)

// Models says which models act and advise. The zero value is none: a key alone never starts spending.
type Models struct {
	// Name is the acting model. Without a Provider, the catalog or the name itself must show one.
	Name, Provider string
	// Model, if set, is the acting model, and Name and Provider only label it.
	Model llms.Model
	// Accounts maps a provider to the way in.
	Accounts map[string]Account
	// Effort, Temperature and MaxTokens are sent only when set.
	Effort      string
	Temperature *float64
	MaxTokens   int
	// Catalog is model.DefaultCatalog() if nil.
	Catalog model.Catalog

	// AdvisorMode is "same-model" (the default), the name of a model, or "off".
	AdvisorMode, AdvisorEffort string
	// Advisor has the advisor's limits, and may have its Model.
	Advisor advisor.Advisor
	// AdvisorPhaseCap bounds the consultations in one phase (4).
	AdvisorPhaseCap int
	AdvisorPolicy   model.Policy
}

// An Account is the way in to one provider.
type Account struct {
	Key, BaseURL string
	// APIVersion is Azure's, and Workspace is Anthropic's.
	APIVersion, Workspace string
}

// providers names the settings of each provider. A local one needs no key.
var providers = map[string]struct {
	key, base, version, workspace string
	local                         bool
}{
	"openai":            {key: "OPENAI_API_KEY", base: "OPENAI_BASE_URL"},
	"openai-compatible": {key: "OPENAI_API_KEY", base: "OPENAI_BASE_URL", local: true},
	"azure":             {key: "AZURE_API_KEY", base: "AZURE_API_BASE", version: "AZURE_API_VERSION"},
	"anthropic":         {key: "ANTHROPIC_API_KEY", base: "ANTHROPIC_BASE_URL", workspace: "ANTHROPIC_WORKSPACE_ID"},
	"ollama":            {key: "OLLAMA_API_KEY", base: "OLLAMA_BASE_URL", local: true},
	"gemini":            {key: "GEMINI_API_KEY", base: "GEMINI_BASE_URL"},
	"deepseek":          {key: "DEEPSEEK_API_KEY", base: "DEEPSEEK_BASE_URL"},
	"groq":              {key: "GROQ_API_KEY", base: "GROQ_BASE_URL"},
	"openrouter":        {key: "OPENROUTER_API_KEY", base: "OPENROUTER_BASE_URL"},
}

func modelsFrom(s *Settings) Models {
	efforts := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	selection := s.Choice("SAG_ADVISOR_CONTEXT_SELECTION", "on-demand", "brief", "all", "relevant")
	m := Models{
		Name:            s.Text("SAG_ACTION_MODEL"),
		Provider:        s.Choice("SAG_ACTION_PROVIDER", slices.Sorted(maps.Keys(providers))...),
		Accounts:        map[string]Account{},
		Effort:          s.Choice("SAG_REASONING_EFFORT", efforts...),
		MaxTokens:       s.Count("SAG_MAX_ACTION_TOKENS"),
		AdvisorMode:     s.Text("SAG_ADVISOR_MODE"),
		AdvisorEffort:   s.Choice("SAG_ADVISOR_REASONING_EFFORT", efforts...),
		AdvisorPhaseCap: s.Count("SAG_ADVISOR_PHASE_CAP"),
		AdvisorPolicy:   model.Policy(s.Choice("SAG_ADVISOR_TRIGGER_POLICY", string(model.Adaptive), string(model.Problems), string(model.PhaseEntry))),
		Advisor: advisor.Advisor{
			Brief:         selection != "" && selection != "on-demand",
			Semantic:      s.Choice("SAG_ADVISOR_CONTEXT_COMPRESSION", "extractive", "semantic") == "semantic",
			Window:        s.Count("SAG_ADVISOR_CONTEXT_WINDOW"),
			SummaryWindow: s.Count("SAG_ADVISOR_SUMMARY_CONTEXT_WINDOW"),
			MaxTokens:     s.Count("SAG_ADVISOR_MAX_TOKENS"),
			ReadRounds:    s.Count("SAG_ADVISOR_MAX_READ_ROUNDS"),
			ReadChars:     s.Count("SAG_ADVISOR_READ_MAX_CHARS"),
		},
	}
	for provider, names := range providers {
		m.Accounts[provider] = Account{Key: s.Text(names.key), BaseURL: s.Text(names.base), APIVersion: s.Text(names.version), Workspace: s.Text(names.workspace)}
	}
	if value := s.Text("SAG_ACTION_TEMPERATURE"); value != "" {
		temperature, err := strconv.ParseFloat(value, 64)
		if m.Temperature = &temperature; err != nil || !(temperature >= 0 && temperature <= 2) {
			s.Fail("SAG_ACTION_TEMPERATURE", "%q is not a number from 0 to 2", value)
		}
	}
	if file := s.Text("SAG_MODEL_CATALOG"); file != "" {
		m.Catalog = model.DefaultCatalog()
		data, err := os.ReadFile(file)
		if err == nil {
			err = m.Catalog.Override(file, data)
		}
		if err != nil {
			s.Fail("SAG_MODEL_CATALOG", "%v", err)
		}
	}
	return m
}

func (m Models) catalog() model.Catalog {
	if m.Catalog == nil {
		return model.DefaultCatalog()
	}
	return m.Catalog
}

// Entry returns what the catalog knows of the acting model, such as its price.
func (m Models) Entry() model.Entry { return m.catalog().Find(m.Name) }

// Newest asks the Provider for its models, and returns the newest of its top tier.
func (m Models) Newest(ctx context.Context) (string, error) {
	client, err := m.connect(m.Provider, "", "", nil)
	if err != nil {
		return "", err
	}
	listed, err := client.List(ctx)
	if err != nil {
		return "", err
	}
	if name := m.catalog().Newest(listed); name != "" {
		return name, nil
	}
	return "", fmt.Errorf("%s lists no model that the catalog has in its top tier: set SAG_ACTION_MODEL", m.Provider)
}

type adapter interface {
	llms.Model
	List(context.Context) (map[string]time.Time, error)
}

func (m Models) connect(provider, name, effort string, temperature *float64) (adapter, error) {
	if provider == "" {
		return nil, fmt.Errorf("the model name %q shows no provider: set SAG_ACTION_PROVIDER to one of %s", name, strings.Join(slices.Sorted(maps.Keys(providers)), ", "))
	}
	names, account := providers[provider], m.Accounts[provider]
	if names.key != "" && account.Key == "" && !names.local {
		return nil, fmt.Errorf("the provider %s needs a key: set %s", provider, names.key)
	}
	var client adapter
	var err error
	if provider == "anthropic" {
		client, err = anthropic.New(anthropic.Config{Model: name, Key: account.Key, BaseURL: account.BaseURL, Workspace: account.Workspace, Effort: effort})
	} else {
		client, err = openai.New(openai.Config{
			Provider: provider, Model: name, Key: account.Key, BaseURL: account.BaseURL, APIVersion: account.APIVersion,
			Effort: effort, Temperature: temperature,
		})
	}
	if err != nil && names.base != "" {
		err = fmt.Errorf("%s: %w", names.base, err)
	}
	return client, err
}

// Acting returns the acting model's configuration. Its Model is nil if none is named.
func (m Models) Acting() (config model.Config, err error) {
	entry := m.Entry()
	config = model.Config{Model: m.Model, Provider: m.Provider, Name: m.Name, Window: entry.Window, MaxTokens: m.MaxTokens, Policy: m.AdvisorPolicy}
	if m.Model == nil && m.Name != "" {
		config.Provider = cmp.Or(m.Provider, entry.Provider)
		config.Model, err = m.connect(config.Provider, m.Name, m.Effort, m.Temperature)
	}
	return config, err
}

// wire returns the model's Actor and the tools that come with it, or nil if no model is named.
func (m Models) wire() (phases.Actor, []phases.Tool, error) {
	acting, err := m.Acting()
	if err != nil || acting.Model == nil {
		return nil, nil, err
	}
	if m.AdvisorMode == "off" {
		return model.NewActor(acting), nil, nil
	}
	second, err := m.advisor(acting)
	if err != nil {
		return nil, nil, fmt.Errorf("SAG_ADVISOR_MODE: %w", err)
	}
	return model.NewActor(acting), []phases.Tool{tools.Advisor(second, cmp.Or(m.AdvisorPhaseCap, 4))}, nil
}

// describe says in a line which models a run would use, or "" if none. It sends nothing.
func (m Models) describe() (string, error) {
	if actor, _, err := m.wire(); actor == nil {
		return "", err
	}
	acting, _ := m.Acting()
	line := fmt.Sprintf("%s through %s, window %d", acting.Name, acting.Provider, cmp.Or(acting.Window, llm.DefaultWindow))
	if acting.Provider == "ollama" {
		line = acting.Name + " through ollama, window as the server allots it (OLLAMA_CONTEXT_LENGTH)"
	} else if acting.Window == 0 {
		line += " (assumed)"
	}
	if m.AdvisorMode == "off" {
		return line + "; no advisor", nil
	}
	second, err := m.advisor(acting)
	return fmt.Sprintf("%s; advisor %s through %s", line, second.Name, second.Provider), err
}

// advisor uses the provider that is set, else the one that its model's name shows, else the acting
// model's; or the one named as PROVIDER/MODEL. The names of OpenRouter's and other servers' own
// models may look like that, and stay as they are.
func (m Models) advisor(acting model.Config) (second advisor.Advisor, err error) {
	if second = m.Advisor; second.Model != nil {
		return second, nil
	}
	second.Provider, second.Name, second.Model = acting.Provider, acting.Name, m.Model
	if m.AdvisorMode != "" && m.AdvisorMode != "same-model" {
		second.Name, second.Model = m.AdvisorMode, nil
		second.Provider = cmp.Or(m.Provider, m.catalog().Find(second.Name).Provider, acting.Provider)
		provider, name, _ := strings.Cut(m.AdvisorMode, "/")
		if _, known := providers[provider]; known && !slices.Contains([]string{"openrouter", "groq", "openai-compatible"}, acting.Provider) {
			second.Provider, second.Name = provider, name
		}
	}
	second.Window = cmp.Or(second.Window, m.catalog().Find(second.Name).Window)
	if second.Model == nil {
		second.Model, err = m.connect(second.Provider, second.Name, m.AdvisorEffort, nil)
	}
	return second, err
}
