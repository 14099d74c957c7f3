package ledger_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sag/sag/ledger"
)

const mebibyte = 1 << 20

func buildLog(size int) []byte {
	var log []byte
	for i := 0; len(log) < size; i++ {
		log = fmt.Appendf(log, "[INFO] tide.Worker%d: request %d finished in %d ms\n", i%7, i, i*i%900)
	}
	return log[:size]
}

func TestLargeBlobsAreCompressed(t *testing.T) {
	random, log := rand.New(rand.NewPCG(1, 2)), buildLog(7*mebibyte+5)
	for _, size := range []int{mebibyte, mebibyte + 1, 2 * mebibyte, len(log)} {
		blobs, content := ledger.Blobs(t.TempDir()), log[:size]
		w := must(blobs.Create())
		for part := range slices.Chunk(content, 1+random.IntN(size)) {
			must(w.Write(part))
		}
		if live := must(os.ReadFile(filepath.Join(string(blobs), w.Live()))); !bytes.Equal(live, content) {
			t.Errorf("%d: the live file is not the content", size)
		}
		blob := must(w.Commit())
		w.Discard()
		if want := (ledger.Blob{SHA256: fmt.Sprintf("%x", sha256.Sum256(content)), Size: int64(size)}); blob != want {
			t.Fatalf("got %v, want %v", blob, want)
		}
		if files := must(filepath.Glob(string(blobs) + "/blobs/*")); !slices.Equal(files, []string{blobs.Path(blob)}) {
			t.Errorf("%d: the store has %v", size, files)
		}
		stored := must(os.ReadFile(blobs.Path(blob)))
		if size > mebibyte {
			if len(stored) > size/4 {
				t.Errorf("%d bytes are stored in %d", size, len(stored))
			}
			stored = must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(stored)))))
		}
		if !bytes.Equal(stored, content) || !bytes.Equal(must(blobs.Read(blob)), content) {
			t.Errorf("%d: the content changed", size)
		}
		r := must(blobs.Open(blob))
		for range 20 {
			from, n := random.IntN(size), random.IntN(2*mebibyte)
			part := make([]byte, n)
			got, err := r.ReadAt(part, int64(from))
			if !bytes.Equal(part[:got], content[from:min(from+n, size)]) || (err != nil) != (from+n > size) {
				t.Errorf("%d: %d bytes at %d gave %d, %v", size, n, from, got, err)
			}
		}
		r.Close()
	}
}

func TestALargeBlobOfFormat1IsReadAsItIs(t *testing.T) {
	blobs, content := ledger.Blobs(t.TempDir()), buildLog(2*mebibyte)
	blob := must(blobs.Put(bytes.NewReader(content)))
	must(0, os.Remove(blobs.Path(blob)))
	must(0, os.WriteFile(filepath.Join(string(blobs), "blobs", blob.SHA256), content, 0o644))
	if must(0, blobs.Check(blob)); !bytes.Equal(must(blobs.Read(blob)), content) {
		t.Error("the content changed")
	}
}

func TestADiscardedBlobLeavesNothing(t *testing.T) {
	blobs := ledger.Blobs(t.TempDir())
	w := must(blobs.Create())
	must(w.Write(buildLog(3 * mebibyte)))
	w.Discard()
	if files := must(filepath.Glob(string(blobs) + "/blobs/*")); len(files) > 0 {
		t.Errorf("left %v", files)
	}
}

// A damaged file gives an error that names the blob, or else the right content.
func FuzzADamagedCompressedBlob(f *testing.F) {
	content, blobs := bytes.Repeat([]byte("tide\n"), mebibyte/2), ledger.Blobs(f.TempDir())
	blob := must(blobs.Put(bytes.NewReader(content)))
	stored := must(os.ReadFile(blobs.Path(blob)))
	for _, at := range []int{0, 3, 12, 16, 19, 100, len(stored) / 2, len(stored) - 8, len(stored) - 4, len(stored) - 1} {
		f.Add(uint(at), byte(1), false)
		f.Add(uint(at), byte(0), true)
	}
	f.Fuzz(func(t *testing.T, at uint, flip byte, cut bool) {
		damaged := slices.Clone(stored)
		at %= uint(len(stored))
		if damaged[at] ^= flip; cut {
			damaged = damaged[:at]
		}
		must(0, os.WriteFile(blobs.Path(blob), damaged, 0o600))
		if got, err := blobs.Read(blob); err == nil && !bytes.Equal(got, content) || err != nil && !strings.Contains(err.Error(), blob.SHA256) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
		if cut && blobs.Check(blob) == nil {
			t.Error("a file that was cut passes the check")
		}
	})
}

// BenchmarkLargeOutput stores 256 MiB and reads it back, beside a plain file that is hashed and synced.
func BenchmarkLargeOutput(b *testing.B) {
	content := buildLog(256 * mebibyte)
	b.Run("plain file", func(b *testing.B) {
		for b.Loop() {
			file := must(os.Create(filepath.Join(b.TempDir(), "log")))
			must(io.MultiWriter(file, sha256.New()).Write(content))
			must(0, file.Sync())
			must(io.Copy(io.Discard, io.NewSectionReader(file, 0, int64(len(content)))))
			file.Close()
		}
	})
	b.Run("blob", func(b *testing.B) {
		for b.Loop() {
			blobs := ledger.Blobs(b.TempDir())
			r := must(blobs.Open(must(blobs.Put(bytes.NewReader(content)))))
			must(io.Copy(io.Discard, r))
			r.Close()
		}
	})
}
