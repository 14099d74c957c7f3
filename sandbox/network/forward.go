package network

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/firewall"
)

// maxText is the size of the largest index page or other text that the forwarder passes on.
const maxText = 128 << 20

var silent = log.New(io.Discard, "", 0)

// serve answers on each port of a workspace until the workspace is closed. A port that is taken
// belongs to the same forwarder for another user of the workspace, or of the host's network.
func serve(ctx context.Context, ws sandbox.Workspace, handlers map[int]http.Handler) error {
	var group errgroup.Group
	for port, handler := range handlers {
		group.Go(func() error {
			listener, err := listen(ctx, ws, port, true)
			if err == nil {
				server := &http.Server{Handler: handler, ErrorLog: silent}
				go func() { _ = server.Serve(listener) }()
			}
			return err
		})
	}
	return group.Wait()
}

func (h *host) handlers(workspace sandbox.Info) map[int]http.Handler {
	handlers, transport := map[int]http.Handler{}, h.tokens.revealing(h.transport())
	for _, r := range h.routes {
		handlers[h.ports[origin(r.url)]] = &gateway{origin: r.url, routes: h.routes, tokens: h.tokens, transport: transport}
	}
	if port := h.ports[h.proxy.key()]; port != 0 {
		gateway := h.proxyGateway()
		if workspace.HostNetwork {
			workspace.Network = sandbox.NetworkLocal
		}
		gateway.policy = firewall.NewPolicy(workspace, h.inside)
		handlers[port] = gateway
	}
	return handlers
}

// transport goes where the user's own tools would, trusting what they trust.
func (h *host) transport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(h.inside.Files["ca.pem"])
	exceptions := (&httpproxy.Config{HTTPProxy: "proxy", HTTPSProxy: "proxy", NoProxy: strings.Join(h.proxy.except, ",")}).ProxyFunc()
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if proxied, err := exceptions(r.URL); proxied == nil {
				return nil, err
			}
			return h.proxy.upstream[r.URL.Scheme], nil
		},
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 16,
		DisableCompression:  true,
	}
}

// refuse answers in the forwarder's own name.
func refuse(w http.ResponseWriter, status int, reason any) {
	http.Error(w, fmt.Sprint("sag-forwarder: ", reason), status)
}

// pass sends a request on through p, and lets out nothing that p.ModifyResponse has not seen.
func pass(w http.ResponseWriter, r *http.Request, secret credential, p *httputil.ReverseProxy) {
	p.ErrorLog = silent
	p.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		if secret.in(err.Error()) { // An error quotes a malformed answer.
			err = errEcho
		}
		refuse(w, http.StatusBadGateway, err)
	}
	p.ServeHTTP(finalOnly{w}, r)
	clear(w.Header()) // What is there now would be sent as trailers.
}

// A gateway lets a workspace read the routes of one origin.
type gateway struct {
	origin    *url.URL
	routes    []*route
	tokens    pathTokens
	transport http.RoundTripper
}

// Only these headers cross. So there is no cookie, no other method by way of a header, and no
// range or encoding in which an echo of the credential would go unseen.
var (
	requestHeaders  = []string{"Accept", "User-Agent", "If-None-Match", "If-Modified-Since"}
	responseHeaders = []string{"Content-Type", "Content-Length", "Content-Encoding", "Etag", "Last-Modified", "Cache-Control", "Location", "Retry-After"}
)

// escapes matches the decoded paths that some server would take to lie outside their prefix.
var escapes = regexp.MustCompile(`/\.\.|[\\%\x00-\x1f]`)

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := &url.URL{Scheme: g.origin.Scheme, Host: g.origin.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	to := routeTo(g.routes, target)
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		refuse(w, http.StatusMethodNotAllowed, "a repository can only be read")
	case to == nil || escapes.MatchString(r.URL.Path) || !strings.HasPrefix(target.EscapedPath()+"/", to.url.EscapedPath()):
		refuse(w, http.StatusForbidden, "this address is outside the repositories in SAG's configuration")
	default:
		pass(w, r, to.secret, &httputil.ReverseProxy{
			Transport: g.transport,
			Rewrite: func(p *httputil.ProxyRequest) {
				p.Out.URL, p.Out.Host, p.Out.Header = target, "", only(r.Header, requestHeaders)
				p.Out.Header.Set("Accept-Encoding", "identity")
				p.Out.Body, p.Out.ContentLength, p.Out.TransferEncoding, p.Out.Trailer = nil, 0, nil, nil
				if to.secret.password != "" {
					p.Out.Header.Set("Authorization", to.secret.authorization())
				}
			},
			ModifyResponse: func(response *http.Response) error { return g.answer(response, to.secret) },
		})
	}
}

