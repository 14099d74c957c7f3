package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// maxTrees bounds the submodules of a checkout, at all depths together.
const maxTrees = 500

// addSubmodules adds the submodules of t. One that is not available gets a note and an empty folder.
func (s *Source) addSubmodules(ctx context.Context, t *tree) error {
	if len(t.submodules) == 0 {
		return nil
	}
	from := []string{"--no-includes", "--blob", t.commit + ":.gitmodules"}
	if t.folder != "" && t.history && readSmall(filepath.Join(t.folder, ".gitmodules")) != "" {
		from = []string{"--no-includes", "--file", filepath.Join(t.folder, ".gitmodules")}
	}
	declared := t.runner.settings(ctx, `^submodule\.`, from...)
	modules := map[string]string{}
	for key, value := range declared {
		if module, ok := strings.CutSuffix(key, ".path"); ok {
			modules[strings.TrimSuffix(value, "/")] = module
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.submodules)) {
		at := t.at + name + "/"
		module := modules[t.subfolder+name]
		if declared[module+".update"] == "none" || slices.ContainsFunc(s.trees, func(t *tree) bool { return t.at == at }) {
			continue
		}
		st, err := s.openSubmodule(ctx, t, strings.TrimPrefix(module, "submodule."), declared[module+".url"], t.submodules[name])
		if err == nil {
			err = s.addCommit(ctx, st, at, "")
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			s.note("The submodule %s%s is left empty: %s.", t.at, name, strings.TrimSuffix(err.Error(), "."))
		}
	}
	return nil
}

func (s *Source) openSubmodule(ctx context.Context, parent *tree, module, location, commit string) (*store, error) {
	switch {
	case location == "":
		return nil, errors.New(".gitmodules gives no address for it")
	case len(s.trees) > maxTrees:
		return nil, fmt.Errorf("there are more than %d submodules", maxTrees)
	}
	from, trusted, ok := parent.origin.submodule(location)
	anonymous := !trusted || parent.anonymous
	if cloned := filepath.Join(parent.own, "modules", module); filepath.IsLocal(module) && exists(cloned) {
		if st, err := s.open(ctx, cloned, commit); err == nil {
			st.anonymous = anonymous
			return st, nil
		}
	}
	if !ok {
		return nil, fmt.Errorf("%s is not an address on a server", redact(location))
	}
	protocols := strings.Join(schemes, ":")
	if anonymous {
		protocols = "https:" + from.Scheme
	}
	st, err := s.mirror(ctx, remote{address: from, anonymous: anonymous, protocols: protocols}, commit)
	switch {
	case err == nil:
		return st, nil
	case anonymous:
		return nil, fmt.Errorf("%s has another owner, so it was tried without credentials: %w", from, err)
	}
	return nil, fmt.Errorf("%s: %w", from, err)
}
