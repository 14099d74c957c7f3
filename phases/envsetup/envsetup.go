// Package envsetup gives a repository a validated .hangar/environment.yaml, as a pull request.
//
// A job has four stages. One run states the goal: the commands that must work. Another makes them
// work and submits the file, which the host commits. A third validates that commit in a clean
// sandbox, and a failure goes back to the second. Then the branch is pushed and the pull request
// opened. The planner plays both roles where it can, so an ordinary repository needs no model.
package envsetup

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"

	"github.com/sag/sag/internal/schema"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox/network"
)

// Config is what stays the same from job to job. The zero value sets local folders up with the planner alone.
type Config struct {
	// Setup describes each run. Its Actors, if set, play the set-up role.
	Setup   setup.Config
	GitHub  GitHub
	Secrets Secrets
	// Parts, if set, names the parts of the repository that are set up; the default is all.
	Parts []string
	// Retries is how often a failed validation goes back to the set-up (5); below zero, never.
	Retries int
	// MaxDollars is the budget of a job that names none, and the most that one may name (30).
	MaxDollars float64
	// Progress, if set, is told of each stage as it begins and ends.
	Progress func(Progress)
}

// FromEnv adds the settings of environment set-up to what setup.FromEnv made of environ.
func FromEnv(environ []string, base setup.Config) (Config, error) {
	s, env := base.Settings(), network.Environ(environ)
	c := Config{Setup: base, MaxDollars: s.Number("HANGAR_ENV_SETUP_MAX_COST_USD"), Retries: -1}
	if s.Text("HANGAR_ENV_SETUP_RETRIES") != "0" {
		c.Retries = s.Count("HANGAR_ENV_SETUP_RETRIES")
	}
	c.GitHub = GitHub{API: s.Text("GITHUB_API_URL"), Token: s.Text("GITHUB_TOKEN")}
	// An App comes from the environment alone, so that a .env file cannot say where its token is sent.
	if id := env["GITHUB_APP_ID"]; id != "" {
		key, err := os.ReadFile(env["GITHUB_APP_PRIVATE_KEY_FILE"])
		if c.GitHub = (GitHub{API: env["GITHUB_API_URL"], AppID: id, AppKey: key}); err != nil {
			s.Fail("GITHUB_APP_PRIVATE_KEY_FILE", "it must name a readable file that holds the App's private key")
		}
	}
	return c, s.Err()
}

// A Job asks for one repository's environment. Only Repo is required.
type Job struct {
	// ID names the job's branch; the default is random. A job that is run again under its ID
	// carries on from that branch, and never opens a second pull request.
	ID string `json:"-"`
	// Earlier has the Records of starts of this job that were cut off. What they spent comes off Budget.
	Earlier []string `json:"-"`
	// Repo is "owner/name", a URL or a folder.
	Repo string `json:"repo" jsonschema:"minLength=1"`
	// Environment names what the file extends.
	Environment string `json:"environment,omitempty"`
	// Harness picks the Actor.
	Harness string `json:"harness,omitempty" jsonschema:"enum=auto,enum=planner,enum=model"`
	Model   string `json:"model,omitempty"`
	// Notes are free text for both agents.
	Notes  string `json:"notes,omitempty" jsonschema:"maxLength=8000"`
	Mode   string `json:"mode,omitempty" jsonschema:"enum=full,enum=drift"`
	Budget Budget `json:"job_budget,omitzero"`
}

// ModeDrift acts only if the file is missing, invalid or no longer validates, and no earlier set-up is waiting.
const ModeDrift = "drift"

// A Budget bounds what the models of both agents spend together. It can only lower the Config's
// bounds, which are MaxDollars and Setup.Budgets.Iterations (100), and zero leaves them.
type Budget struct {
	Dollars float64 `json:"dollars,omitempty" jsonschema:"minimum=0"`
	Turns   int     `json:"turns,omitempty" jsonschema:"minimum=0"`
}

// BranchPrefix starts the name of every set-up branch, which ends in its job's ID.
const BranchPrefix = "sag/env-setup-"

// Check returns an error that names a field whose value cannot be used.
func (j Job) Check() error {
	if !regexp.MustCompile(`^[\w-]{0,64}$`).MatchString(j.ID) {
		return fmt.Errorf("the job: id: %q is not up to 64 letters, digits, '_' and '-'", j.ID)
	}
	data, err := json.Marshal(j)
	if err != nil {
		return fmt.Errorf("the job: job_budget: %w", err)
	}
	return schema.Decode("the job", data, new(Job))
}

// A Stage is a part of a job.
type Stage string

// The stages, in order. StageSetup and StageValidation may take turns.
const (
	StageDrift       Stage = "drift"
	StageGoal        Stage = "goal"
	StageSetup       Stage = "setup"
	StageValidation  Stage = "validation"
	StagePullRequest Stage = "pull_request"
)

// Progress says in a line what a job is doing. Record is set when a run has just started.
type Progress struct {
	Stage  Stage  `json:"stage"`
	Text   string `json:"text"`
	Record string `json:"record,omitempty"`
}

func (c Config) tell(stage Stage, record, format string, args ...any) {
	if c.Progress != nil {
		c.Progress(Progress{Stage: stage, Text: fmt.Sprintf(format, args...), Record: record})
	}
}

// An Outcome is how a job ended.
type Outcome string

// The outcomes.
const (
	// Validated means that the branch is there. For a folder that is the end; else Publish is due.
	Validated Outcome = "validated"
	Opened    Outcome = "opened"
	// SecretsNeeded means that only secrets block. The pull request is a draft.
	SecretsNeeded   Outcome = "secrets_needed"
	ValidationStale Outcome = "validation_stale"
	NoChanges       Outcome = "no_changes"
	Failed          Outcome = "failed"
)

// A Result is what came of a job. Its texts come from the repository and from models, unescaped.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// Summary says what happened; after a failure, exactly what is missing, a line each.
	Summary string `json:"summary"`
	// Repo is "owner/name", or empty for a folder.
	Repo string `json:"repo,omitempty"`
	// Base is the default branch. Commit is the validated one, which Branch led to.
	Base        string       `json:"base,omitempty"`
	Branch      string       `json:"branch,omitempty"`
	Commit      string       `json:"commit,omitempty"`
	PullRequest *PullRequest `json:"pull_request,omitempty"`
	Goal        *Goal        `json:"goal,omitempty"`
	// Validation is the last of Validations.
	Validation  *Validation     `json:"validation,omitempty"`
	Validations int             `json:"validations"`
	Secrets     []SecretRequest `json:"secrets,omitempty"`
	Spent       Spending        `json:"spent"`
	Packet      *Packet         `json:"review_packet,omitempty"`
	// Records has the folder of each run, in order.
	Records []string `json:"records,omitempty"`
}

// A PullRequest is one on GitHub.
type PullRequest struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Draft  bool   `json:"draft,omitempty"`
	Body   string `json:"body"`
}
