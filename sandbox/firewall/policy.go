package firewall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/sandbox"
)

const (
	// maxQueries is how many of the names that a workspace last looked up are remembered.
	maxQueries = 32
	// maxReports bounds the refusals that the user is told of.
	maxReports = 10
	// An answer of the resolver is waited for, and then kept, for this long.
	lookupTimeout, lookupLife = 2 * time.Second, 10 * time.Second
)

// A Policy decides which addresses one workspace reaches. A private address is open if the host's
// own resolver gives it for an allowed name. What the workspace looks up only says which names to try.
type Policy struct {
	workspace sandbox.Info
	settings  sandbox.Settings
	networks  []netip.Prefix
	patterns  []string
	resolve   func(ctx context.Context, network, name string) ([]netip.Addr, error)

	mu       sync.Mutex
	queries  []string // the latest first
	lookups  map[string]func() []netip.Addr
	reported map[string]bool
}

// NewPolicy returns the policy of a workspace, for which further hosts stay open too.
func NewPolicy(workspace sandbox.Info, settings sandbox.Settings, further ...string) *Policy {
	p := &Policy{
		workspace: workspace, settings: settings, resolve: net.DefaultResolver.LookupNetIP,
		lookups: map[string]func() []netip.Addr{}, reported: map[string]bool{},
	}
	for _, entry := range slices.Concat(settings.AllowHosts, further, []string{workspace.RemoteHost}) {
		if network, ok := Network(entry); ok {
			p.networks = append(p.networks, network)
		} else if entry != "" {
			p.patterns = append(p.patterns, canonical(entry))
		}
	}
	return p
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// Check is for a proxy on the host. It reports and returns the refusal of a name or address, if
// any. A name that the host cannot resolve passes: behind a proxy, outside names often do not.
func (p *Policy) Check(ctx context.Context, host string) error {
	if address, err := netip.ParseAddr(host); err == nil {
		return p.check(ctx, address)
	}
	for _, address := range p.lookup(host) {
		if err := p.checkNamed(ctx, address, []string{host}); err != nil {
			return err
		}
	}
	return nil
}

// noteQuery remembers a name that the workspace looks up.
func (p *Policy) noteQuery(name string) {
	if name == "" {
		return
	}
	if p.workspace.Network == sandbox.NetworkNone { // and the host must not look it up either
		_ = p.refuse(name, name, closedByMode)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	name += "." // The workspace has applied the search domains.
	others := slices.DeleteFunc(slices.Clone(p.queries), func(query string) bool { return query == name })
	p.queries = append([]string{name}, others[:min(len(others), maxQueries-1)]...)
}

func (p *Policy) check(ctx context.Context, address netip.Addr) error {
	p.mu.Lock()
	queries := p.queries
	p.mu.Unlock()
	return p.checkNamed(ctx, address, queries)
}

const closedByMode = "SAG_NETWORK=none closes the network."

// checkNamed decides on an address, which one of names may stand for.
func (p *Policy) checkNamed(ctx context.Context, address netip.Addr, names []string) error {
	address = address.Unmap().WithZone("")
	never := contains(forbidden, address)
	switch {
	case p.workspace.Network == sandbox.NetworkNone:
		return p.refuse(address.String(), address.String(), closedByMode)
	case never:
	case !contains(private, address), p.workspace.Network == sandbox.NetworkLocal, contains(p.networks, address):
		return nil
	case p.nameOf(ctx, address, p.allowedNames(names)) != "":
		return nil
	}
	host, shown := address.String(), address.String()
	if name := canonical(p.nameOf(ctx, address, names)); name != "" {
		host, shown = name, fmt.Sprintf("%s (%s)", name, address)
	}
	if never {
		return p.refuse(host, shown, "Loopback, link-local and clouds' metadata addresses are always closed.")
	}
	file := cmp.Or(p.settings.ConfigFile, "SAG's config.yaml")
	return p.refuse(host, shown, fmt.Sprintf("It is on a private network. To open it, add this line to %s: allow_hosts: [%q]", file, host))
}

// allowedNames returns the names that are allowed outright, and those of others that a pattern allows.
func (p *Policy) allowedNames(others []string) (names []string) {
	for _, pattern := range p.patterns {
		if !strings.ContainsAny(pattern, "*?[") {
			names = append(names, pattern)
		}
		for _, name := range others {
			if matched, _ := path.Match(pattern, canonical(name)); matched {
				names = append(names, name)
			}
		}
	}
	return names
}

// nameOf returns one of names that resolves to an address, or "". One slow name holds up no other.
func (p *Policy) nameOf(ctx context.Context, address netip.Addr, names []string) string {
	found := make(chan string, len(names))
	for _, name := range names {
		go func() {
			if !slices.Contains(p.lookup(name), address) {
				name = ""
			}
			found <- name
		}()
	}
	for range names {
		select {
		case name := <-found:
			if name != "" {
				return name
			}
		case <-ctx.Done():
		}
	}
	return ""
}

func (p *Policy) lookup(name string) []netip.Addr {
	p.mu.Lock()
	answer := p.lookups[name]
	if answer == nil {
		answer = sync.OnceValue(func() []netip.Addr {
			ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
			defer cancel()
			addresses, _ := p.resolve(ctx, "ip", name)
			for i, address := range addresses {
				addresses[i] = address.Unmap().WithZone("")
			}
			return addresses
		})
		p.lookups[name] = answer
		time.AfterFunc(lookupLife, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.lookups, name)
		})
	}
	p.mu.Unlock()
	return answer()
}

// refuse returns a refusal, and tells the user of the first for each host.
func (p *Policy) refuse(host, shown, reason string) error {
	message := fmt.Sprintf("The sandbox was kept from %s. %s", shown, reason)
	p.mu.Lock()
	first := !p.reported[host] && len(p.reported) < maxReports
	if first {
		p.reported[host] = true
	}
	p.mu.Unlock()
	if first && p.settings.Refused != nil {
		p.settings.Refused(p.workspace, message)
	}
	return errors.New(message)
}
