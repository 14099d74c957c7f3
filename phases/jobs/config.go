package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/envsetup"
	"github.com/sag/sag/phases/recipe"
)

// Config describes a Server. DataDir and Repositories are required. ReadConfig reads the fields
// from Workers on from a file.
type Config struct {
	DataDir string `json:"-"`
	// Jobs is how each job runs, and holds the way in to GitHub and the named environments. Its
	// records and secrets are kept in DataDir.
	Jobs envsetup.Config `json:"-"`
	// AdminToken is by default generated, and kept in TokenFile.
	AdminToken string `json:"-"`
	// Label marks an issue that asks for a set-up ("hangar-env-setup").
	Label string `json:"-"`
	// Log, if set, is told of the server's own faults.
	Log *slog.Logger `json:"-"`

	// Workers is how many jobs run at once (2).
	Workers int `json:"workers,omitempty" jsonschema:"minimum=1,maximum=100"`
	// Hosts are the names under which the Workbench answers, besides loopback.
	Hosts []string `json:"hosts,omitempty"`
	// Members maps a name to a token that can submit and read.
	Members map[string]string `json:"members,omitempty"`
	// Repositories has the only ones that are allowed, by "owner/name".
	Repositories map[string]Repository `json:"repositories"`
	Templates    map[string]Template   `json:"templates,omitempty"`
	GitHub       GitHub                `json:"-"`
	Jira         Jira                  `json:"jira,omitzero"`
}

// A Repository says which environments one may use. The built-in ones are always allowed.
type Repository struct {
	// Environment is that of a job that names none. Environments are further named ones.
	Environment  string   `json:"environment,omitempty"`
	Environments []string `json:"environments,omitempty"`
}

// A Template is a job that a webhook, signed with Secret, starts.
type Template struct {
	Secret string       `json:"secret"`
	Job    envsetup.Job `json:"job"`
}

// GitHub says how the server takes GitHub's events and merges. The way in is Config.Jobs.GitHub.
type GitHub struct {
	// Without WebhookSecret, GitHub's events are refused.
	WebhookSecret string `json:"webhook_secret,omitempty"`
	MergeMethod   string `json:"merge_method,omitempty" jsonschema:"enum=merge,enum=squash,enum=rebase"`
}

func (c Config) label() string { return cmp.Or(c.Label, "hangar-env-setup") }

// minSecret is the least length of a token or secret that the server checks.
const minSecret = 16

// check returns everything that is wrong with a Config, each as "field: cause".
func (c Config) check() error {
	var problems []error
	need := func(field string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", field, err))
		}
	}
	must := func(field string, ok bool, cause string) {
		if !ok {
			need(field, errors.New(cause))
		}
	}
	long := func(field, secret string, optional bool) {
		must(field, len(secret) >= minSecret || optional && secret == "", fmt.Sprintf("it must have at least %d characters", minSecret))
	}
	_, err := c.Jobs.GitHub.Web()
	need("github.api_url", err)
	must("repositories", len(c.Repositories) > 0, "name at least one, as owner/name")
	slug, spelled := regexp.MustCompile(`^[\w-]+/\.?[\w-][\w.-]*$`), map[string]bool{}
	for name, repo := range c.Repositories {
		must("repositories."+name, slug.MatchString(name), "it is not owner/name")
		must("repositories."+name, !spelled[strings.ToLower(name)], "it is there twice")
		spelled[strings.ToLower(name)] = true
		for _, environment := range append([]string{repo.Environment}, repo.Environments...) {
			need("repositories."+name, (&recipe.Environment{Extends: environment}).Check(c.Jobs.Setup.Rules()))
		}
	}
	for name, environment := range c.Jobs.Setup.Environments {
		need("environments."+name, environment.Check(recipe.Rules{ServiceImages: c.Jobs.Setup.Rules().ServiceImages}))
	}
	long("the admin's token", c.AdminToken, true)
	for name, token := range c.Members {
		must("members."+name, name != adminName && name != "", "that name is not free")
		long("members."+name, token, false)
	}
	for name, template := range c.Templates {
		_, err := c.admit(template.Job)
		need("templates."+name+".job", err)
		long("templates."+name+".secret", template.Secret, false)
	}
	long("github.webhook_secret", c.GitHub.WebhookSecret, true)
	if jira := c.Jira; jira.URL != "" {
		long("jira.webhook_secret", jira.WebhookSecret, false)
		must("jira", jira.TriggerStatus+jira.TriggerLabel != "", "it needs trigger_status or trigger_label")
		for project, repo := range jira.Projects {
			_, err := c.repository(repo)
			need("jira.projects."+project, err)
		}
	}
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(problems...)
}

// url returns the address of an allowed repository. Unlike "owner/name", it cannot be taken for a folder.
func (c Config) url(repo string) string {
	web, err := c.Jobs.GitHub.Web()
	if err != nil {
		return ""
	}
	return web.String() + "/" + repo
}

// repository returns the name under which the Config allows a repository, given as owner/name or as its URL.
func (c Config) repository(given string) (string, error) {
	bare := strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(given, "/"), ".git"), c.url(""))
	for name := range c.Repositories {
		if strings.EqualFold(name, bare) {
			return name, nil
		}
	}
	return "", refuse(http.StatusForbidden, "repo: %q is not a repository that the server's configuration allows; a path on the host never is", text.Clip(given, 200))
}

// jobsFor returns how a repository's jobs run: with those named environments that it may use, or all for "".
func (c Config) jobsFor(repo string) envsetup.Config {
	jobs := c.Jobs
	if allowed, ok := c.Repositories[repo]; ok {
		jobs.Setup.Environments = maps.Clone(jobs.Setup.Environments)
		maps.DeleteFunc(jobs.Setup.Environments, func(name string, _ *recipe.Environment) bool {
			return name != allowed.Environment && !slices.Contains(allowed.Environments, name)
		})
	}
	return jobs
}

// admit returns a job with its repository's name and defaults, if the Config allows it.
func (c Config) admit(job envsetup.Job) (_ envsetup.Job, err error) {
	if job.Repo, err = c.repository(job.Repo); err != nil {
		return job, err
	}
	job.Environment = cmp.Or(job.Environment, c.Repositories[job.Repo].Environment)
	if err := (&recipe.Environment{Extends: job.Environment}).Check(c.jobsFor(job.Repo).Setup.Rules()); err != nil {
		return job, refuse(http.StatusBadRequest, "environment: %s", text.Clip(strings.TrimPrefix(err.Error(), "extends: "), 1000))
	}
	if len(job.Model) > 200 {
		return job, refuse(http.StatusBadRequest, "model: it is longer than 200 characters")
	}
	if err := job.Check(); err != nil {
		return job, refuse(http.StatusBadRequest, "%v", err)
	}
	return job, nil
}

// github returns a client that waits for nothing: the queue, the next poll or the admin tries again.
func (c Config) github(ctx context.Context, repo string) (githubapi.Client, error) {
	client, err := c.Jobs.GitHub.Client(ctx, repo)
	client.Once = true
	return client, err
}
