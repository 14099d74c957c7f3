package setup

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/internal/providertest"
	"github.com/sag/sag/phases/model"
)

func TestModelSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	for settings, want := range map[string]string{
		"OPENAI_API_KEY=k": "none",
		"OPENAI_API_KEY=k SAG_ACTION_PROVIDER=openai":                             "none",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=gpt-5-mini SAG_ACTION_TEMPERATURE=0":   "gpt-5-mini through openai, window 272000; advisor gpt-5-mini through openai",
		"ANTHROPIC_API_KEY=k SAG_ACTION_MODEL=claude-haiku-4-5-20251001":          "through anthropic, window 200000",
		"SAG_ACTION_PROVIDER=ollama SAG_ACTION_MODEL=a SAG_ADVISOR_MODE=b":        "(OLLAMA_CONTEXT_LENGTH); advisor b through ollama",
		"SAG_ACTION_PROVIDER=ollama SAG_ACTION_MODEL=a SAG_ADVISOR_MODE=openai/b": "set OPENAI_API_KEY",
		"SAG_ACTION_MODEL=gpt-5": "set OPENAI_API_KEY",
		"SAG_ACTION_PROVIDER=azure SAG_ACTION_MODEL=a AZURE_API_KEY=k":              "AZURE_API_BASE: azure needs a base URL",
		"SAG_ACTION_PROVIDER=openai-compatible SAG_ACTION_MODEL=a OPENAI_API_KEY=k": "OPENAI_BASE_URL: openai-compatible needs a base URL",
		"SAG_ACTION_PROVIDER=opneai":                                                "SAG_ACTION_PROVIDER",
		"SAG_ACTION_TEMPERATURE=NaN":                                                "SAG_ACTION_TEMPERATURE",
		"SAG_MODEL_CATALOG=absent.json":                                             "SAG_MODEL_CATALOG",

		"OPENAI_API_KEY=k ANTHROPIC_API_KEY=k SAG_ACTION_MODEL=claude-next-9":    "claude-next-9 through anthropic, window 65536 (assumed)",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=claude-sonnet-5-6":                    "set ANTHROPIC_API_KEY",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=gemini-9-pro":                         "set GEMINI_API_KEY",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=deepseek-v9":                          "set DEEPSEEK_API_KEY",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=gpt-9 SAG_ADVISOR_MODE=o3":            "advisor o3 through openai",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=gpt-9 SAG_ADVISOR_MODE=claude-next-9": "set ANTHROPIC_API_KEY",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=qwen3":                                "shows no provider: set SAG_ACTION_PROVIDER",
		"OPENAI_API_KEY=k SAG_ACTION_MODEL=gpt-oss-20b":                          "shows no provider",
		"DEEPSEEK_API_KEY=k SAG_ACTION_MODEL=deepseek-r1:8b":                     "shows no provider",

		"SAG_ACTION_PROVIDER=openrouter OPENROUTER_API_KEY=k SAG_ACTION_MODEL=a SAG_ADVISOR_MODE=openai/b": "advisor openai/b through openrouter",
	} {
		if got := describeModels(strings.Fields(settings)); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}

func describeModels(environ []string) string {
	config, _, err := FromEnv(environ, "")
	if err != nil {
		return err.Error()
	}
	line, err := config.Models.describe()
	if err != nil {
		return err.Error()
	}
	return cmp.Or(line, "none")
}

func TestNewestModel(t *testing.T) {
	models := Models{Provider: "anthropic", Accounts: map[string]Account{"anthropic": {Key: providertest.Key, BaseURL: providertest.New(t).URL}}}
	if _, err := models.Newest(t.Context()); err == nil || !strings.Contains(err.Error(), "SAG_ACTION_MODEL") {
		t.Errorf("without a top tier: %v", err)
	}
	models.Catalog = model.Catalog{providertest.Model: {Top: true}}
	if name, err := models.Newest(t.Context()); name != providertest.Model {
		t.Errorf("got %q, %v", name, err)
	}
}

func TestAKeyForSeveralWorkspacesNamesOne(t *testing.T) {
	t.Chdir(t.TempDir())
	server := providertest.New(t)
	server.Workspace = "wrkspc_01"
	for workspace, works := range map[string]bool{"": false, server.Workspace: true} {
		config, _, err := FromEnv([]string{
			"SAG_ACTION_PROVIDER=anthropic", "SAG_ACTION_MODEL=" + providertest.Model,
			"ANTHROPIC_API_KEY=" + providertest.Key, "ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_WORKSPACE_ID=" + workspace,
		}, "")
		if err != nil {
			t.Fatal(err)
		}
		acting, _ := config.Models.Acting()
		_, err = llms.GenerateFromSinglePrompt(t.Context(), acting.Model, "Hello.")
		if failure, _ := errors.AsType[*llms.Error](err); works != (err == nil) || !works && !strings.Contains(llm.Remedy(failure), "ANTHROPIC_WORKSPACE_ID") {
			t.Errorf("with the workspace %q: %v", workspace, err)
		}
	}
}
