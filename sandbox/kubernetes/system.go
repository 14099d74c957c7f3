package kubernetes

import (
	"context"
	"io"
	"mime/multipart"

	"github.com/sag/sag/sandbox"
)

// Without the claim, a workspace's toolchains are its own, so its forks need a copy of them too.

// boundary parts the two archives. A project cannot write to either.
const boundary = "sag-toolchains-0f6c1d52b7e94a38"

// PackSystem implements sandbox.SystemPacker.
func (w *workspace) PackSystem(ctx context.Context, archive io.Writer) error {
	parts := multipart.NewWriter(archive)
	_ = parts.SetBoundary(boundary) // which is valid
	part, err := parts.CreatePart(nil)
	if err == nil {
		err = w.explain(ctx, w.Sessions.PackSystem(ctx, part))
	}
	if err == nil && !w.shared {
		if part, err = parts.CreatePart(nil); err == nil {
			err = sandbox.Run(ctx, w, onToolchains(nil, part, "-c", "--format=posix", "."))
		}
	}
	if err != nil {
		return err
	}
	return parts.Close()
}

// UnpackSystem implements sandbox.SystemPacker.
func (w *workspace) UnpackSystem(ctx context.Context, archive io.Reader) error {
	parts := multipart.NewReader(archive, boundary)
	part, err := parts.NextRawPart()
	if err == nil {
		err = w.explain(ctx, w.Sessions.UnpackSystem(ctx, part))
	}
	if err != nil || w.shared {
		return err
	}
	if part, err = parts.NextRawPart(); err != nil {
		return err
	}
	return sandbox.Run(ctx, w, onToolchains(part, nil, "-xpi", "--no-same-owner", "--delay-directory-restore"))
}

func onToolchains(stdin io.Reader, stdout io.Writer, options ...string) sandbox.Command {
	return sandbox.Command{
		Argv: append([]string{"tar"}, options...), Dir: sandbox.Toolchains, Stdin: stdin, Stdout: stdout, Access: sandbox.AccessToolchains,
	}
}
