package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	socks "golang.org/x/net/proxy"

	"github.com/sag/sag/sandbox/firewall"
)

// A proxyGateway is an HTTP proxy that hands every request to the user's proxy. It never
// connects to the address that a request names.
type proxyGateway struct {
	upstream  map[string]*url.URL
	transport *http.Transport
	// mirrors are the hosts and ports that the user's settings name.
	mirrors []string
	policy  *firewall.Policy
}

func (h *host) proxyGateway() *proxyGateway {
	g := &proxyGateway{upstream: h.proxy.upstream, transport: h.transport()}
	g.transport.Proxy = http.ProxyURL(g.upstream["http"])
	for _, m := range h.mirrors {
		g.mirrors = append(g.mirrors, hostPort(m.url))
	}
	return g
}

func proxyCredential(u *url.URL) credential {
	password, _ := u.User.Password()
	return credential{u.User.Username(), password}
}

func (g *proxyGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := *r.URL
	if r.Method == http.MethodConnect {
		target.Scheme = "https"
	}
	upstream := g.upstream[target.Scheme]
	if r.Method == http.MethodConnect && upstream == nil {
		upstream = g.upstream["http"] // Node's clients tunnel plain HTTP too.
	}
	// A proxy answers TRACE with the request that it was sent.
	if upstream == nil || r.Method == http.MethodTrace || r.URL.Scheme == "https" {
		refuse(w, http.StatusBadRequest, "not a request for the host's proxy")
	} else if err := g.allow(r.Context(), upstream, &target); err != nil {
		refuse(w, http.StatusForbidden, err)
	} else if r.Method == http.MethodConnect {
		g.connect(w, r, upstream, hostPort(&target))
	} else {
		pass(w, r, proxyCredential(upstream), &httputil.ReverseProxy{
			Transport: g.transport,
			Rewrite:   func(p *httputil.ProxyRequest) { p.Out.Host = "" },
			ModifyResponse: func(response *http.Response) error {
				if response.StatusCode < http.StatusBadRequest {
					return screen(response, proxyCredential(upstream), nil)
				}
				response.Body.Close() // A proxy's error page may repeat the request, in any encoding.
				response.Header = http.Header{"Www-Authenticate": response.Header["Www-Authenticate"]}
				setBody(response, fmt.Sprintln("sag-forwarder: the answer through the proxy was", response.StatusCode))
				return screen(response, proxyCredential(upstream), nil)
			},
		})
	}
}

// allow closes to the proxy what is closed to the sandbox. A proxy on the host reaches the host's
// loopback, and may resolve a name differently, so it is given only the web's ports and the mirrors'.
func (g *proxyGateway) allow(ctx context.Context, upstream, target *url.URL) error {
	if slices.Contains(g.mirrors, hostPort(target)) && !local(target.Hostname()) {
		return nil
	}
	if err := g.policy.Check(ctx, target.Hostname()); err != nil {
		return err
	}
	if local(target.Hostname()) {
		return errors.New("the host's own addresses are closed to the sandbox")
	}
	if port := target.Port(); local(upstream.Hostname()) && port != "" && port != "80" && port != "443" {
		return errors.New("a proxy on the host is used for ports 80 and 443, and for your mirrors")
	}
	return nil
}

func (g *proxyGateway) connect(w http.ResponseWriter, r *http.Request, upstream *url.URL, address string) {
	far, err := g.dial(r.Context(), upstream, address)
	if refusal, ok := errors.AsType[proxyRefusal](err); ok {
		refuse(w, int(refusal), err)
		return
	} else if err != nil {
		refuse(w, http.StatusBadGateway, err)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	// A failed write or copy means that one side has gone, which ends the tunnel.
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(far, buffered)
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}

// A proxyRefusal is the status with which the user's proxy refused a tunnel.
type proxyRefusal int

func (status proxyRefusal) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", int(status), http.StatusText(int(status)))
}

// dial opens a connection to address through the user's proxy.
func (g *proxyGateway) dial(ctx context.Context, upstream *url.URL, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if !web(upstream) {
		dialer, err := socks.FromURL(upstream, socks.Direct)
		if err != nil {
			return nil, err
		}
		return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	}
	dial := g.transport.DialContext
	if upstream.Scheme == "https" {
		dial = (&tls.Dialer{Config: g.transport.TLSClientConfig}).DialContext
	}
	conn, err := dial(ctx, "tcp", hostPort(upstream))
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { conn.Close() }) // Unless it is kept, cancel closes it.
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if upstream.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+proxyCredential(upstream).encoded())
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, errors.New("the proxy gave no HTTP answer") // The error would quote what it gave.
	}
	if response.StatusCode != http.StatusOK {
		return nil, proxyRefusal(response.StatusCode)
	}
	keep()
	return bufferedConn{conn, reader}, nil
}

type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
