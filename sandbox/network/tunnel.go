package network

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"

	"github.com/sag/sag/sandbox"
)

//go:embed relay.pl
var relay string

// A frame is a header and Size bytes. Each side may have sent window data frames of a connection
// that the other has not yet acknowledged, so a slow reader holds up nobody else.
type header struct {
	Kind     byte
	ID, Size uint32
}

const (
	frameReady = 'R' // ID is the port
	frameOpen  = 'O' // from the host, it has the address to connect to, and the relay answers with its own
	frameData  = 'D'
	frameAck   = 'A'
	frameEnd   = 'E' // the host sends no more data, and still reads
	frameClose = 'C' // the relay sends it last for every connection

	window         = 8
	chunk          = 64 << 10
	maxConnections = 256
)

var errFrame = errors.New("the workspace's relay broke the protocol")

// Listen listens on a port of the workspace's 127.0.0.1, any free one if it is 0. Connections
// travel over the standard streams of one command, so the host opens no port and the driver may
// be remote. The listener lasts until it or the workspace is closed; ctx bounds only its start.
// The project's commands can connect to it, and can neither stop it nor take its place.
func Listen(ctx context.Context, ws sandbox.Workspace, port int) (net.Listener, error) {
	return listen(ctx, ws, port, false)
}

// With standby a taken port is no error, and is taken over when it comes free.
func listen(ctx context.Context, ws sandbox.Workspace, port int, standby bool) (net.Listener, error) {
	mode := "listen"
	if standby {
		mode = "standby"
	}
	t, err := startRelay(ctx, ws, port, mode, sandbox.AccessToolchains)
	if err != nil {
		return nil, err
	}
	return t, nil
}

func startRelay(ctx context.Context, ws sandbox.Workspace, port int, mode string, access sandbox.Access) (*tunnel, error) {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	stdin, toRelay := io.Pipe()
	fromRelay, stdout := io.Pipe()
	t := &tunnel{life: life, end: end, out: toRelay, ready: make(chan struct{}), accepted: make(chan net.Conn), gone: make(chan struct{})}
	argv := []string{"perl", "-e", relay, strconv.Itoa(port), mode, strconv.Itoa(window), strconv.Itoa(chunk), strconv.Itoa(maxConnections)}
	context.AfterFunc(life, func() { stdin.Close(); fromRelay.Close() })
	go func() {
		defer close(t.gone)
		end(cmp.Or(sandbox.Run(life, ws, sandbox.Command{Argv: argv, Dir: "/", Stdin: stdin, Stdout: stdout, Access: access}), net.ErrClosed))
	}()
	go func() { end(t.receive(bufio.NewReader(fromRelay))) }()

	select {
	case <-t.ready:
		return t, nil
	case <-ctx.Done():
		end(ctx.Err())
	case <-life.Done():
	}
	<-t.gone
	return nil, fmt.Errorf("starting the forwarder, which needs perl in the sandbox: %w", context.Cause(life))
}

type tunnel struct {
	life        context.Context
	end         context.CancelCauseFunc
	ready, gone chan struct{}
	port        int
	accepted    chan net.Conn
	sending     sync.Mutex
	out         io.Writer
	// dialled maps an ID to the connection that waits for the relay to open it.
	dialled sync.Map
}

// A stream is one connection. unacked holds a token for each data frame on its way to the relay.
type stream struct {
	received chan []byte
	unacked  chan struct{}
}

func (t *tunnel) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: t.port} }

func (t *tunnel) Accept() (net.Conn, error) {
	select {
	case conn := <-t.accepted:
		return conn, nil
	case <-t.life.Done():
		return nil, context.Cause(t.life)
	}
}

func (t *tunnel) Close() error {
	t.end(net.ErrClosed)
	<-t.gone
	return nil
}

// send has no error to return: once the relay is gone, receive ends every stream.
func (t *tunnel) send(kind byte, id uint32, data []byte) {
	frame, _ := binary.Append(make([]byte, 0, 9+len(data)), binary.BigEndian, header{kind, id, uint32(len(data))})
	t.sending.Lock()
	defer t.sending.Unlock()
	_, _ = t.out.Write(append(frame, data...))
}

// receive hands the relay's frames to their streams. It waits for nothing but the relay.
func (t *tunnel) receive(r io.Reader) error {
	streams := map[uint32]stream{}
	defer func() {
		for _, s := range streams {
			close(s.received)
		}
	}()
	for {
		var h header
		if err := binary.Read(r, binary.BigEndian, &h); err != nil {
			return err
		}
		if h.Size > chunk {
			return errFrame
		}
		data := make([]byte, h.Size)
		if _, err := io.ReadFull(r, data); err != nil {
			return err
		}
		switch s, open := streams[h.ID]; {
		case h.Kind == frameReady && t.port == 0 && h.ID != 0:
			t.port = int(h.ID)
			close(t.ready)
		case h.Kind == frameOpen && !open && len(streams) < maxConnections:
			s = stream{make(chan []byte, window), make(chan struct{}, window)}
			streams[h.ID] = s
			go t.carry(h.ID, s)
		case h.Kind == frameData && open && len(s.received) < window:
			s.received <- data
		case h.Kind == frameAck && open && len(s.unacked) > 0:
			<-s.unacked
		case h.Kind == frameClose && open:
			close(s.received)
			delete(streams, h.ID)
		default:
			return errFrame
		}
	}
}

// carry joins a stream to the connection that asked for it, or else to one that Accept returns.
func (t *tunnel) carry(id uint32, s stream) {
	if waiting, ok := t.dialled.LoadAndDelete(id); ok {
		waiting.(chan stream) <- s
		return
	}
	ours, theirs := net.Pipe()
	select {
	case t.accepted <- theirs:
		t.join(id, s, ours)
	case <-t.life.Done():
	}
}

// join copies between a stream and a connection until either closes. A TCP client may end its half first.
func (t *tunnel) join(id uint32, s stream, ours net.Conn) {
	open, closed := context.WithCancel(t.life)
	defer closed()
	context.AfterFunc(open, func() { ours.Close() })
	go func() {
		buffer := make([]byte, chunk)
		for {
			n, err := ours.Read(buffer)
			if _, halves := ours.(*net.TCPConn); halves && errors.Is(err, io.EOF) {
				t.send(frameEnd, id, nil)
				return
			} else if err != nil {
				ours.Close()
				t.send(frameClose, id, nil)
				return
			}
			if n == 0 {
				continue
			}
			select {
			case s.unacked <- struct{}{}:
				t.send(frameData, id, buffer[:n])
			case <-open.Done():
				return
			}
		}
	}()
	for data := range s.received {
		if _, err := ours.Write(data); err != nil {
			t.send(frameClose, id, nil) // What it is still sent is dropped.
		}
		t.send(frameAck, id, nil)
	}
}
