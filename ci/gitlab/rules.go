package gitlab

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
)

// predefined returns the variables that GitLab sets for an event.
func (r *reader) predefined(event cifile.Event) map[string]string {
	env := map[string]string{
		"CI": "true", "GITLAB_CI": "true", "CI_PROJECT_DIR": r.Workspace, "CI_PROJECT_NAME": r.Repository.Name, "CI_DEFAULT_BRANCH": event.Default,
		"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": event.Branch, "CI_COMMIT_REF_NAME": event.Branch, "CI_COMMIT_REF_SLUG": event.Branch,
		"CI_PIPELINE_ID": "1", "CI_JOB_ID": "1",
	}
	if slug := r.Repository.Slug; slug != "" {
		env["CI_PROJECT_PATH"], env["CI_PROJECT_NAMESPACE"] = slug, path.Dir(slug)
	}
	if commit := r.Repository.Commit; commit != "" {
		env["CI_COMMIT_SHA"], env["CI_COMMIT_SHORT_SHA"] = commit, commit[:min(8, len(commit))]
	}
	if event.PullRequest {
		delete(env, "CI_COMMIT_BRANCH")
		env["CI_PIPELINE_SOURCE"], env["CI_MERGE_REQUEST_ID"], env["CI_MERGE_REQUEST_IID"] = "merge_request_event", "1", "1"
		env["CI_MERGE_REQUEST_TARGET_BRANCH_NAME"], env["CI_MERGE_REQUEST_EVENT_TYPE"] = event.Branch, "detached"
		env["CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"], env["CI_COMMIT_REF_NAME"], env["CI_COMMIT_REF_SLUG"] = "sag", "sag", "sag"
	}
	return env
}

func (r *reader) holds(condition string, env map[string]string) bool {
	return r.Holds(condition, func(word string, t *cifile.Tokens) string {
		name, variable := strings.CutPrefix(word, "$")
		if value, ok := env[strings.Trim(name, "{}")]; ok && variable {
			return value
		}
		t.Bad = t.Bad || !variable && word != "null"
		return cifile.Unset
	})
}

// firstRule returns the first of the rules that fits, or nil. Any file is taken to have changed.
func (r *reader) firstRule(rules *cifile.Node, env map[string]string) *cifile.Node {
	for _, rule := range r.Items(rules) {
		condition, exists := rule.Get("if"), rule.Get("exists").Or("paths")
		if (condition == nil || r.holds(condition.Text, env)) && (exists == nil || slices.ContainsFunc(r.Items(exists), r.exists)) {
			return rule
		}
	}
	return nil
}

func (r *reader) exists(pattern *cifile.Node) bool {
	return strings.Contains(pattern.Text, "$") || slices.ContainsFunc(r.matching(path.Clean(pattern.Text)), func(name string) bool {
		_, err := fs.Stat(r.FS, name)
		return err == nil
	})
}

// runs reports whether a job, or the rule that was chosen for it, starts by itself when all before it went well.
func runs(n *cifile.Node) bool {
	return n != nil && !slices.Contains([]string{"never", "manual", "on_failure"}, n.Get("when").String())
}

// admits decides only and except.
func (r *reader) admits(job *cifile.Node, event cifile.Event, env map[string]string) bool {
	ref := func(n *cifile.Node) bool {
		name, _, _ := strings.Cut(n.Text, "@")
		if strings.HasPrefix(name, "/") {
			matches, _ := r.Matches(name, env["CI_COMMIT_REF_NAME"])
			return matches
		}
		return event.PullRequest && name == "merge_requests" || !event.PullRequest && (name == "branches" || name == "pushes" || name == event.Branch)
	}
	variable := func(n *cifile.Node) bool { return r.holds(n.Text, env) }
	only, except := job.Get("only"), job.Get("except")
	return (only.Or("refs") == nil || slices.ContainsFunc(r.Items(only.Or("refs")), ref)) &&
		(only.Get("variables") == nil || slices.ContainsFunc(r.Items(only.Get("variables")), variable)) &&
		!slices.ContainsFunc(r.Items(except.Or("refs")), ref) && !slices.ContainsFunc(r.Items(except.Get("variables")), variable)
}
