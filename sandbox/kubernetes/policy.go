package kubernetes

import (
	"net/netip"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/firewall"
)

// policy lets a workspace and its services reach each other, and what its network mode opens.
// A NetworkPolicy knows no names, so of the allowed hosts only the addresses count.
func (w *workspace) policy() object {
	own := object{"matchLabels": object{labelOwner: w.id}}
	egress := []object{{"to": []object{{"podSelector": own}}}}
	if mode := w.info.Network; mode != sandbox.NetworkNone {
		open := []object{ipBlock(netip.MustParsePrefix("0.0.0.0/0"), mode), ipBlock(netip.MustParsePrefix("::/0"), mode)}
		for _, host := range w.config.Settings.AllowHosts {
			if network, ok := firewall.Network(host); ok && !firewall.Forbidden(network) {
				open = append(open, ipBlock(network, sandbox.NetworkLocal))
			}
		}
		egress = append(egress, object{"to": open}, object{"ports": []object{{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}}})
	}
	return object{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": w.owned(w.id, object{}), "spec": object{
		"podSelector": own, "policyTypes": []string{"Ingress", "Egress"},
		"ingress": []object{{"from": []object{{"podSelector": own}}}}, "egress": egress,
	}}
}

// ipBlock opens a network but for what a mode closes. The API takes only exceptions that lie strictly within it.
func ipBlock(network netip.Prefix, mode sandbox.NetworkMode) object {
	except := []string{}
	for _, closed := range firewall.Closed(mode) {
		if closed.Bits() > network.Bits() && network.Contains(closed.Addr()) {
			except = append(except, closed.String())
		}
	}
	return object{"ipBlock": object{"cidr": network.String(), "except": except}}
}
