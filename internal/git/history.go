package git

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// makeHistory returns the small files of the checkout's .git. It leaves the pack and the index
// in the store's folder, where they have the names that they have in a .git.
func (s *Source) makeHistory(ctx context.Context, t *tree) (map[string]string, error) {
	files := skeleton(t.format)
	files["config"] += "\tbare = false\n[submodule]\n\tactive = .\n"
	if t.origin.Host != "" {
		files["config"] += fmt.Sprintf("[remote \"origin\"]\n\turl = \"%s\"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n",
			strings.ReplaceAll(t.origin.String(), `"`, `\"`))
	}
	files["HEAD"] = "ref: refs/heads/main\n"
	if t.commit == "" {
		return files, nil
	}
	refs, shallow, err := t.asOfCommit(ctx)
	if err == nil {
		err = t.pack(ctx, refs)
	}
	if err != nil && ctx.Err() == nil {
		refs, shallow = map[string]string{}, t.commit+"\n"
		if writeFiles(t.gitDir, map[string]string{"shallow": shallow}) != nil || t.pack(ctx, refs) != nil {
			return nil, err
		}
		s.note("The history in %s.git is cut to one commit, because the rest cannot be read: %v.", t.at, err)
	}
	if shallow != "" {
		files["shallow"] = shallow
	}
	files["HEAD"] = t.commit + "\n"
	if t.branch != "" {
		files["HEAD"] = "ref: refs/heads/" + t.branch + "\n"
		files["refs/heads/"+t.branch] = t.commit + "\n"
	}
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		fmt.Fprintln(&packed, refs[name], name)
	}
	files["packed-refs"] = packed.String()
	return files, t.index(ctx)
}

// pack writes what the commit and refs reach, and nothing else: no stash, no dropped commit.
// Existing deltas are copied and no new ones sought, which is what makes it fast.
func (t *tree) pack(ctx context.Context, refs map[string]string) error {
	tips := append(slices.Collect(maps.Values(refs)), t.commit, "")
	_, err := t.configured("pack.packSizeLimit=0", "pack.compression=1").feed(ctx, strings.Join(tips, "\n"),
		"pack-objects", "--quiet", "--revs", "--window=0", "--delta-base-offset", "--missing=allow-any",
		filepath.Join(t.gitDir, "objects", "pack", "pack"))
	return err
}

// index writes the index of the commit. Files that are not available do not count as deleted.
func (t *tree) index(ctx context.Context) error {
	git := t.with("GIT_WORK_TREE="+t.gitDir).configured("index.version=2", "index.skipHash=false", "core.untrackedCache=false", "core.ignoreCase=false")
	_, err := git.output(ctx, "read-tree", t.commit)
	if err == nil && len(t.absent) > 0 {
		_, err = git.feed(ctx, strings.Join(t.absent, "\x00"), "update-index", "-z", "--skip-worktree", "--stdin")
	}
	return err
}
