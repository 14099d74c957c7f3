package phases

import (
	"archive/tar"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// mirror is how much of the record the workspace has: the first outputs, and the ledger's first bytes.
type mirror struct {
	outputs int
	ledger  int64
}

// Mirror brings the workspace's copies of the ledger and of whole outputs up to date, for an Actor
// to read. Nothing is ever read back from them.
func (r *Run) Mirror(ctx context.Context) error {
	blobs, outputs := map[string]ledger.Blob{}, r.snapshot().outputs
	for _, out := range outputs[r.mirrored.outputs:] {
		blobs[strings.TrimPrefix(outputPath(out.turn), sandbox.State+"/")] = out.blob
	}
	end, err := r.copyIn(ctx, r.mirrored.ledger, "", blobs)
	if r.mirrored.ledger = end; ctx.Err() != nil {
		// The outputs are copied the next time.
		return context.Cause(ctx)
	}
	if r.mirrored.outputs = len(outputs); err != nil {
		return r.Record(&ledger.Note{Author: "engine", Text: "The record could not be mirrored into the workspace: " + err.Error()})
	}
	return nil
}

// leaveCopies puts the ledger and the report in the workspace, if that can be done quickly.
func (r *Run) leaveCopies(ctx context.Context, report string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, _ = r.copyIn(ctx, 0, report, nil)
}

// copyIn copies the ledger from an offset on, the report if one is named, and blobs by their names
// there, into the workspace's State folder. It returns the offset to go on from.
func (r *Run) copyIn(ctx context.Context, from int64, report string, blobs map[string]ledger.Blob) (int64, error) {
	const script = `mkdir -p "$1" && cd "$1" && tar -x --no-same-owner && if [ "$3" = whole ]; then mv -f .more "$2"; else cat .more >>"$2" && rm .more; fi`
	in, out := io.Pipe()
	defer in.Close()
	end := make(chan int64, 1)
	go func() {
		archive := tar.NewWriter(out)
		size, err := addFile(archive, ".more", filepath.Join(r.Dir(), ledger.FileName), from)
		end <- size
		if err == nil && report != "" {
			_, err = addFile(archive, report, filepath.Join(r.Dir(), report), 0)
		}
		for name, blob := range blobs {
			if err == nil {
				err = addBlob(archive, name, r.Blobs(), blob)
			}
		}
		if err == nil {
			err = archive.Close()
		}
		out.CloseWithError(err)
	}()
	part := "whole"
	if from > 0 {
		part = "rest"
	}
	err := sandbox.Run(ctx, r.Workspace(), sandbox.Command{Argv: []string{"sh", "-c", script, "sh", sandbox.State, ledger.FileName, part}, Stdin: in})
	if in.Close(); err != nil {
		return 0, err
	}
	return <-end, nil
}

func addBlob(archive *tar.Writer, name string, blobs ledger.Blobs, blob ledger.Blob) error {
	content, err := blobs.Open(blob)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: blob.Size, Mode: 0o644, ModTime: time.Now().Truncate(time.Second)}); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}

// addFile adds a file from an offset on, and returns the file's size.
func addFile(archive *tar.Writer, name, path string, from int64) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: info.Size() - from, Mode: 0o644, ModTime: info.ModTime()}); err != nil {
		return 0, err
	}
	_, err = io.Copy(archive, io.NewSectionReader(file, from, info.Size()-from))
	return info.Size(), err
}
