package receipt

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// An Update turns the checkout in a fork of a snapshot into one of other sources.
type Update struct {
	Root string
	// Old is the manifest of the snapshot's sources, and New that of those which replace them.
	Old, New Manifest
	// Receipts are all of the snapshot's. The first Kept of them stay in force, with what their commands wrote.
	Receipts []*ledger.Receipt
	Kept     int
	// Blobs is the store of the snapshot's record.
	Blobs ledger.Blobs
	// Outputs matches what else is kept in the checkout, besides installed packages; see tooling.Output.
	Outputs tooling.Pattern
	// Reset is bash that runs in the checkout once the files are in place; see tooling.Reuse.
	Reset string

	// WriteFiles writes an archive that has at least the wanted sources. WriteTar writes them all, with
	// their .git. That replaces the snapshot's, unless SameCommit is set.
	WriteFiles func(ctx context.Context, w io.Writer, wanted func(name string) bool) error
	WriteTar   func(context.Context, io.Writer) error
	SameCommit bool
}

// Apply writes the sources that differ, and deletes what the commands that are not kept have left.
// It returns what CopyIn does.
func (u *Update) Apply(ctx context.Context, set *tooling.Set, ws sandbox.Workspace, blobs ledger.Blobs) (*Taker, *ledger.Checkout, error) {
	t := newTaker(set, ws, blobs, u.Root, u.New.sources)
	// One Exec lists the fork, makes the changes, and gives the Taker its first listing.
	input, inputEnd := io.Pipe()
	output, outputDone := piped(func(w io.Writer) error {
		defer input.Close()
		return sandbox.Run(ctx, ws, sandbox.Command{Argv: u.command(t), Dir: u.Root, Stdin: input, Stdout: w})
	})
	defer outputDone()
	defer inputEnd.Close()
	listings := bufio.NewReaderSize(output, 256<<10)
	found, err := readListing(listings)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the workspace's files: %w", err)
	}
	fork := listing{}
	for name, file := range found {
		fork[strings.TrimPrefix(name, u.Root+"/")] = file
	}
	leftovers, err := u.leftovers(set, fork)
	if err != nil {
		return nil, nil, err
	}
	_, hadHistory := fork[".git"]
	outdated := u.outdated(fork)
	t.listed = listed{began: time.Now(), private: true}
	sent, unsent := u.send(ctx, set, inputEnd, leftovers, outdated, !u.SameCommit && hadHistory)
	if inputEnd.Close(); unsent != nil && !errors.Is(unsent, io.ErrClosedPipe) {
		return nil, nil, unsent
	}
	if t.last, err = readListing(listings); err == nil {
		_, err = io.Copy(io.Discard, listings)
	}
	if err = cmp.Or(err, unsent); err != nil {
		return nil, nil, err
	}

	// A file may have changed again since it was scanned. What counts is what was sent.
	files := maps.Clone(sent.files)
	for name, file := range u.New.sources.files {
		if !outdated[name] {
			files[name] = new(*file)
		}
	}
	s := newSources(set, files)
	manifest, err := blobs.Put(s.manifest())
	if err != nil {
		return nil, nil, err
	}
	t.sources = s
	for name, source := range s.files {
		source.seen = t.last[t.root+"/"+name]
	}
	for name := range t.last {
		t.noteResults(name, "")
	}
	return t, &ledger.Checkout{Path: t.root, Files: len(s.files), Sources: s.digest(), Manifest: manifest}, nil
}

// since returns the time after which the commands that are not kept ran.
func (u *Update) since() time.Time {
	switch {
	case u.Kept > 0:
		return u.Receipts[u.Kept-1].Ended
	case len(u.Receipts) > 0:
		return u.Receipts[0].Started
	}
	return time.Now()
}

// outdated returns the sources that have changed on the host, or in the workspace before the snapshot.
func (u *Update) outdated(fork listing) map[string]bool {
	rewritten, began := map[string]bool{}, time.Now()
	for _, r := range slices.Backward(u.Receipts) {
		for _, change := range r.Changes {
			rewritten[change.Path] = true
		}
		rewritten[unlisted], began = rewritten[unlisted] || r.SourcesAfter == "", r.Started
	}
	outdated := map[string]bool{}
	for name, now := range u.New.sources.files {
		was, file := u.Old.sources.files[name], fork[name]
		intact := file.kind == 'f' && file.size == now.size && file.mode&0o100 != 0 == now.executable || file.kind == 'l' && strings.HasPrefix(now.baseline, "link:")
		if was == nil || !now.same(was) || !intact || rewritten[name] || rewritten[unlisted] || file.mtime > began.UnixNano() {
			outdated[name] = true
		}
	}
	return outdated
}

