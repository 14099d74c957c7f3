package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ledger/tooling"
)

const releaseBranch tooling.Pattern = `(?i)release|hotfix|backport|maint(?:enance)?\b|gh-pages`

// filterSyntax turns GitHub's pattern of branches into a regular expression. Its ?, + and [] mean the same in both.
var filterSyntax = strings.NewReplacer("**", ".*", "*", "[^/]*", ".", `\.`, "(", `\(`, ")", `\)`, "|", `\|`, "{", `\{`)

// forDefaultBranch reports whether a filter may let the default branch through, or the one that was asked for.
// A checkout does not say which is the default, so any plain name may be, unless it is that of a release branch.
func (r *reader) forDefaultBranch(branches *actionlint.WebhookEventFilter) bool {
	return branches.IsEmpty() || slices.ContainsFunc(branches.Values, func(filter *actionlint.String) bool {
		if !strings.ContainsAny(filter.Value, "*?+[!") {
			return filter.Value == r.repo.Ref || !releaseBranch.Match(filter.Value)
		}
		pattern, err := regexp.Compile("^" + filterSyntax.Replace(filter.Value) + "$")
		return err != nil || slices.ContainsFunc([]string{"main", "master", "develop", "dev", "trunk", r.repo.Ref}, pattern.MatchString)
	})
}

func (r *reader) forOtherBranches(f *file) bool {
	return slices.ContainsFunc(f.On, func(event actionlint.Event) bool {
		hook, ok := event.(*actionlint.WebhookEvent)
		return ok && !r.forDefaultBranch(hook.Branches)
	})
}
