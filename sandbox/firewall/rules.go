package firewall

import (
	"net/netip"
	"slices"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// The chains of the table. Every packet that leaves starts in chainOutput.
const (
	chainOutput  = "output"
	chainAllowed = "allowed" // accepts the private addresses that are open
	chainHold    = "hold"    // logs and drops
)

// The labels of logged packets.
const (
	labelQuery = "query"
	labelHeld  = "held"
)

// engineResolver is where Docker answers queries, which it may pass on from its host's network.
var engineResolver = netip.MustParseAddr("127.0.0.11")

// ruleset returns the batch that replaces the table in one step.
func ruleset(p *Policy, resolvers []netip.Addr, subnet netip.Prefix) []byte {
	messages := slices.Concat(newTable(), deleteTable(), newTable(), newChain(chainAllowed), newChain(chainHold), newOutputChain(chainOutput),
		newRule(chainHold, logAs(labelHeld), drop))
	add := func(expressions ...[]byte) { messages = append(messages, newRule(chainOutput, expressions...)...) }
	hold := func(list ...netip.Prefix) {
		for _, network := range list {
			add(destination(network), jump(chainHold))
		}
	}
	mode := p.workspace.Network

	add(protocol(udp), dnsPort(), logAs(labelQuery))
	if mode == sandbox.NetworkNone {
		add(destination(single(engineResolver)), drop)
	}
	add(loopback(), accept)
	add(protocol(tcp), notConnecting(), accept) // Only a raw socket can send these without a connection.
	add(protocol(igmp), accept)                 // These two are the kernel's own, and stay on the link.
	add(protocol(icmpv6), notEcho(), accept)

	if mode != sandbox.NetworkNone {
		// A cloud's resolver may share its address with the metadata server.
		for _, transport := range []byte{udp, tcp} {
			for _, resolver := range resolvers {
				if resolver.IsValid() {
					add(destination(single(resolver)), protocol(transport), dnsPort(), accept)
				}
			}
			if subnet.IsValid() { // Docker asks its host's resolvers from within the container's network.
				add(protocol(transport), dnsPort(), notUser(rules.UID), accept)
			}
		}
		hold(forbidden...)
		add(jump(chainAllowed))
		for _, network := range p.networks {
			messages = append(messages, newRule(chainAllowed, destination(network), accept)...)
		}
	}
	if mode == sandbox.NetworkLocal {
		return batch(messages)
	}
	if subnet.IsValid() {
		hold(single(subnet.Addr().Next()))
		add(destination(subnet), accept)
	}
	if mode == sandbox.NetworkNone {
		add(protocol(udp), dnsPort(), drop) // It has been reported by name.
		add(jump(chainHold))
	} else {
		hold(private...)
	}
	return batch(messages)
}

// opening returns the batch that opens an address.
func opening(address netip.Addr) []byte {
	return batch(newRule(chainAllowed, destination(single(address)), accept))
}
