package setup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/sag/sag/sandbox"
)

// The most that is exported of a workspace's state folder.
const (
	maxExportBytes = 2 << 30
	maxExportFiles = 100_000
)

// exportState copies the regular files of the workspace's state folder into the record's folder.
// They are untrusted, and no evidence.
func exportState(ctx context.Context, ws sandbox.Workspace, dir string) error {
	name := path.Base(sandbox.State)
	if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer root.Close()
	in, out := io.Pipe()
	defer in.Close()
	go func() { out.CloseWithError(sandbox.Archive(ctx, ws, sandbox.State, []string{"."}, out)) }()

	archive := tar.NewReader(in)
	for files, size := 0, int64(0); ; files++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if size += header.Size; size > maxExportBytes || files > maxExportFiles {
			return fmt.Errorf("it holds more than %d GiB or %d files", maxExportBytes>>30, maxExportFiles)
		}
		if header.Typeflag == tar.TypeReg {
			if err := writeInto(root, header.Name, archive); err != nil {
				return err
			}
		}
	}
}

func writeInto(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
