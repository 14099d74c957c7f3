package setup

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

// worthSnapshot reports whether a part has ended in a state that Test can start from.
func worthSnapshot(e *ci.Evidence) bool {
	return (e.Start.Mode == ledger.ModeProject || e.Start.Mode == ledger.ModeReplay) && e.Start.Labels[purpose] != purposeUp &&
		e.Plan != nil && e.Pass.Checkout != nil && e.End != nil && !e.End.End.Resumable()
}

// takeSnapshot is called once the workspace is closed. The run's result does not depend on it.
func (s *Session) takeSnapshot(ctx context.Context) {
	if err := s.config.Snapshots(s.driver).Take(ctx, s.ws.Info().Name); err != nil && ctx.Err() == nil {
		fmt.Fprintf(s.config.console(), "`sag test` cannot use this run: %s\n", text.Line(err.Error()))
	}
}

// A snapshot is a finished run whose workspaces are still there.
type snapshot struct {
	*ci.Evidence
	config Config
	driver sandbox.Driver
}

func (c Config) findSnapshot(ctx context.Context, name string) (*snapshot, error) {
	dir, err := c.FindRecord(ctx, name)
	if err != nil {
		return nil, err
	}
	e, err := ci.Load(dir)
	switch {
	case err != nil:
		return nil, err
	case e.Start.Fork != nil:
		return nil, fmt.Errorf("%s is itself a run of `sag test`, and keeps no snapshot: name %s", name, e.Start.Fork.Snapshot)
	case e.Start.Labels[purpose] == purposeUp:
		return nil, fmt.Errorf("%s was set up by `sag up`, without its tests: run `sag project` first", name)
	case e.Seal == "":
		return nil, fmt.Errorf("the run %s has not finished: wait for it, or carry on with `sag resume %[1]s`", name)
	case !slices.ContainsFunc(e.EachPart(), worthSnapshot):
		return nil, fmt.Errorf("the run %s did not come as far as its steps, so it has no snapshot: see `sag result %[1]s`", name)
	}
	c.Sandbox = e.Start.Driver
	driver, err := c.NewDriver(ctx)
	return &snapshot{e, c, driver}, err
}

// forkOf makes a temporary fork of a part's snapshot.
func (c Config) forkOf(ctx context.Context, driver sandbox.Driver, part *ci.Evidence, spec sandbox.Spec) (ws sandbox.Workspace, discard func() error, err error) {
	all, err := driver.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	// The name may have gone to another run since.
	if err = sandbox.ErrNotFound; slices.ContainsFunc(all, func(info sandbox.Info) bool {
		return info.Name == part.Start.Workspace && filepath.Base(info.Labels[LabelRecord]) == part.Start.RunID
	}) {
		ws, discard, err = c.Fork(ctx, driver, part.Start.Workspace, spec)
	}
	if errors.Is(err, sandbox.ErrNotFound) || errors.Is(err, sandbox.ErrNoSnapshot) {
		err = fmt.Errorf("%w: %s was removed, or was made with --rm or by an earlier version; run `sag project` again", sandbox.ErrNoSnapshot, part.Start.Workspace)
	}
	return ws, discard, err
}

// forkPart gives the session a fork of the snapshot that a part starts from.
func (s *Session) forkPart(ctx context.Context, part string) error {
	spec, err := s.spec()
	if err != nil {
		return err
	}
	spec.Name, spec.NoServices = "", s.fork.NoServices
	ws, discard, err := s.config.forkOf(ctx, s.driver, s.fork.Origin(part), spec)
	if err == nil {
		s.ws, s.created, s.discardFork = ws, true, discard
	}
	return err
}

// sources returns the sources that a request asks for, and how they differ from the snapshot's.
func (snap *snapshot) sources(ctx context.Context, set *tooling.Set, request TestRequest) (source *git.Source, fork *phases.Fork, err error) {
	repo := snap.Start.Repository
	switch {
	case request.From != "" || request.Ref != "":
		source, err = snap.fetch(ctx, cmp.Or(request.From, repo.Location), request.Ref)
	case len(request.Patches)+len(request.Files) == 0 && filepath.IsAbs(repo.Location):
		source, err = snap.fetch(ctx, repo.Location, "")
	default:
		source, err = snap.ownSources(ctx, set)
	}
	if err != nil {
		return nil, nil, err
	}
	// The checkout stays where the snapshot has it.
	source.Rename(repo.Name)
	if err = request.edit(ctx, source); err == nil {
		fork, err = phases.NewFork(ctx, set, snap.Evidence, source)
	}
	if err != nil {
		return nil, nil, errors.Join(err, source.Close())
	}
	return source, fork, nil
}

