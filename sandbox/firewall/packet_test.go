package firewall

import (
	"net/netip"
	"strings"
	"testing"
)

// FuzzLog feeds the parsers what a project's commands can put in the log.
func FuzzLog(f *testing.F) {
	for _, address := range []string{"10.0.0.1", "fd00::1"} {
		a := netip.MustParseAddr(address)
		f.Add(message(0, 0, 0, 0, text(10, labelHeld), attribute(9, tcpPacket(a, a.Next(), make([]byte, 20)))))
	}
	query := "\x45" + strings.Repeat("\x00", 27) + "\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x02a\x1b\x04test\x00\x00\x01\x00\x01"
	f.Add(message(0, 0, 0, 0, text(10, labelQuery), attribute(9, []byte(query))))
	f.Fuzz(func(t *testing.T, messages []byte) {
		for _, data := range loggedPackets(messages) {
			p, ok := parsePacket(data)
			if name := p.question(); strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.") != "" {
				t.Errorf("the name %q would be shown", name)
			}
			if !ok || !p.isTCP() {
				continue
			}
			again, _ := parsePacket(p.again())
			reset, _ := parsePacket(p.reset())
			if again.to != p.to || len(again.body) != len(p.body) || reset.from != p.to {
				t.Errorf("%v is sent again as %v, and reset with %v", p, again, reset)
			}
		}
	})
}
