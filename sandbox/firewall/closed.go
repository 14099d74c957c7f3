package firewall

import (
	"net/netip"
	"slices"

	"github.com/sag/sag/sandbox"
)

// Closed lists the networks that a mode with the internet closes, for a driver whose firewall is not this one.
func Closed(mode sandbox.NetworkMode) []netip.Prefix {
	if mode == sandbox.NetworkLocal {
		return slices.Clone(forbidden)
	}
	return slices.Concat(forbidden, private)
}
