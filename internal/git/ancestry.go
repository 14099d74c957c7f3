package git

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// asOfCommit returns the refs and the shallow file that lead to nothing but the commit and its
// ancestors. A tag stays if it names one of those. A branch moves back to its merge base with the
// commit, for tools that compare with origin/main, and goes if there is none.
func (st *store) asOfCommit(ctx context.Context) (refs map[string]string, shallow string, err error) {
	refs = map[string]string{}
	if len(st.refs) == 0 && st.shallow == "" {
		return refs, "", nil
	}
	out, err := st.output(ctx, "rev-list", "--date-order", st.commit)
	if err != nil {
		return nil, "", err
	}
	// base maps a commit to its merge base, as a place in ancestors. No commit there comes before a child of its own.
	ancestors, base := strings.Fields(out), map[string]int{}
	for i, commit := range ancestors {
		base[commit] = i
	}
	for _, commit := range strings.Fields(st.shallow) {
		if _, isAncestor := base[commit]; isAncestor {
			shallow += commit + "\n"
		}
	}
	commits, err := st.peelRefs(ctx)
	if err != nil {
		return nil, "", err
	}
	var ahead []string
	for name, commit := range commits {
		if _, isAncestor := base[commit]; isAncestor {
			refs[name] = st.refs[name]
		} else if !strings.HasPrefix(name, "refs/tags/") {
			ahead = append(ahead, name)
		}
	}
	if len(ahead) == 0 {
		return refs, shallow, nil
	}
	// One walk serves every branch: a repository may have thousands.
	revisions := []string{"^" + st.commit}
	for _, name := range ahead {
		revisions = append(revisions, commits[name])
	}
	out, err = st.feed(ctx, strings.Join(revisions, "\n")+"\n", "rev-list", "--topo-order", "--reverse", "--parents", "--stdin")
	for line := range strings.Lines(out) {
		commit, parents, _ := strings.Cut(line, " ")
		for _, parent := range strings.Fields(parents) {
			i, related := base[parent]
			if best, known := base[commit]; related && (!known || i < best) {
				base[commit] = i
			}
		}
	}
	for _, name := range ahead {
		if i, related := base[commits[name]]; related {
			refs[name] = ancestors[i]
		}
	}
	return refs, shallow, err
}

// peelRefs returns the commit of each ref that leads to one.
func (st *store) peelRefs(ctx context.Context) (map[string]string, error) {
	names := slices.Collect(maps.Keys(st.refs))
	var query strings.Builder
	for _, name := range names {
		query.WriteString(st.refs[name] + "^{commit}\n")
	}
	out, err := st.feed(ctx, query.String(), "cat-file", "--batch-check=%(objectname)", "--buffer")
	commits := map[string]string{}
	for i, answer := range strings.Split(out, "\n") {
		if fullHash.MatchString(answer) {
			commits[names[i]] = answer
		}
	}
	return commits, err
}
