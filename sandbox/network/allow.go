package network

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/sandbox/firewall"
)

// allowHostsInUse keeps open the private hosts that the user's own settings name.
func (h *host) allowHostsInUse() {
	for _, m := range h.mirrors {
		h.allow(m.url.Hostname())
	}
	for _, r := range h.routes {
		h.allow(r.url.Hostname())
	}
	for _, u := range h.proxy.inside {
		h.allow(u.Hostname())
	}
	for _, entry := range h.proxy.except {
		// These lists also hold what opens nothing here, such as the metadata server and <local>.
		if h.allowEntry(entry) == nil && !strings.HasPrefix(entry, ".") {
			_ = h.allowEntry("." + entry) // A name stands for those below it too.
		}
	}
	for pattern := range strings.SplitSeq(h.inside.Env["GOPRIVATE"]+","+h.inside.Env["GONOPROXY"], ",") {
		name, _, _ := strings.Cut(pattern, "/")
		_ = h.allowEntry(name)
	}
	slices.Sort(h.inside.AllowHosts)
	h.inside.AllowHosts = slices.Compact(h.inside.AllowHosts)
}

func (h *host) allow(entries ...string) {
	h.inside.AllowHosts = append(h.inside.AllowHosts, entries...)
}

var (
	// namePattern ends without a wildcard, or anyone could register a name that it matches.
	namePattern = regexp.MustCompile(`^([\w*?-]+\.)*[\w-]+$`)
	// octets matches a network as Java writes it: 10.1.*
	octets = regexp.MustCompile(`^(\d+(?:\.\d+){0,2})(?:\.\*)+$`)
)

// allowEntry reads an address, a network, a name, a name with wildcards, or .DOMAIN. A port does not count.
func (h *host) allowEntry(text string) error {
	entry := strings.ToLower(strings.TrimSpace(text))
	if strings.Contains(entry, "://") || strings.Contains(entry, "@") {
		return errors.New("give a host alone, not a URL") // It may hold a password.
	}
	if name, _, err := net.SplitHostPort(entry); err == nil {
		entry = name
	}
	entry = strings.TrimSuffix(strings.Trim(entry, "[]"), ".")
	if match := octets.FindStringSubmatch(entry); match != nil {
		count := strings.Count(match[1], ".") + 1
		entry = fmt.Sprintf("%s%s/%d", match[1], strings.Repeat(".0", 4-count), count*8)
	}
	domain, below := strings.CutPrefix(entry, ".")
	network, isNetwork := firewall.Network(entry)
	switch {
	case isNetwork && firewall.Forbidden(network), domain == "localhost":
		return fmt.Errorf("%q cannot be opened: loopback, link-local and clouds' metadata addresses are always closed", text)
	case isNetwork:
		h.allow(network.String())
	case strings.Trim(entry, "*?.") == "" && entry != "":
		return fmt.Errorf("%q would open every host: SAG_NETWORK=local does that", text)
	case !namePattern.MatchString(domain) || numericName.MatchString(domain):
		return fmt.Errorf("%q is not a name, a pattern such as *.example.com, an address, or a network such as 10.1.0.0/16", text)
	case below:
		h.allow(domain, "*."+domain)
	default:
		h.allow(entry)
	}
	return nil
}
