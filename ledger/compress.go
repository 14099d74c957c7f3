package ledger

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// A blob of more than blockSize bytes is a gzip file with one member for each block. A member's
// header states the member's length, so a reader finds any block without decompressing others.
const (
	blockSize     = 1 << 20
	gzipExtension = ".gz"
	// lengthField starts the header's extra field: its name, and the size of the length that follows.
	lengthField = "SG\x04\x00"
	// lengthAt is where the length lies in a member, after the fixed header and the size of the extra field.
	lengthAt = 12 + len(lengthField)
)

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

// A compressor turns a file into members while the file grows, so that little is left to do at its end.
type compressor struct {
	from, to *os.File
	group    errgroup.Group
	// begun counts the bytes whose members are written or under way.
	begun int64
	// written is closed when the latest member has been written.
	written chan struct{}
}

func newCompressor(from *os.File) (*compressor, error) {
	to, err := os.OpenFile(from.Name()+gzipExtension, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	c := &compressor{from: from, to: to, written: make(chan struct{})}
	close(c.written)
	c.group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	return c, nil
}

// add begins the member for the next n bytes.
func (c *compressor) add(n int64) {
	block, before, written := io.NewSectionReader(c.from, c.begun, n), c.written, make(chan struct{})
	c.begun, c.written = c.begun+n, written
	c.group.Go(func() error {
		defer close(written)
		member, err := compress(block)
		if <-before; err == nil {
			_, err = c.to.Write(member)
		}
		return err
	})
}

func compress(block io.Reader) ([]byte, error) {
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	member := bytes.NewBuffer(make([]byte, 0, blockSize/8))
	w.Reset(member)
	w.Extra = []byte(lengthField + "\x00\x00\x00\x00")
	_, err := io.Copy(w, block)
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint32(member.Bytes()[lengthAt:], uint32(member.Len()))
	return member.Bytes(), nil
}

var errDamaged = errors.New("the compressed file is damaged")

// members is the content of a compressed blob.
type members struct {
	file *os.File
	size int64
	// starts has the offset of each member, and the file's size.
	starts []int64

	mu sync.Mutex
	// near has the block that was read last and its neighbours. Each is decompressed once.
	near map[int]func() ([]byte, error)
}

// readMembers finds the members of a file, and the size of its content.
func readMembers(file *os.File, fileSize int64) (*members, error) {
	m := &members{file: file, starts: []int64{0}, near: map[int]func() ([]byte, error){}}
	var header [lengthAt + 4]byte
	for at := int64(0); at < fileSize; {
		_, err := file.ReadAt(header[:], at)
		length := int64(binary.LittleEndian.Uint32(header[lengthAt:]))
		if at += length; err != nil || !bytes.HasSuffix(header[:lengthAt], []byte(lengthField)) || length < int64(len(header)) || at > fileSize {
			return nil, errDamaged
		}
		m.starts = append(m.starts, at)
	}
	// A member ends with the size of its content.
	if _, err := file.ReadAt(header[:4], fileSize-4); err != nil {
		return nil, errDamaged
	}
	m.size = int64(len(m.starts)-2)*blockSize + int64(binary.LittleEndian.Uint32(header[:]))
	if m.size > int64(len(m.starts)-1)*blockSize {
		return nil, errDamaged
	}
	return m, nil
}

// ReadAt is called only for bytes that lie within the size.
func (m *members) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		block, err := m.block(int(at / blockSize))()
		if err != nil {
			return n, err
		}
		n += copy(p[n:], block[at%blockSize:])
	}
	return n, nil
}

// readAhead is how many blocks other cores decompress for a reader that goes through them in order.
const readAhead = 3

func (m *members) block(i int) func() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := i
	if m.near[i-1] != nil && m.near[i-2] != nil {
		last = min(i+readAhead, len(m.starts)-2)
	}
	for j := i; j <= last; j++ {
		if m.near[j] != nil {
			continue
		}
		load := sync.OnceValues(func() ([]byte, error) { return m.decompress(j) })
		if m.near[j] = load; j > i {
			go func() { _, _ = load() }()
		}
		maps.DeleteFunc(m.near, func(k int, _ func() ([]byte, error)) bool { return k < i-2 || k > i+readAhead })
	}
	return m.near[i]
}

func (m *members) decompress(i int) ([]byte, error) {
	r, err := gzip.NewReader(bufio.NewReaderSize(io.NewSectionReader(m.file, m.starts[i], m.starts[i+1]-m.starts[i]), 64<<10))
	if err != nil {
		return nil, errDamaged
	}
	block := make([]byte, min(m.size-int64(i)*blockSize, blockSize))
	if _, err := io.ReadFull(r, block); err != nil {
		return nil, errDamaged
	}
	// The checksum is compared at the end.
	if n, err := r.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return nil, errDamaged
	}
	return block, nil
}
