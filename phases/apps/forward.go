package apps

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"
)

// keepsNumber reports whether a port keeps its number on the host, as the addresses in an application's own
// pages may need. Only the usual ports of development servers do: an untrusted application must not
// take the place of the user's database, model server or Workbench.
func keepsNumber(port int) bool {
	for _, span := range [][2]int{{3000, 3099}, {4000, 4009}, {4200, 4209}, {4321, 4329}, {5000, 5009}, {5173, 5179}, {8000, 8099}, {8501, 8509}} {
		if port >= span[0] && port <= span[1] {
			return true
		}
	}
	return false
}

// Forward leads a port of the host's loopback to one of the workspace's, until the Runner is closed, and
// returns the address to open. With hostPort 0 it takes the same number if that is usual and free, and else any.
func (r *Runner) Forward(to Port, hostPort int) (url string, err error) {
	inside, port := int(to.Port()), hostPort
	if r.config.Workspace.Info().HostNetwork && (hostPort == 0 || hostPort == inside) {
		return address(to, inside), nil
	}
	if port == 0 && keepsNumber(inside) {
		port = inside
	}
	listeners, err := listen(port)
	for tries := 0; err != nil && hostPort == 0 && tries < 5; tries++ {
		listeners, err = listen(0)
	}
	if err != nil {
		return "", fmt.Errorf("cannot forward port %d: %w", inside, err)
	}
	for _, listener := range listeners {
		r.forwarded = append(r.forwarded, listener)
		go func() {
			for {
				if conn, err := listener.Accept(); err == nil {
					go r.ingress.Carry(conn, to.AddrPort)
				} else if errors.Is(err, net.ErrClosed) {
					return
				} else {
					time.Sleep(100 * time.Millisecond) // There are too many open files.
				}
			}
		}()
	}
	return address(to, listeners[0].Addr().(*net.TCPAddr).Port), nil
}

func address(to Port, port int) string {
	if to.Status == 0 {
		return fmt.Sprint("tcp://localhost:", port)
	}
	return fmt.Sprint("http://", to.Host, ":", port)
}

// listen takes a port on both loopback addresses, since localhost may mean either.
func listen(port int) ([]net.Listener, error) {
	four, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	six, err := net.Listen("tcp", "[::1]:"+strconv.Itoa(four.Addr().(*net.TCPAddr).Port))
	switch {
	case err == nil:
		return []net.Listener{four, six}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, errors.Join(err, four.Close())
	}
	return []net.Listener{four}, nil // The host has no IPv6.
}
