package git

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sag/sag/internal/text"
)

// maxRead is the largest file of a commit that FS reads, in bytes.
const maxRead = 64 << 20

// git's modes for what is not a plain file.
const (
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// A tree is the files of one repository or folder, without those of its submodules.
type tree struct {
	*store
	// at is its place in the checkout: empty, or ending in a slash.
	at string
	// folder is where the files lie on the host. If it is empty they come from object.
	folder, object string
	// subfolder is its place in the repository, in the form of at.
	subfolder string
	// history is set if the checkout gets a .git.
	history bool
	dirty   bool
	// changed names the tracked files that differ from the commit.
	changed []string

	files []*file
	// absent are the names that the commit has and the checkout cannot.
	absent []string
	// submodules maps the name of each that is yet to be fetched to its commit.
	submodules map[string]string
	blobs      blobReader
}

// A file is a regular file or a link, or in an FS a folder. It is its own fs.FileInfo.
type file struct {
	tree *tree
	// name is slash-separated and relative to the tree.
	name    string
	mode    fs.FileMode
	size    int64
	modTime time.Time
	object  string
	// read may hold the content that Fetch has read, until an archive takes it.
	read *atomic.Pointer[[]byte]
}

// takeContent returns what Fetch has read of the file, the first time that it is called.
func (f *file) takeContent() *[]byte {
	if f.read == nil {
		return nil
	}
	return f.read.Swap(nil)
}

func (f *file) Name() string       { return path.Base(f.name) }
func (f *file) Size() int64        { return f.size }
func (f *file) Mode() fs.FileMode  { return f.mode }
func (f *file) ModTime() time.Time { return f.modTime }
func (f *file) IsDir() bool        { return f.mode.IsDir() }
func (f *file) Sys() any           { return nil }

func fileMode(mode string) fs.FileMode {
	switch mode {
	case modeExecutable:
		return 0o755
	case modeLink:
		return fs.ModeSymlink | 0o777
	}
	return 0o644
}

// checkName refuses what git itself would not check out.
func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return fmt.Errorf("it holds the forbidden path %q", name)
		}
	}
	return nil
}

// addCommit adds the files of the store's commit that lie under subfolder.
func (s *Source) addCommit(ctx context.Context, st *store, at, subfolder string) error {
	t := &tree{store: st, at: at, object: st.commit + ":" + subfolder, subfolder: subfolder, history: subfolder == "", submodules: map[string]string{}}
	out, err := t.output(ctx, "ls-tree", "-r", "-l", "-z", t.object)
	if err != nil {
		return err
	}
	var absent []string
	for _, record := range records(out) {
		facts, name, _ := strings.Cut(record, "\t")
		if err := checkName(name); err != nil {
			return err
		}
		fields := strings.Fields(facts) // mode, type, object, size
		if fields[0] == modeSubmodule {
			t.submodules[name] = fields[2]
		} else if size, err := strconv.ParseInt(fields[3], 10, 64); err != nil {
			t.absent, absent = append(t.absent, name), append(absent, at+name)
		} else {
			t.files = append(t.files, &file{t, name, fileMode(fields[0]), size, s.checkoutTime(st), fields[2], nil})
		}
	}
	if len(absent) > 0 {
		s.note("The repository lacks the content of %s, so the checkout does too.", text.Some(absent, 10))
	}
	if t.usesLFS() {
		s.note("The files that %s.gitattributes gives to Git LFS are only pointers, because no filter is run.", at)
	}
	s.trees = append(s.trees, t)
	return nil
}

func (t *tree) usesLFS() bool {
	i := slices.IndexFunc(t.files, func(f *file) bool { return f.name == ".gitattributes" })
	if i < 0 {
		return false
	}
	attributes, _ := t.blobs.read(t.runner, t.files[i].object, t.files[i].size)
	return bytes.Contains(attributes, []byte("filter=lfs"))
}

// checkoutTime dates a commit's files: by the commit, if make and zip can live with that.
func (s *Source) checkoutTime(st *store) time.Time {
	if st.time.Year() <= 1980 || st.time.After(s.fetched) {
		return s.fetched
	}
	return st.time
}

// A blobReader reads objects through one git process, which it starts when first needed.
type blobReader struct {
	mu   sync.Mutex
	in   io.Writer
	out  *bufio.Reader
	stop func()
}

func (b *blobReader) read(git runner, object string, size int64) ([]byte, error) {
	if size > maxRead {
		return nil, fmt.Errorf("larger than %d MiB", maxRead>>20)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stop == nil {
		if err := b.start(git); err != nil {
			return nil, err
		}
	}
	if _, err := fmt.Fprintln(b.in, object); err != nil {
		return nil, err
	}
	if kind, err := b.out.ReadString('\n'); err != nil || kind != "blob\n" {
		return nil, fmt.Errorf("git cannot read the object %s", object)
	}
	content := make([]byte, size+1) // and a line end
	_, err := io.ReadFull(b.out, content)
	return content[:size], err
}

func (b *blobReader) start(git runner) error {
	cmd := git.command(context.Background(), "cat-file", "--batch=%(objecttype)")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	b.in, b.out = in, bufio.NewReader(out)
	b.stop = func() { in.Close(); out.Close(); _ = cmd.Wait() }
	return nil
}

func (b *blobReader) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stop != nil {
		b.stop()
	}
}
