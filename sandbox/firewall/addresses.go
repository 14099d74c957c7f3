package firewall

import (
	"net/netip"
	"slices"
)

// private lists the networks that are closed unless the user opens them. The ranges for documentation
// and benchmarks stay open: no network has them, and proxies hand them out for public names.
var private = networks(
	"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
	"100.64.0.0/10", // carriers' NAT, VPNs, clouds
	"224.0.0.0/3",   // multicast, reserved (and used within clouds), broadcast
	"fc00::/7", "fec0::/10", "ff00::/8", "64:ff9b:1::/48",
)

// forbidden lists the networks that nothing opens: the host itself, and where clouds serve credentials.
var forbidden = networks(
	"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "::/127", "fe80::/10",
	"100.100.100.200/32", // Alibaba
	"168.63.129.16/32",   // Azure
	"192.0.0.0/24",       // Oracle
	"fd00:ec2::/32",      // AWS
	"fd20:ce::/32",       // Google
	"fd00:c1::/32",       // Oracle
)

// networks parses prefixes, and adds the form in which NAT64 reaches each IPv4 one.
func networks(prefixes ...string) (list []netip.Prefix) {
	for _, text := range prefixes {
		network := netip.MustParsePrefix(text)
		if list = append(list, network); network.Addr().Is4() {
			list = append(list, netip.PrefixFrom(netip.MustParseAddr("64:ff9b::"+network.Addr().String()), 96+network.Bits()))
		}
	}
	return list
}

func contains(list []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(list, func(network netip.Prefix) bool { return network.Contains(address) })
}

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// Network reads an entry of sandbox.Settings.AllowHosts that is an address or a network.
func Network(entry string) (netip.Prefix, bool) {
	if address, err := netip.ParseAddr(entry); err == nil {
		return single(address.Unmap().WithZone("")), true
	}
	network, err := netip.ParsePrefix(entry)
	return network.Masked(), err == nil
}

// Forbidden reports whether all of a network is closed whatever the settings say.
func Forbidden(network netip.Prefix) bool {
	return slices.ContainsFunc(forbidden, func(f netip.Prefix) bool { return f.Bits() <= network.Bits() && f.Contains(network.Addr()) })
}
