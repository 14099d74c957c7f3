package network

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
)

// serveEach listens on this machine's loopback until the test ends.
func serveEach(t *testing.T, serve func(net.Conn)) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

func TestAnIngressCarriesMoreClientsThanItHasRoomFor(t *testing.T) {
	in, err := OpenIngress(t.Context(), newBare(t))
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	// It answers only when the client has ended its half.
	inside := serveEach(t, func(conn net.Conn) {
		defer conn.Close()
		all, _ := io.ReadAll(conn)
		_, _ = conn.Write(all)
	})
	outside := serveEach(t, func(conn net.Conn) { in.Carry(conn, netip.AddrPortFrom(netip.IPv6Unspecified(), inside.Port())) })
	var clients sync.WaitGroup
	for i := range maxConnections + 20 {
		clients.Go(func() {
			sent := make([]byte, max(i, 3*window*chunk*(1-i)))
			_, _ = rand.Read(sent)
			conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(outside))
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			_, _ = conn.Write(sent)
			_ = conn.CloseWrite()
			if got, err := io.ReadAll(conn); !bytes.Equal(got, sent) {
				t.Errorf("%d bytes came back of %d: %v", len(got), len(sent), err)
			}
		})
	}
	clients.Wait()

	// No server can have port 0, so this returns at once.
	ours, theirs := net.Pipe()
	in.Carry(theirs, netip.AddrPortFrom(inside.Addr(), 0))
	if _, err := ours.Read(make([]byte, 1)); err == nil {
		t.Error("a connection to nothing stays open")
	}
}