// leftovers returns the topmost files and folders of the checkout that hold nothing which is kept.
func (u *Update) leftovers(set *tooling.Set, fork listing) (names []string, err error) {
	created := map[string]bool{}
	for _, r := range u.Receipts[:u.Kept] {
		if r.Created.IsZero() {
			continue
		}
		list, err := u.Blobs.Read(r.Created)
		if err != nil {
			return nil, err
		}
		for name := range strings.SplitSeq(string(list), "\x00") {
			created[name] = true
		}
	}
	holdsSources := func(dir string) bool {
		_, ok := u.New.sources.folders[dir]
		return ok
	}
	environments, filled := map[string]bool{}, map[string]bool{}
	for name := range fork {
		dir := path.Dir(name)
		if filled[dir] = true; slices.Contains(set.Reuse.Environments, path.Base(name)) && !holdsSources(dir) {
			environments[dir] = true
		}
	}
	since := u.since().UnixNano()
	keeps := func(name string, file entry) bool {
		folder := file.kind == 'd'
		switch {
		case u.New.sources.files[name] != nil || holdsSources(name):
			return folder == holdsSources(name)
		case u.Old.sources.files[name] != nil:
			return false
		case path.Base(name) == ".git":
			return u.SameCommit && holdsSources(path.Dir(name))
		case created[name]:
			return true
		}
		for dir := name; !holdsSources(dir); dir = path.Dir(dir) {
			if _, held := u.Old.sources.folders[dir]; held || environments[dir] {
				return !held
			}
		}
		switch {
		case !folder:
			return set.IsInstalled("/"+name) || u.Outputs.Match(name)
		case slices.Contains(set.Files.Skipped, path.Base(name)):
			return set.IsInstalled("/"+name+"/") || u.Outputs.Match(name+"/") && holdsSources(path.Dir(name))
		}
		// An empty folder may be that of a submodule which could not be fetched, or an output whose loss makes a tool build all again.
		return !filled[name] && (file.mtime < since || u.Outputs.Match(name+"/"))
	}
	needed := map[string]bool{".": true}
	for name, file := range fork {
		if keeps(name, file) {
			for ; !needed[name]; name = path.Dir(name) {
				needed[name] = true
			}
		}
	}
	for name := range fork {
		if !needed[name] && needed[path.Dir(name)] {
			names = append(names, name)
		}
	}
	return names, nil
}

// command returns the arguments of update.sh.
func (u *Update) command(t *Taker) []string {
	after, since := t.checkoutScope(), u.since()
	// Before the changes, the folders themselves are listed too.
	before := slices.Concat(scope{u.Root, "-mindepth", "1", "("}, after[4:len(after)-3], scope{"-true", ")"})
	list := func(where scope) string {
		return "export PATH=/usr/bin:/bin LC_ALL=C\n" + shell.Line(append([]string{"set", "--"}, where...)...) + listScript
	}
	return []string{
		"/bin/bash", "--norc", "-c", script("update.sh"), "bash",
		list(before), fmt.Sprintf("%d.%09d", since.Unix(), since.Nanosecond()), sandbox.State, unix(u.Reset), list(after),
	}
}

// send writes the input of update.sh, and returns the sources that are in it.
func (u *Update) send(ctx context.Context, set *tooling.Set, w io.Writer, leftovers []string, outdated map[string]bool, history bool) (*sources, error) {
	list := strings.Join(append(leftovers, ""), "\x00")
	if _, err := fmt.Fprintf(w, "%d\n%s", len(list), list); err != nil {
		return nil, err
	}
	source, sourceDone := piped(func(w io.Writer) error {
		if history {
			return u.WriteTar(ctx, w)
		}
		return u.WriteFiles(ctx, w, func(name string) bool { return outdated[name] })
	})
	defer sourceDone()
	chosen, chosenDone := piped(func(w io.Writer) error {
		return filterArchive(w, source, func(name string) bool { return outdated[name] || history && strings.Contains("/"+name+"/", "/.git/") })
	})
	defer chosenDone()
	return hashArchive(set, io.TeeReader(chosen, w))
}

func filterArchive(w io.Writer, r io.Reader, wanted func(name string) bool) error {
	in, out := tar.NewReader(r), tar.NewWriter(w)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return out.Close()
		}
		if err == nil && wanted(path.Clean(header.Name)) {
			if err = out.WriteHeader(header); err == nil {
				_, err = io.Copy(out, in)
			}
		}
		if err != nil {
			return err
		}
	}
}

// created stores the names of the files, other than sources, that a step without tests has written in the checkout.
func (c *collection) created(now listing) (ledger.Blob, error) {
	if c.cmd.Origin != ledger.OriginStep || c.cmd.Tests {
		return ledger.Blob{}, nil
	}
	var names []string
	for name, file := range now {
		if relative, inside := c.relative(name); inside && file != c.last[name] && c.sources.files[relative] == nil {
			names = append(names, relative)
		}
	}
	if names == nil {
		return ledger.Blob{}, nil
	}
	slices.Sort(names)
	return c.blobs.Put(strings.NewReader(strings.Join(append(names, ""), "\x00")))
}
