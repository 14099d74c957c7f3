package envsetup

import (
	"bytes"
	"context"
	"encoding/base64"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/githubtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/recipe"
)

func TestAMaskerHidesASecretHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[ab]{8,10}`).Draw(t, "secret")
		input := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", " ", secret, secret[:5]})).Draw(t, "input"), "")
		want := []byte(input)
		for i := range input {
			if strings.HasPrefix(input[i:], secret) {
				copy(want[i:], strings.Repeat("*", len(secret)))
			}
		}
		var got bytes.Buffer
		m := &masker{to: &got, forms: forms([]string{secret})}
		for rest := input; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			_, _ = m.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if m.Close(); got.String() != string(want) {
			t.Fatalf("%q came out as %q", input, got.String())
		}
	})
}

func TestALongSecretIsMaskedInLinesOfBase64(t *testing.T) {
	secret := strings.Repeat("tide-table-", 9)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret + "\n"))
	var got bytes.Buffer
	m := &masker{to: &got, forms: forms([]string{secret})}
	_, _ = m.Write([]byte(encoded[:76] + "\n" + encoded[76:]))
	if m.Close(); strings.ReplaceAll(got.String(), "*", "") != "\nCg==" {
		t.Errorf("it came out as %q", &got)
	}
}

func TestTheSectionIsReplacedAndTheRestKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"\ufeff", "text", "\n", "\r\n", "## Development environment", sectionStart, sectionEnd})
		notes, old := strings.Join(rapid.SliceOf(piece).Draw(t, "notes"), ""), strings.Join(rapid.SliceOf(piece).Draw(t, "old"), "")
		old = strings.ReplaceAll(old, sectionEnd, "")
		once := withSection(old, &recipe.Environment{Verify: recipe.Lines{"first"}}, nil, notes)
		twice := withSection(once+"after", &recipe.Environment{Verify: recipe.Lines{"second"}}, nil, notes)
		if !strings.HasPrefix(once, old) || twice != strings.Replace(once, "first", "second", 1)+"after" {
			t.Fatalf("%q became %q, then %q", old, once, twice)
		}
	})
}

func TestABodyFitsGitHub(t *testing.T) {
	long := strings.Repeat("`@all ", 30000)
	r := &Result{Validation: &Validation{File: &recipe.Environment{Verify: recipe.Lines{long}, Mocks: []recipe.Mock{{What: long}}}}}
	for range 500 {
		r.Validation.Checks = append(r.Validation.Checks, Check{ID: "install", Command: long})
	}
	r.Packet = newPacket(r, strings.Repeat("`", 90000))
	if n := utf8.RuneCountInString(r.Markdown()); n > 65536 {
		t.Errorf("the body has %d characters", n)
	}
}

func TestBadJobsAreRefusedBeforeAnythingRuns(t *testing.T) {
	server := githubtest.New(t)
	server.Create(t, slug, project(t, nil))
	token := GitHub{API: server.API, Token: githubtest.Token}
	for want, c := range map[string]struct {
		GitHub
		Job
	}{
		"needs GITHUB_TOKEN":       {GitHub{API: server.API}, Job{Repo: slug}},
		"Authentication failed":    {GitHub{API: server.API, Token: "wrong"}, Job{Repo: slug}},
		"not the PEM file":         {GitHub{API: server.API, AppID: githubtest.AppID}, Job{Repo: slug}},
		"is not installed on":      {GitHub{API: server.API, AppID: githubtest.AppID, AppKey: server.InstallApp(t)}, Job{Repo: "acme/other"}},
		"the configured GitHub is": {token, Job{Repo: "https://elsewhere.invalid/acme/buoy"}},
		"no environment \"cobol\"": {token, Job{Repo: slug, Environment: "cobol"}},
		"there is none: set":       {token, Job{Repo: slug, Harness: "model"}},
		"id: ":                     {token, Job{Repo: slug, ID: "../main"}},
		"harness: ":                {token, Job{Repo: slug, Harness: "mule"}},
		"job_budget.turns: ":       {token, Job{Repo: slug, Budget: Budget{Turns: -1}}},
		"not a git repository":     {token, Job{Repo: project(t, nil)}},
	} {
		config := Config{GitHub: c.GitHub}
		config.Setup.CacheDir = t.TempDir()
		if _, err := Run(context.Background(), config, c.Job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, not one with %q", err, want)
		}
	}
}

func TestWhatABuildDependsOn(t *testing.T) {
	named := map[string]*recipe.Environment{"data": {Lockfiles: []string{"base.lock"}}}
	for name, matters := range map[string]bool{
		recipe.EnvironmentFile: true, "uv.lock": true, ".tool-versions": true, "deps/pins.txt": true, "odd[1].txt": true, "base.lock": true, "app.py": false,
	} {
		files := fstest.MapFS{recipe.EnvironmentFile: {Data: []byte("extends: data\nlockfiles: ['./deps/*.txt', 'odd[1].txt']\n")}}
		before := digest(files, named)
		files[name] = &fstest.MapFile{Data: []byte("changed")}
		if got := digest(files, named) != before; got != matters {
			t.Errorf("a change of %s counts: %v", name, got)
		}
	}
}

func TestTheGoalTakesWhatThePlanLeavesOut(t *testing.T) {
	for _, c := range []struct {
		files map[string]string
		plan  ledger.Step
		lints []string
		want  string
	}{
		{
			map[string]string{"go.mod": "module m\nrequire x v1\n", "Makefile": "build:=1\nlint:\n\ttrue\nfmt:\nrelease:\n"},
			ledger.Step{Role: ledger.RoleTest, Command: "go vet ./...\ngo test ./..."},
			nil,
			`go mod download; go build ./...; make lint; files=$(gofmt -l .) && test -z "$files"`,
		},
		{
			map[string]string{"yarn.lock": "", "package.json": `{"scripts": {"build": "tsc", "lint": "xo", "lint:fix": "xo --fix", "typecheck": "tsc", "deploy": "x"}}`},
			ledger.Step{Role: ledger.RoleBuild, Command: "yarn tsc"},
			nil,
			"yarn run lint; yarn run typecheck",
		},
		{
			map[string]string{"uv.lock": "", "pyproject.toml": "[tool.ruff.lint]\r\n[tool.ruff.format]\r\n[tool.mypy]\r\n"},
			ledger.Step{},
			[]string{"uv run ruff check src"},
			"uv run ruff check src; uv run mypy .",
		},
		{
			map[string]string{"mvnw": "", "pom.xml": "<project><artifactId>spotless-maven-plugin</artifactId></project>"},
			ledger.Step{},
			nil,
			"./mvnw -B package -DskipTests; ./mvnw -B spotless:check",
		},
	} {
		files := fstest.MapFS{}
		for name, content := range c.files {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		var got []string
		for _, side := range extraCommands(builtin.Set(), files, ledger.Plan{Steps: []ledger.Step{c.plan}}, c.lints) {
			got = append(got, side.Command)
		}
		if diff := cmp.Diff(c.want, strings.Join(got, "; ")); diff != "" {
			t.Error(diff)
		}
	}
}
