package ledger

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"golang.org/x/mod/sumdb/note"
)

// sealText is what a signer signs: the hash of the last line of evidence.
func sealText(hash string) string { return "sag ledger\n" + hash + "\n" }

// Seal closes the evidence, signed if signer is not nil. The event's Hash is the seal's hash.
func (w *Writer) Seal(signer note.Signer) (Event, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var seal Seal
	if signer != nil {
		signed, err := note.Sign(&note.Note{Text: sealText(w.chain.hash)}, signer)
		if err != nil {
			return Event{}, fmt.Errorf("cannot sign the seal: %w", err)
		}
		seal.Signature = string(signed)
	}
	return w.append("", &seal)
}

// A Verification describes a record whose chain and blobs are intact.
type Verification struct {
	Events int64 `json:"events"`
	Blobs  int   `json:"blobs"`
	// Seal is the hash of the seal's line; it is empty for a run that was cut off or is still going.
	Seal string `json:"seal,omitempty"`
	Torn bool   `json:"torn,omitempty"`
	// Signer is the name of the key that the seal was checked against, if one was given.
	Signer string `json:"signer,omitempty"`
}

// Verify checks the hash chain of the record in dir and every blob that it refers to. If key is
// not nil, the record must be sealed and signed with that key.
func Verify(dir string, key note.Verifier) (Verification, error) {
	var v Verification
	var signature, signedHash, last string
	var damaged error
	seen := map[Blob]bool{}
	fold := func(e Event) {
		v.Events = e.Sequence
		if seal, ok := e.Payload.(*Seal); ok {
			v.Seal, signature, signedHash = e.Hash, seal.Signature, last
		}
		last = e.Hash
		for _, blob := range BlobsOf(e.Payload) {
			if seen[blob] || damaged != nil {
				continue
			}
			seen[blob] = true
			if err := verifyBlob(Blobs(dir), blob); err != nil {
				damaged = fmt.Errorf("line %d: %w", e.Sequence, err)
			}
		}
	}
	err := read(dir, func(r *Reader) error {
		err := r.drain([]func(Event){fold})
		v.Torn = r.Torn()
		return errors.Join(damaged, err)
	})
	v.Blobs = len(seen)
	if err != nil || key == nil {
		return v, err
	}
	if signature == "" {
		return v, errors.New("the record has no signed seal")
	}
	signed, err := note.Open([]byte(signature), note.VerifierList(key))
	if err != nil || signed.Text != sealText(signedHash) {
		return v, fmt.Errorf("the seal is not signed by %s", key.Name())
	}
	v.Signer = key.Name()
	return v, nil
}

func verifyBlob(blobs Blobs, blob Blob) error {
	r, err := blobs.Verified(blob)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

// BlobsOf returns every blob that a payload refers to.
func BlobsOf(payload Payload) []Blob { return appendBlobs(nil, reflect.ValueOf(payload)) }

func appendBlobs(blobs []Blob, v reflect.Value) []Blob {
	switch v.Kind() {
	case reflect.Pointer:
		return appendBlobs(blobs, v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			for i := range v.Len() {
				blobs = appendBlobs(blobs, v.Index(i))
			}
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[Blob]() {
			if !v.IsZero() {
				blobs = append(blobs, v.Interface().(Blob))
			}
			break
		}
		for i := range v.NumField() {
			if v.Field(i).CanInterface() {
				blobs = appendBlobs(blobs, v.Field(i))
			}
		}
	}
	return blobs
}
