package network

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/sag/sag/sandbox"
)

// An Ingress carries connections from the host to servers in a workspace. Like Listen it uses the
// standard streams of one command, so it works on every driver. Nothing inside can open a connection through it.
type Ingress struct {
	tunnel *tunnel
	last   atomic.Uint32
	slots  chan struct{}
}

// OpenIngress returns an Ingress, which lasts until it or the workspace is closed; ctx bounds only its start.
func OpenIngress(ctx context.Context, ws sandbox.Workspace) (*Ingress, error) {
	t, err := startRelay(ctx, ws, 1, "dial", sandbox.AccessProject)
	if err != nil {
		return nil, err
	}
	return &Ingress{tunnel: t, slots: make(chan struct{}, maxConnections)}, nil
}

// Carry joins conn to an address as the workspace sees it, until either end closes. It then closes conn.
// If nothing listens there, that is at once. The address :: stands for the loopback of either family.
func (in *Ingress) Carry(conn net.Conn, to netip.AddrPort) {
	defer conn.Close()
	t := in.tunnel
	select {
	case in.slots <- struct{}{}:
		defer func() { <-in.slots }()
	case <-t.life.Done():
		return
	}
	id, opened := in.last.Add(1), make(chan stream, 1)
	t.dialled.Store(id, opened)
	t.send(frameOpen, id, []byte(to.String()))
	select {
	case s := <-opened:
		t.join(id, s, conn)
	case <-t.life.Done():
	}
}

// Close ends every connection.
func (in *Ingress) Close() error { return in.tunnel.Close() }