// finalOnly drops interim responses, whose headers ReverseProxy passes on unseen.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func only(header http.Header, names []string) http.Header {
	kept := http.Header{}
	for name, values := range header {
		if slices.Contains(names, name) || strings.HasPrefix(name, "X-Checksum-") {
			kept[name] = values
		}
	}
	return kept
}

var (
	textType  = regexp.MustCompile(`^$|^text/|json|xml|html`)
	indexType = regexp.MustCompile(`json|html`)
	// cargoLogin is how a registry tells cargo to ask the user for a token.
	cargoLogin = regexp.MustCompile(`"auth-required"\s*:\s*true`)
)

// answer makes a repository's response fit for the sandbox. A redirect is not followed: the
// client goes there by itself, without the credential unless it leads to a route.
func (g *gateway) answer(response *http.Response, secret credential) error {
	response.Header, response.Trailer = only(response.Header, responseHeaders), nil
	response.Body = struct{ io.ReadCloser }{response.Body} // never a switch of protocols
	for _, values := range response.Header {
		for i, value := range values {
			values[i] = g.tokens.mask(value)
		}
	}
	if location, err := response.Location(); err == nil {
		if to := routeTo(g.routes, location); to != nil {
			response.Header.Set("Location", to.local+location.RequestURI())
		}
	}
	if response.StatusCode >= 300 && response.StatusCode != http.StatusNotModified {
		// An error page may repeat the request.
		response.Body.Close()
		response.Header.Del("Content-Encoding")
		response.Header.Set("Content-Type", "text/plain")
		setBody(response, "sag-forwarder: the repository answered "+strconv.Itoa(response.StatusCode)+"\n")
		return screen(response, secret, nil)
	}
	kind, path := response.Header.Get("Content-Type"), response.Request.URL.Path
	cargo := strings.HasSuffix(path, "/config.json")
	if response.Request.Method == http.MethodHead || !textType.MatchString(kind) && !cargo {
		return screen(response, secret, nil)
	}
	return screen(response, secret, func(text string) string {
		if text = g.tokens.mask(text); cargo {
			text = cargoLogin.ReplaceAllString(text, `"auth-required":false`)
		} else if !indexType.MatchString(kind) || strings.HasSuffix(path, ".module") {
			return text // Maven's and Gradle's files have checksums.
		}
		for _, r := range g.routes {
			for _, address := range r.spellings() {
				text = strings.ReplaceAll(text, address, r.address())
			}
		}
		return text
	})
}

var errEcho = errors.New("the server's answer holds the password, and is withheld")

// screen refuses a response whose headers give the credential away. Given an edit, it does the
// same for the body, and applies the edit.
func screen(response *http.Response, secret credential, edit func(string) string) error {
	if secret.in(fmt.Sprint(response.Header)) {
		return errEcho
	}
	if edit == nil {
		return nil
	}
	var text strings.Builder
	_, err := io.Copy(&text, io.LimitReader(response.Body, maxText+1))
	response.Body.Close()
	switch {
	case err != nil:
		return err
	case text.Len() > maxText:
		return fmt.Errorf("a text of more than %d MiB is not forwarded", maxText>>20)
	case secret.in(text.String()):
		return errEcho
	}
	setBody(response, edit(text.String()))
	return nil
}

func setBody(response *http.Response, text string) {
	response.Body, response.ContentLength, response.Trailer = io.NopCloser(strings.NewReader(text)), int64(len(text)), nil
	response.Header.Set("Content-Length", strconv.Itoa(len(text)))
}
