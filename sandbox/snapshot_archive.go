package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The files of a snapshot that is kept on the host.
const (
	filesArchive  = "files.tar"
	systemArchive = "system"
)

// archive returns the folder of a workspace's snapshot. Without a Dir it is a path that does not exist.
func (s Snapshots) archive(info Info) string {
	if s.Dir == "" {
		return ""
	}
	return filepath.Join(s.Dir, info.Name, info.ID())
}

// discard deletes what is kept under a workspace's name, drafts that a kill has left included.
func (s Snapshots) discard(workspace string) error {
	if s.Dir == "" {
		return nil
	}
	return os.RemoveAll(filepath.Join(s.Dir, workspace))
}

// save copies a workspace to the host. The snapshot appears whole or not at all.
func (s Snapshots) save(ctx context.Context, info Info) error {
	if s.Dir == "" {
		return errors.New("its files have to be copied, and Snapshots.Dir names no folder for them")
	}
	ws, err := s.Driver.Open(ctx, info.Name)
	if err != nil {
		return err
	}
	defer ws.Close()
	final := s.archive(info)
	if err := os.MkdirAll(filepath.Dir(final), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(final), "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := writeTo(ctx, filepath.Join(draft, systemArchive), systemOf(ws).PackSystem); err != nil {
		return err
	}
	if err := writeTo(ctx, filepath.Join(draft, filesArchive), func(ctx context.Context, w io.Writer) error { return Pack(ctx, ws, w) }); err != nil {
		return err
	}
	if err := os.RemoveAll(final); err != nil {
		return err
	}
	return os.Rename(draft, final)
}

func writeTo(ctx context.Context, name string, write func(context.Context, io.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(write(ctx, file), file.Close())
}

// restore makes a fork from what save has kept.
func (s Snapshots) restore(ctx context.Context, origin Info, spec Spec) (Workspace, error) {
	system, err := os.Open(filepath.Join(s.archive(origin), systemArchive))
	if err != nil {
		return nil, err
	}
	defer system.Close()
	files, err := os.Open(filepath.Join(s.archive(origin), filesArchive))
	if err != nil {
		return nil, err
	}
	defer files.Close()
	ws, err := s.Driver.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err = systemOf(ws).UnpackSystem(ctx, system); err == nil {
		err = Unpack(ctx, ws, files)
	}
	if err != nil {
		err = fmt.Errorf("copying the snapshot of %s: %w", origin.Name, err)
		return nil, errors.Join(err, ws.Close(), s.Driver.Remove(context.WithoutCancel(ctx), spec.Name))
	}
	return ws, nil
}

func systemOf(ws Workspace) SystemPacker {
	if packer, ok := ws.(SystemPacker); ok {
		return packer
	}
	return packageList{ws}
}

// A packageList carries Debian packages over by their names.
type packageList struct{ Workspace }

func (l packageList) PackSystem(ctx context.Context, w io.Writer) error {
	if _, ok := l.Workspace.(PackageInstaller); !ok {
		return nil
	}
	const script = `dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'`
	return Run(ctx, l, Command{Argv: []string{"sh", "-c", script}, Stdout: w})
}

func (l packageList) UnpackSystem(ctx context.Context, archive io.Reader) error {
	wanted, err := io.ReadAll(archive)
	installer, ok := l.Workspace.(PackageInstaller)
	if err != nil || !ok {
		return err
	}
	var list strings.Builder
	if err := l.PackSystem(ctx, &list); err != nil {
		return err
	}
	present := strings.Fields(list.String())
	missing := slices.DeleteFunc(strings.Fields(string(wanted)), func(name string) bool { return slices.Contains(present, name) })
	if len(missing) == 0 {
		return nil
	}
	return installer.InstallPackages(ctx, missing, nil)
}
