package bubblewrap

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"

	"github.com/sag/sag/sandbox/firewall"
	"github.com/sag/sag/sandbox/internal/rules"
)

// slirpResolver is where slirp4netns takes queries for the host's resolver.
var slirpResolver = netip.MustParseAddr("10.0.2.3")

// startFirewall runs the helper in the workspace's network, and in none of its other namespaces.
// Commands have a user namespace of their own, which has no power over that network.
func (w *workspace) startFirewall(ctx context.Context) error {
	perl, err := exec.LookPath("/usr/bin/perl") // The first on PATH may be a version manager's script.
	if err != nil {
		perl, err = w.driver.find(ctx, "perl", "perl")
	}
	if err != nil {
		return err
	}
	args := []string{"nsenter", "--target", strconv.Itoa(w.outer), "--net"}
	if !w.driver.privileged {
		args = append(args, "--user", "--preserve-credentials")
	}
	var stderr rules.Tail
	cmd := w.driver.shell(`exec "$@"`, append(args, perl, "-e", firewall.Helper)...)
	cmd.Stderr = &stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return err
	}
	if err := firewall.Start(firewall.Config{Workspace: w.info, Settings: w.driver.settings, Resolver: slirpResolver}, input, output); err != nil {
		input.Close()
		_ = cmd.Wait()
		return fmt.Errorf("%w: %s", err, &stderr)
	}
	go func() {
		<-w.gone
		input.Close()
		_ = cmd.Wait()
	}()
	return nil
}
