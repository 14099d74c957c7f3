// Package receipt runs commands in a workspace and takes their evidence from outside: what the
// runners reported, what was built, and what became of the sources that the host copied in.
//
// It needs only the programs that every workspace has. A step costs two Execs: one runs it, and
// one lists the files and then sends those that the host asks for.
package receipt

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// A Taker takes the receipts of one checkout, one at a time.
type Taker struct {
	mu    sync.Mutex
	set   *tooling.Set
	ws    sandbox.Workspace
	blobs ledger.Blobs
	root  string
	// folder holds the Taker's helpers and what they note. It is made anew for every command.
	folder  string
	sources *sources
	// last is the listing after the previous command.
	last   listing
	listed listed
	// latest is the previous command's receipt.
	latest *ledger.Receipt
	// background is set when the last survey found a process that a command had left running.
	background bool
	// results maps each folder of an incremental tool's reports to the step that wrote it, or to "" for an Actor.
	results map[string]string
	actor   actorFiles
}

func newTaker(set *tooling.Set, ws sandbox.Workspace, blobs ledger.Blobs, root string, s *sources) *Taker {
	return &Taker{
		set: set, ws: ws, blobs: blobs, root: path.Clean(root), sources: s, results: map[string]string{},
		folder: sandbox.State + "/receipt-" + strings.ToLower(rand.Text()[:8]),
		actor:  actorFiles{standing: map[string]bool{}, handmade: map[string]bool{}},
	}
}

// CopyIn unpacks the archive that writeTar writes at root, and hashes its files on the way.
// Those hashes are the baseline: nothing in the sandbox can move it.
func CopyIn(ctx context.Context, set *tooling.Set, ws sandbox.Workspace, blobs ledger.Blobs, root string, writeTar func(context.Context, io.Writer) error) (*Taker, *ledger.Checkout, error) {
	archive, end := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		end.CloseWithError(writeTar(ctx, end))
	}()
	u := newUnpacker(ctx, ws, root)
	s, err := readArchive(set, archive, u)
	archive.CloseWithError(err)
	<-written
	if err = u.finish(err); err != nil {
		return nil, nil, fmt.Errorf("copying the sources into the workspace: %w", err)
	}
	var manifest ledger.Blob
	var storing errgroup.Group
	storing.Go(func() (err error) {
		manifest, err = blobs.Put(s.manifest())
		s.digest()
		return err
	})
	t, began := newTaker(set, ws, blobs, root, s), time.Now()
	t.last, err = t.survey(ctx, t.checkoutScope(), nil)
	if err = cmp.Or(storing.Wait(), err); err != nil {
		return nil, nil, err
	}
	t.listed = listed{began: began, ended: time.Now()}
	for name, source := range s.files {
		source.seen = t.last[t.root+"/"+name]
	}
	return t, &ledger.Checkout{Path: t.root, Files: len(s.files), Sources: s.digest(), Manifest: manifest}, nil
}

// Resume returns a Taker for a checkout that CopyIn made earlier. What has changed since shows in
// the next receipt's SourcesBefore.
func Resume(ctx context.Context, set *tooling.Set, ws sandbox.Workspace, blobs ledger.Blobs, checkout *ledger.Checkout) (*Taker, error) {
	s, err := readManifest(set, blobs, checkout)
	if err != nil {
		return nil, err
	}
	t := newTaker(set, ws, blobs, checkout.Path, s)
	if err := t.catchUp(ctx, t.checkoutScope()); err != nil {
		return nil, err
	}
	// Who wrote the reports is no longer known, so the next step runs its tests again.
	for name := range t.last {
		t.noteResults(name, "")
	}
	return t, nil
}

// Sources returns the sorted names of the files that CopyIn copied.
func Sources(blobs ledger.Blobs, checkout *ledger.Checkout) ([]string, error) {
	s, err := readManifest(new(tooling.Set), blobs, checkout)
	if err != nil {
		return nil, err
	}
	return s.names, nil
}

// catchUp takes in what has happened since the last receipt, and blames nobody.
func (t *Taker) catchUp(ctx context.Context, where scope) error {
	now, err := t.survey(ctx, where, func(now listing, wanted requests) { t.sources.request(t.root, now, wanted) })
	if err == nil {
		t.last = now
		t.sources.settle()
	}
	return err
}

// relative returns a path relative to the checkout, or else as it is, and whether it lies in the checkout.
func (t *Taker) relative(name string) (string, bool) {
	if name == t.root {
		return ".", true
	}
	if len(name) > len(t.root) && name[len(t.root)] == '/' && strings.HasPrefix(name, t.root) {
		return name[len(t.root)+1:], true
	}
	return name, false
}
