package grading

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
)

// A subject is an instance with what its sources say.
type subject struct {
	Instance
	// problem says why nothing can run on it.
	problem error
	// commit is the whole hash of BaseCommit.
	commit string
	owned  *ownedFiles
	// given has the files of the reference fix that no candidate may change, and so every candidate gets. Nil is a deleted one.
	given map[string][]byte
	// environments lists where it may run, the best first.
	environments []*environment
}

// An environment is the sources from which a snapshot is made.
type environment struct {
	// key is the same for those that install the same.
	key              string
	location, commit string
	edits            map[string]*git.File
	// depth is the length of the commit's history.
	depth int
	// mayHoldFix is set unless the sources are older than every fix that is tested on them.
	mayHoldFix bool
}

func (s *subject) title() string { return strings.TrimSuffix(filepath.Base(s.Repo), ".git") }

func (g *grader) fetch(ctx context.Context, location, ref string) (*git.Source, error) {
	return git.Fetch(ctx, git.Request{Location: location, Ref: ref, CacheDir: g.Setup.CacheFolder()})
}

// read fills a subject in from its repository. It runs nothing.
func (g *grader) read(ctx context.Context, s *subject) error {
	if err := s.check(); err != nil {
		return err
	}
	source, err := g.fetch(ctx, s.location(), s.BaseCommit)
	if err != nil {
		return err
	}
	defer source.Close()
	s.commit = source.Repository().Commit
	// If there is no plan, the set-up says so.
	plans, _ := g.Setup.Plan(source.FS(), source.Repository())
	if s.owned, err = newOwnedFiles(g.set, source.FS(), plans); err != nil {
		return err
	}
	fix, err := source.Patch(ctx, "patch", []byte(s.Patch), nil)
	if err != nil {
		return err
	}
	tests, err := source.Patch(ctx, "test_patch", []byte(s.TestPatch), nil)
	if err != nil {
		return err
	}
	s.owned.learn(fix, tests)

	edits := map[string]*git.File{}
	for _, name := range slices.Concat(fix, tests) {
		if edits[name], err = source.ReadFile(name); err != nil {
			return err
		}
	}
	s.given = map[string][]byte{}
	for _, name := range fix {
		if !s.owned.has(name) {
			continue
		}
		if s.given[name] = nil; edits[name] != nil {
			s.given[name] = append([]byte{}, edits[name].Data...)
		}
	}

	// The usual environment has the instance's dependencies, and nothing else of its patches.
	usual, err := g.environment(ctx, s, source, plans)
	if err != nil {
		return err
	}
	usual.edits = maps.Clone(edits)
	maps.DeleteFunc(usual.edits, func(name string, _ *git.File) bool { return !isDependency(g.set, name) })
	// Some builds download only what they reach, so the last resort is the fixed sources.
	fixed := &environment{key: digest(usual.key, s.commit, s.Patch, s.TestPatch), location: usual.location, commit: s.commit, edits: edits, mayHoldFix: true}
	s.environments = []*environment{usual, fixed}
	if s.EnvironmentSetupCommit == "" || s.EnvironmentSetupCommit == s.commit {
		return nil
	}

	named, err := g.fetch(ctx, s.location(), s.EnvironmentSetupCommit)
	if err != nil {
		return fmt.Errorf("environment_setup_commit: %w", err)
	}
	defer named.Close()
	plans, _ = g.Setup.Plan(named.FS(), named.Repository())
	first, err := g.environment(ctx, s, named, plans)
	if err == nil && first.key != usual.key {
		first.mayHoldFix = true
		s.owned.addScripts(named.FS(), plans)
		s.environments = slices.Insert(s.environments, 0, first)
	}
	return err
}

// environment returns that of a commit. Its key stands for the plans, and for the files that decide what they install.
func (g *grader) environment(ctx context.Context, s *subject, source *git.Source, plans []ledger.Plan) (*environment, error) {
	files := map[string][sha256.Size]byte{}
	err := fs.WalkDir(source.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !isDependency(g.set, name) {
			return err
		}
		file, err := source.ReadFile(name)
		if file != nil {
			files[name] = sha256.Sum256(file.Data)
		}
		return err
	})
	var needs []any
	for _, part := range ledger.Parts(plans) {
		plan := part[0]
		needs = append(needs, plan.Part, plan.OwnEnv())
		for _, t := range plan.Toolchains {
			needs = append(needs, t.String())
		}
		for _, p := range plan.Packages {
			needs = append(needs, p.Manager, p.Name)
		}
		for _, service := range plan.Services {
			needs = append(needs, service.Image, service.Env)
		}
		for _, step := range plan.Steps {
			needs = append(needs, step.Command, step.Cwd, step.Env)
		}
	}
	repo := source.Repository()
	e := &environment{key: digest(repo.Location, files, needs), location: s.location(), commit: repo.Commit}
	if err == nil {
		e.depth, err = source.Depth(ctx)
	}
	return e, err
}

// share gives the subjects with the same dependencies one environment: the oldest, which has none of their fixes.
func share(subjects []*subject) {
	oldest := map[string]*environment{}
	for _, s := range subjects {
		for _, e := range s.environments {
			if known := oldest[e.key]; known == nil || e.depth < known.depth {
				oldest[e.key] = e
			}
		}
	}
	for _, s := range subjects {
		for i, e := range s.environments {
			s.environments[i] = oldest[e.key]
		}
	}
}
