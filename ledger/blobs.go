package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
)

// A Blob refers to bytes that are stored beside a ledger under their hash. The zero Blob refers to nothing.
type Blob struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// IsZero reports whether b refers to nothing.
func (b Blob) IsZero() bool { return b.SHA256 == "" }

// Blobs is the blob store of the record in the folder that it names.
type Blobs string

const blobFolder = "blobs"

// Path returns the file that holds a blob. That of a large one is a gzip file, whose name ends in
// ".gz". A reference that is no SHA-256 leads to no file.
func (s Blobs) Path(b Blob) string {
	name := s.plainPath(b)
	if b.Size > blockSize {
		if _, err := os.Lstat(name + gzipExtension); err == nil {
			return name + gzipExtension
		}
	}
	return name
}

func (s Blobs) plainPath(b Blob) string {
	name := b.SHA256
	if raw, err := hex.DecodeString(name); err != nil || len(raw) != sha256.Size {
		name = "invalid"
	}
	return filepath.Join(string(s), blobFolder, name)
}

// Check returns an error unless the blob is there with its recorded size. It does not read its content.
func (s Blobs) Check(b Blob) error {
	if info, err := os.Stat(s.plainPath(b)); err == nil && info.Size() == b.Size {
		return nil
	}
	r, err := s.Open(b)
	if err != nil {
		return err
	}
	return r.Close()
}

// A BlobReader reads a blob's content, in order or at any offset.
type BlobReader struct {
	*io.SectionReader
	io.Closer
}

// Open opens a blob, without checking its hash.
func (s Blobs) Open(b Blob) (*BlobReader, error) {
	name := s.Path(b)
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("blob %.64s is missing", b.SHA256)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	content, size := io.ReaderAt(file), info.Size()
	if filepath.Ext(name) == gzipExtension {
		m, err := readMembers(file, size)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("blob %s: %w", b.SHA256, err), file.Close())
		}
		content, size = m, m.size
	}
	if size != b.Size {
		return nil, errors.Join(fmt.Errorf("blob %s has %d bytes, and %d were recorded", b.SHA256, size, b.Size), file.Close())
	}
	return &BlobReader{io.NewSectionReader(content, 0, size), file}, nil
}

// Verified opens a blob. Reading it ends in an error, in place of io.EOF, if it does not match its hash.
func (s Blobs) Verified(b Blob) (io.ReadCloser, error) {
	file, err := s.Open(b)
	if err != nil {
		return nil, err
	}
	return &verifier{ReadCloser: file, want: b.SHA256, hash: sha256.New()}, nil
}

type verifier struct {
	io.ReadCloser
	want string
	hash hash.Hash
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.want {
		err = fmt.Errorf("blob %s does not match its hash", v.want)
	} else if errors.Is(err, errDamaged) {
		err = fmt.Errorf("blob %s: %w", v.want, err)
	}
	return n, err
}

// Read returns the bytes of a blob, checked against its hash.
func (s Blobs) Read(b Blob) ([]byte, error) {
	r, err := s.Verified(b)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Put stores everything that r yields.
func (s Blobs) Put(r io.Reader) (Blob, error) {
	w, err := s.Create()
	if err != nil {
		return Blob{}, err
	}
	defer w.Discard()
	if _, err := io.Copy(w, r); err != nil {
		return Blob{}, err
	}
	return w.Commit()
}

// Create begins a blob of any size.
func (s Blobs) Create() (*BlobWriter, error) {
	folder := filepath.Join(string(s), blobFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(folder, "partial-")
	if err != nil {
		return nil, err
	}
	return &BlobWriter{store: s, file: file, hash: sha256.New()}, nil
}

// A BlobWriter streams one blob to disk.
type BlobWriter struct {
	store Blobs
	file  *os.File
	hash  hash.Hash
	size  int64
	// compressor is nil until the blob is large.
	compressor *compressor
}

// Write appends to the blob.
func (w *BlobWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.hash.Write(p[:n])
	if w.size += int64(n); err == nil && w.size > blockSize && w.compressor == nil {
		w.compressor, err = newCompressor(w.file)
	}
	for w.compressor != nil && w.size-w.compressor.begun > blockSize {
		w.compressor.add(blockSize)
	}
	return n, err
}

// Live returns the file that the blob grows in, uncompressed, relative to the record's folder.
func (w *BlobWriter) Live() string { return blobFolder + "/" + filepath.Base(w.file.Name()) }

// Commit makes the blob durable and returns the reference to it.
func (w *BlobWriter) Commit() (Blob, error) {
	blob := Blob{SHA256: hex.EncodeToString(w.hash.Sum(nil)), Size: w.size}
	file, name := w.file, w.store.plainPath(blob)
	if c := w.compressor; c != nil {
		defer w.Discard()
		c.add(w.size - c.begun)
		if err := c.group.Wait(); err != nil {
			return Blob{}, err
		}
		file, name = c.to, name+gzipExtension
	}
	if err := file.Sync(); err != nil {
		return Blob{}, err
	}
	if err := file.Close(); err != nil {
		return Blob{}, err
	}
	return blob, os.Rename(file.Name(), name)
}

// Discard drops a blob that was not committed. After Commit it does nothing.
func (w *BlobWriter) Discard() {
	if c := w.compressor; c != nil {
		_ = c.group.Wait()
		_ = c.to.Close()
		_ = os.Remove(c.to.Name())
	}
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// Copy stores a blob of another record in this one.
func (s Blobs) Copy(from Blobs, b Blob) error {
	if b.IsZero() {
		return nil
	}
	r, err := from.Verified(b)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = s.Put(r)
	return err
}
