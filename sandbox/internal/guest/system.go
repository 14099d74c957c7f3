package guest

import (
	"context"
	"fmt"
	"io"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// Only packages change the system, and installScript leaves the file "installing" before the first.
const (
	packSystem = `set -o pipefail; cd /
{ [ ! -e opt/sag/installing ] || find . -xdev -regextype posix-extended \
	-regex '\./(proc|sys|dev|run|tmp|workspace|home/sag|opt/sag|etc/(hosts|hostname|resolv\.conf))' -prune -o \
	-cnewer opt/sag/installing -print0; } | tar -c --no-recursion --null -T -`
	// A file's time is that of the clock's last tick. With -i, tar reads its input to the end.
	unpackSystem = `: >/opt/sag/installing && sleep 0.02 && tar -xpi -C / && trust`
)

// PackSystem is that of sandbox.SystemPacker.
func (s *Sessions) PackSystem(ctx context.Context, w io.Writer) error {
	return s.copySystem(ctx, sandbox.Command{Stdout: w}, packSystem)
}

// UnpackSystem is that of sandbox.SystemPacker.
func (s *Sessions) UnpackSystem(ctx context.Context, archive io.Reader) error {
	return s.copySystem(ctx, sandbox.Command{Stdin: archive}, unpackSystem)
}

func (s *Sessions) copySystem(ctx context.Context, cmd sandbox.Command, script string) error {
	s.Changing.Lock()
	defer s.Changing.Unlock()
	var tail rules.Tail
	cmd.Stderr = &tail
	status, err := s.Project.runAsRoot(ctx, cmd, script)
	if err == nil && status != 0 {
		err = fmt.Errorf("copying Debian packages: exit status %d: %s", status, &tail)
	}
	return err
}
