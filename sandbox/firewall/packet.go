package firewall

import (
	"encoding/binary"
	"net/netip"
	"regexp"
	"slices"

	"golang.org/x/net/dns/dnsmessage"
)

// IP's protocols, and TCP's flags.
const (
	igmp, tcp, udp, icmpv6 = 2, 6, 17, 58
	syn, rst, ack          = 0x02, 0x04, 0x10
)

// A packet is one of IPv4 or IPv6 that a workspace sent.
type packet struct {
	from, to netip.Addr
	protocol byte
	body     []byte
}

func parsePacket(b []byte) (packet, bool) {
	switch {
	case len(b) >= 20 && b[0]>>4 == 4 && len(b) >= int(b[0]&15)*4:
		return packet{netip.AddrFrom4([4]byte(b[12:])), netip.AddrFrom4([4]byte(b[16:])), b[9], b[int(b[0]&15)*4:]}, true
	case len(b) >= 40 && b[0]>>4 == 6:
		to := netip.AddrFrom16([16]byte(b[24:]))
		return packet{netip.AddrFrom16([16]byte(b[8:])), to, b[6], b[40:]}, !to.Is4In6()
	}
	return packet{}, false
}

var hostName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.$`)

// question returns the host whose address a DNS query asks for, or "".
func (p packet) question() string {
	var parser dnsmessage.Parser
	if _, err := parser.Start(p.body[min(8, len(p.body)):]); err != nil {
		return ""
	}
	q, err := parser.Question()
	if err != nil || q.Type != dnsmessage.TypeA && q.Type != dnsmessage.TypeAAAA || !hostName.MatchString(q.Name.String()) {
		return ""
	}
	return canonical(q.Name.String())
}

func (p packet) isTCP() bool { return p.protocol == tcp && len(p.body) >= 20 }

// again returns a TCP packet as it is to be sent. The log has it before its checksum is filled in.
func (p packet) again() []byte { return tcpPacket(p.from, p.to, slices.Clone(p.body)) }

// reset returns the answer of a closed port to a TCP packet.
func (p packet) reset() []byte {
	next := binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(p.body[4:])+1)
	return tcpPacket(p.to, p.from, slices.Concat(p.body[2:4], p.body[:2], make([]byte, 4), next, []byte{5 << 4, rst | ack}, make([]byte, 6)))
}

// tcpPacket gives a segment its checksum and IP header. The kernel completes that of IPv4.
func tcpPacket(from, to netip.Addr, segment []byte) []byte {
	addresses, size := slices.Concat(from.AsSlice(), to.AsSlice()), short(uint16(len(segment)))
	clear(segment[16:18])
	sum := 0
	for i, b := range slices.Concat(addresses, []byte{0, tcp}, size, segment) {
		sum += int(b) << (8 - i%2*8)
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	copy(segment[16:], short(^uint16(sum)))
	const hops = 64
	if from.Is4() {
		return slices.Concat([]byte{0x45, 0, 0, 0, 0, 0, 0, 0, hops, tcp, 0, 0}, addresses, segment)
	}
	return slices.Concat([]byte{0x60, 0, 0, 0}, size, []byte{tcp, hops}, addresses, segment)
}
