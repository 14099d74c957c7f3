package ledger

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const lockName = ".lock"

// A Writer appends to one record. A record has one Writer at a time; its methods may be called
// from several goroutines.
type Writer struct {
	dir  string
	lock *flock.Flock

	mu     sync.Mutex
	file   *os.File
	chain  chain
	failed error
}

// Create makes a new record, session_<timestamp>_<id>, in logDir. Only its owner can read it.
// The caller's first event must be RunStarted.
func Create(logDir string) (*Writer, error) {
	id := make([]byte, 4)
	_, _ = rand.Read(id)
	dir := filepath.Join(logDir, "session_"+time.Now().UTC().Format("20060102_150405")+"_"+hex.EncodeToString(id))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the record's folder: %w", err)
	}
	err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	var w *Writer
	if err == nil {
		w, err = lock(dir, os.O_CREATE|os.O_EXCL)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the record: %w", err), os.RemoveAll(dir))
	}
	return w, nil
}

// Reopen takes up the record in dir, after handing its events to each of folds. A torn last line is dropped.
func Reopen(dir string, folds ...func(Event)) (*Writer, error) {
	w, err := lock(dir, 0)
	if err != nil {
		return nil, err
	}
	err = read(dir, func(r *Reader) error {
		if err := r.drain(folds); err != nil {
			return err
		}
		w.chain = r.chain
		return os.Truncate(w.file.Name(), r.whole)
	})
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func lock(dir string, flags int) (*Writer, error) {
	w := &Writer{dir: dir, lock: flock.New(filepath.Join(dir, lockName), flock.SetPermissions(0o600))}
	// Active holds the lock for an instant, so one refusal does not prove another writer.
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	if _, err := w.lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s is being written by a run that is still going", dir)
	} else if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return nil, errors.Join(err, w.lock.Close())
	}
	w.file = file
	return w, nil
}

// Active reports whether a writer has the record in dir open.
func Active(dir string) bool {
	probe := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return err == nil && !free
}

// Dir returns the record's folder, whose name is the run's ID.
func (w *Writer) Dir() string { return w.dir }

// Blobs returns the record's blob store.
func (w *Writer) Blobs() Blobs { return Blobs(w.dir) }

// Append writes an event and returns once it is on disk. After a failed write, every later call fails too.
func (w *Writer) Append(payload Payload) (Event, error) { return w.AppendPart("", payload) }

// AppendPart is Append for an event of one part of the run.
func (w *Writer) AppendPart(part string, payload Payload) (Event, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.append(part, payload)
}

func (w *Writer) append(part string, payload Payload) (Event, error) {
	if w.failed != nil {
		return Event{}, w.failed
	}
	if err := w.chain.admit(payload); err != nil {
		return Event{}, err
	}
	now := time.Now().UTC()
	text, err := json.Marshal(line{
		Sequence: w.chain.sequence + 1, Timestamp: now, Kind: payload.Kind(), Part: part, Previous: w.chain.previous(), Payload: payload,
	})
	if err != nil {
		return Event{}, err
	}
	if len(text) >= maxLine {
		return Event{}, fmt.Errorf("a %s event is longer than %d MiB", payload.Kind(), maxLine>>20)
	}
	if _, err = w.file.Write(append(text, '\n')); err == nil {
		err = w.file.Sync()
	}
	if err != nil {
		w.failed = fmt.Errorf("cannot write the record: %w", err)
		return Event{}, w.failed
	}
	event := Event{Sequence: w.chain.sequence + 1, Timestamp: now, Part: part, Payload: payload, Hash: hashOf(text)}
	w.chain.advance(event)
	return event, nil
}

// Close gives the record up.
func (w *Writer) Close() error { return errors.Join(w.file.Close(), w.lock.Close()) }
