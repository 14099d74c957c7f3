package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// A Volume is a folder of a service that lies outside its image.
type Volume struct {
	Name, Path string
	ReadOnly   bool
}

// ReadService checks a service. It returns its volumes, and a digest that changes with its description.
func ReadService(service ledger.Service) (volumes []Volume, recipe string, err error) {
	if err := rules.Name("service", service.Name); err != nil {
		return nil, "", err
	}
	if min(service.Port, service.LocalPort) < 0 || max(service.Port, service.LocalPort) > 65535 {
		return nil, "", fmt.Errorf("its ports, %d and %d, must be from 0 to 65535", service.Port, service.LocalPort)
	}
	for _, entry := range service.Volumes {
		parts := strings.Split(entry, ":")
		if len(parts) == 1 {
			parts = []string{fmt.Sprintf("%s-%08x", service.Name, crc32.ChecksumIEEE([]byte(entry))), entry}
		}
		if rules.Name("volume", parts[0]) != nil || !path.IsAbs(parts[1]) || len(parts) > 3 {
			return nil, "", fmt.Errorf("the volume %q must be /PATH or NAME:/PATH: no folder of the host or the checkout can be mounted", entry)
		}
		volumes = append(volumes, Volume{Name: parts[0], Path: parts[1], ReadOnly: parts[len(parts)-1] == "ro"})
	}
	service.Source = ""
	description, err := json.Marshal(service)
	return volumes, fmt.Sprintf("%x", sha256.Sum256(description)), err
}

// LocalPorts returns the ports of localhost that are to lead to a service. The one that the project
// will use must be free, or its tests would talk to another server: on the host's network, the user's
// own. claimed reports whether another service has a port, even before it listens.
func (s *Session) LocalPorts(ctx context.Context, service ledger.Service, hostNetwork bool, claimed func(port int) (bool, error)) (ports []int, err error) {
	if service.Port == 0 {
		return nil, nil
	}
	wanted := slices.Compact([]int{cmp.Or(service.LocalPort, service.Port), service.Port})
	if hostNetwork { // no more of the host's ports than needed
		wanted = wanted[:1]
	}
	for _, port := range wanted {
		taken, err := claimed(port)
		if err != nil {
			return nil, err
		}
		status, err := s.run(ctx, rules.UID, sandbox.Command{Argv: Bash(`: <"/dev/tcp/127.0.0.1/$1"`, strconv.Itoa(port))})
		switch {
		case err != nil:
			return nil, err
		case !taken && status != 0:
			ports = append(ports, port)
		case hostNetwork:
			return nil, fmt.Errorf("port %d of the host's localhost is in use: free it, or do without SAG_NETWORK=host", port)
		case len(ports) == 0:
			return nil, fmt.Errorf("port %d of the workspace's localhost is in use", port)
		}
	}
	return ports, nil
}

// Relay leads a service's name, and ports of localhost, to its port at address. With no address, it
// takes them away.
func (s *Session) Relay(ctx context.Context, service ledger.Service, address string, ports ...int) error {
	args := []string{fmt.Sprintf("10%010d", crc32.ChecksumIEEE([]byte(service.Name))), service.Name, address}
	for _, port := range ports {
		args = append(args, fmt.Sprintf("%d:%d", port, service.Port))
	}
	return s.AsRoot(ctx, sandbox.Command{}, relayScript, args...)
}

// AddHostName implements sandbox.HostNamer.
func (s *Sessions) AddHostName(ctx context.Context, name string, address netip.Addr) error {
	if err := rules.Name("host", name); err != nil {
		return err
	}
	return s.Project.Relay(ctx, ledger.Service{Name: name}, address.String())
}
