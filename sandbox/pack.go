package sandbox

import (
	"context"
	"io"
)

// ownFolders hold all that a workspace's commands can write.
var ownFolders = []string{Root, Home, "/tmp", Dependencies}

// Pack writes all that a workspace's commands can write to w, as a tar archive. What they cannot
// read is left out. The archive is untrusted, and only for Unpack.
func Pack(ctx context.Context, ws Workspace, w io.Writer) error {
	const script = `find "$@" -mindepth 1 -maxdepth 1 -print0 | tar -c -P -b 128 --format=posix --ignore-failed-read --null -T -`
	return Run(ctx, ws, Command{Argv: append([]string{"sh", "-c", script, "sh"}, ownFolders...), Stdout: w})
}

// Unpack puts what Pack wrote in the place of a workspace's files.
func Unpack(ctx context.Context, ws Workspace, archive io.Reader) error {
	const script = `chmod -R u+rwX "$@" 2>/dev/null
find "$@" -mindepth 1 -delete && tar -x -P -p -b 128 -B --no-same-owner --delay-directory-restore`
	return Run(ctx, ws, Command{Argv: append([]string{"sh", "-c", script, "sh"}, ownFolders...), Stdin: archive})
}

// A SystemPacker is a Workspace that can hand what it has outside those folders, such as its Debian
// packages, to a new workspace of the same Driver. Without it, a fork that is made from an archive
// installs the packages again.
type SystemPacker interface {
	PackSystem(ctx context.Context, w io.Writer) error
	UnpackSystem(ctx context.Context, archive io.Reader) error
}