func (snap *snapshot) fetch(ctx context.Context, location, ref string) (*git.Source, error) {
	return git.Fetch(ctx, git.Request{Location: location, Ref: ref, CacheDir: snap.config.CacheFolder()})
}

func (r TestRequest) edit(ctx context.Context, source *git.Source) error {
	for _, patch := range r.Patches {
		keep := r.Protect
		if patch.Trusted {
			keep = nil
		}
		if _, err := source.Patch(ctx, patch.Name, patch.Diff, keep); err != nil {
			return err
		}
	}
	files := map[string]*git.File{}
	for name, content := range r.Files {
		old, err := source.ReadFile(name)
		if err != nil {
			return err
		}
		if files[name] = nil; content != nil {
			if files[name] = (&git.File{Mode: 0o644, Data: content}); old != nil && old.Mode.IsRegular() {
				files[name].Mode = old.Mode
			}
		}
	}
	return source.Edit(files)
}

// ownSources returns the sources that the snapshot's run had. What the host no longer has is read from a fork.
func (snap *snapshot) ownSources(ctx context.Context, set *tooling.Set) (*git.Source, error) {
	repo := snap.Start.Repository
	var source *git.Source
	fetched, err := snap.config.refetch(ctx, repo)
	if err == nil && fetched.Repository().Commit != repo.Commit {
		_ = fetched.Close()
		fetched, err = snap.config.Fetch(ctx, repo.Location, repo.Commit)
	}
	if err == nil {
		source = fetched.(*git.Source)
	} else if source, err = git.Empty(repo, snap.config.CacheFolder()); err != nil {
		return nil, err
	}
	if now := source.Repository(); fetched != nil && repo.Commit != "" && !repo.Dirty && !now.Dirty && (now.Ref == "") == (repo.Ref == "") {
		return source, nil
	}
	fork, err := phases.NewFork(ctx, set, snap.Evidence, source)
	var files map[string]*git.File
	if err == nil {
		files, err = snap.read(ctx, set, fork.Origin(""), slices.Concat(fork.Change.Modified, fork.Change.Deleted))
	}
	if err == nil {
		for _, name := range fork.Change.Added {
			files[name] = nil
		}
		err = source.Edit(files)
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return source, nil
}

// read returns some sources of a part as its run had them.
func (snap *snapshot) read(ctx context.Context, set *tooling.Set, part *ci.Evidence, names []string) (map[string]*git.File, error) {
	files := map[string]*git.File{}
	if len(names) == 0 {
		return files, nil
	}
	manifest, err := receipt.ReadManifest(set, part.Blobs, part.Pass.Checkout)
	if err != nil {
		return nil, err
	}
	ws, discard, err := snap.config.forkOf(ctx, snap.driver, part, sandbox.Spec{Network: sandbox.NetworkNone, NoServices: true})
	if err != nil {
		return nil, err
	}
	packed := &limitedBuffer{room: maxRecovered}
	if err := errors.Join(sandbox.Archive(ctx, ws, part.Pass.Checkout.Path, names, packed), discard()); err != nil {
		return nil, err
	}
	for archive := tar.NewReader(&packed.kept); ; {
		header, err := archive.Next()
		if err != nil {
			break
		}
		data, _ := io.ReadAll(io.LimitReader(archive, maxRecovered))
		if mode, ok := manifest.Holds(header, data); ok {
			files[header.Name] = &git.File{Mode: mode, Data: append(data, header.Linkname...)}
		}
	}
	for _, name := range names {
		if files[name] == nil {
			return nil, fmt.Errorf("%s has changed both in %s and in the snapshot since the run read it: name the sources with --from", name, snap.Start.Repository.Location)
		}
	}
	return files, nil
}

// maxRecovered bounds the sources that are read from a fork, in bytes.
const maxRecovered = 512 << 20

type limitedBuffer struct {
	kept bytes.Buffer
	room int
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.kept.Len()+len(p) > b.room {
		return 0, fmt.Errorf("more than %s of the run's sources are no longer on the host: name the sources with --from", text.Bytes(int64(b.room)))
	}
	return b.kept.Write(p)
}
