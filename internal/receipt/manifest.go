package receipt

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"io/fs"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Manifest has the hash of each of some sources. Nothing changes it.
type Manifest struct{ sources *sources }

// ReadManifest returns the manifest of a checkout.
func ReadManifest(set *tooling.Set, blobs ledger.Blobs, checkout *ledger.Checkout) (Manifest, error) {
	s, err := readManifest(set, blobs, checkout)
	return Manifest{s}, err
}

// Scan returns the manifest of the archive that writeTar writes.
func Scan(ctx context.Context, set *tooling.Set, writeTar func(context.Context, io.Writer) error) (Manifest, error) {
	archive, done := piped(func(w io.Writer) error { return writeTar(ctx, w) })
	defer done()
	s, err := hashArchive(set, archive)
	return Manifest{s}, err
}

// piped returns what write writes, and then its error. done waits until write has returned.
func piped(write func(io.Writer) error) (content io.Reader, done func()) {
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.CloseWithError(write(w))
	}()
	return r, func() {
		r.Close()
		<-ended
	}
}

// Names returns the files' sorted names.
func (m Manifest) Names() []string { return m.sources.names }

// Since returns how the files differ from earlier ones.
func (m Manifest) Since(old Manifest) (change tooling.Change) {
	for _, name := range m.sources.names {
		switch now, was := m.sources.files[name], old.sources.files[name]; {
		case was == nil:
			change.Added = append(change.Added, name)
		case !now.same(was):
			change.Modified = append(change.Modified, name)
		}
	}
	for _, name := range old.sources.names {
		if m.sources.files[name] == nil {
			change.Deleted = append(change.Deleted, name)
		}
	}
	return change
}

func (s *source) same(other *source) bool {
	return s.baseline == other.baseline && s.executable == other.executable
}

// Holds reports whether the manifest has a file or link with this content, and returns its mode.
func (m Manifest) Holds(header *tar.Header, content []byte) (fs.FileMode, bool) {
	file := m.sources.files[header.Name]
	hash, err := new(hasher).hash(header, bytes.NewReader(content))
	switch {
	case err != nil || file == nil || hash != file.baseline:
		return 0, false
	case header.Typeflag == tar.TypeSymlink:
		return fs.ModeSymlink | 0o777, true
	case file.executable:
		return 0o755, true
	}
	return 0o644, true
}
