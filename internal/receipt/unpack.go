package receipt

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"io"
	"path"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/sandbox"
)

const (
	// entriesPerLane is how many entries make another tar worth its start, and maxLanes how many may run.
	entriesPerLane, maxLanes = 1000, 4
	// A lane may be this far ahead of its tar, so that one which is slow does not starve the others.
	chunkSize, chunksAhead = 128 << 10, 16
	tarBlock               = 512
)

// An unpacker takes a tar archive as it is being read, and unpacks it in a workspace. Making files
// is slow, so a large archive is dealt out to several tars, folder by folder.
type unpacker struct {
	ctx     context.Context
	extract func(io.Reader) error
	tars    *errgroup.Group
	lanes   []*lane
	// last has the entries that must wait for all others.
	last bytes.Buffer
	// to takes the entry that is being read, and is nil while the next one's header is collected.
	to, previous io.Writer
	header       bytes.Buffer
	offset       int64

	entries, turn int
	folder        string
}

// A lane leads to one tar.
type lane struct {
	*bufio.Writer
	ctx    context.Context
	chunks chan []byte
}

func newUnpacker(ctx context.Context, ws sandbox.Workspace, root string) *unpacker {
	u := &unpacker{extract: func(archive io.Reader) error { return sandbox.Extract(ctx, ws, root, archive) }}
	u.tars, u.ctx = errgroup.WithContext(ctx)
	u.addLane()
	return u
}

func (u *unpacker) addLane() {
	l := &lane{ctx: u.ctx, chunks: make(chan []byte, chunksAhead)}
	l.Writer = bufio.NewWriterSize(chunkWriter{l}, chunkSize)
	u.lanes = append(u.lanes, l)
	in, out := io.Pipe()
	u.tars.Go(func() error {
		defer in.Close()
		return u.extract(in)
	})
	go func() {
		for chunk := range l.chunks {
			_, _ = out.Write(chunk) // If tar has ended, its status says why.
		}
		out.Close()
	}()
}

type chunkWriter struct{ *lane }

func (w chunkWriter) Write(p []byte) (int, error) {
	select {
	case w.chunks <- bytes.Clone(p):
		return len(p), nil
	case <-w.ctx.Done():
		return 0, context.Cause(w.ctx)
	}
}

// Write takes the bytes that a tar.Reader has read, and no more.
func (u *unpacker) Write(p []byte) (int, error) {
	n := len(p)
	// What fills an entry's last block is read with the next header.
	padding := min(n, int(-u.offset&(tarBlock-1)))
	if u.offset += int64(n); u.to != nil {
		return u.to.Write(p)
	}
	if u.header.Len() == 0 && padding > 0 {
		if _, err := u.previous.Write(p[:padding]); err != nil {
			return 0, err
		}
		p = p[padding:]
	}
	u.header.Write(p)
	return n, nil
}

// begin is told of each header once it has been read, and whether an earlier entry had its name.
func (u *unpacker) begin(header *tar.Header, again bool) error {
	folder := path.Dir(header.Name)
	if u.entries++; folder != u.folder {
		if u.folder = folder; len(u.lanes) < min(maxLanes, runtime.GOMAXPROCS(0), 1+u.entries/entriesPerLane) {
			u.addLane()
		}
		u.turn = (u.turn + 1) % len(u.lanes)
	}
	u.to = u.lanes[u.turn].Writer
	if closed := header.Typeflag == tar.TypeDir && header.Mode&0o700 != 0o700; again || closed || header.Typeflag == tar.TypeLink {
		u.to = &u.last
	}
	_, err := u.header.WriteTo(u.to)
	return err
}

// end is called once an entry's content has been read.
func (u *unpacker) end() { u.to, u.previous = nil, u.to }

// finish waits for the tars, and returns their error or else that of reading the archive.
func (u *unpacker) finish(unread error) (err error) {
	terminator := make([]byte, 2*tarBlock)
	for _, l := range u.lanes {
		if unread == nil {
			_, _ = l.Write(terminator)
			_ = l.Flush() // which fails only if a tar has, or the context has ended
		}
		close(l.chunks)
	}
	// A tar that failed first is why reading did. One that was cut short has nothing to say.
	failedFirst := u.ctx.Err() != nil
	if err = u.tars.Wait(); unread != nil && (err == nil || !failedFirst) {
		return unread
	}
	if err != nil || u.last.Len() == 0 {
		return err
	}
	u.last.Write(terminator)
	return u.extract(&u.last)
}
