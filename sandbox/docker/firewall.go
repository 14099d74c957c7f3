package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/netip"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"

	"github.com/sag/sag/sandbox/firewall"
	"github.com/sag/sag/sandbox/internal/rules"
)

// startFirewall writes the rules of a running container's network, which a restart empties. The
// helper has a container of its own, so nothing beside the project's files has its capabilities.
func (w *workspace) startFirewall(ctx context.Context, guarded string) error {
	w.stopFirewall(guarded)
	own, err := w.api.NetworkInspect(ctx, w.id, network.InspectOptions{})
	if err != nil {
		return err
	}
	rulesFor := firewall.Config{Workspace: w.info, Settings: w.config.Settings}
	for _, pool := range own.IPAM.Config {
		if subnet, _ := netip.ParsePrefix(pool.Subnet); subnet.Addr().Is4() {
			rulesFor.Subnet = subnet
		}
	}
	config, host, err := w.template(ctx, []string{"perl", "-e", firewall.Helper})
	if err != nil {
		return err
	}
	config.WorkingDir = "/"
	host.NetworkMode, host.CapAdd = container.NetworkMode("container:"+guarded), []string{"NET_ADMIN", "NET_RAW"}
	helper, _, err := w.startAttached(ctx, config, host)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, helper.Close)()
	var stderr rules.Tail
	output, stdout := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stdout.CloseWithError(helper.Copy(stdout, &stderr))
	}()
	if err := firewall.Start(rulesFor, helper, output); err != nil {
		output.Close()
		helper.Close()
		<-ended
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: %s", err, &stderr))
	}
	w.firewalls.Store(guarded, helper)
	return nil
}

// stopFirewall ends a container's helper. Its rules stay.
func (w *workspace) stopFirewall(guarded any) {
	if helper, ok := w.firewalls.LoadAndDelete(guarded); ok {
		helper.(*stream).Close()
	}
}
