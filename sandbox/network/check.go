package network

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Finding is the result of checking one of the host's network settings. It holds no credential.
type Finding struct {
	// Name is "certificates", "proxy", "mirror" or "repository".
	Name   string
	Detail string
	// Advice says what to do. It is empty if all is well.
	Advice string
}

// Check tries the proxy, each mirror and each repository with one request. It contacts nothing
// that the user has not configured. The error is the one that FromHost would return.
func Check(ctx context.Context, config Config) ([]Finding, error) {
	h, err := survey(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	connections := h.transport()
	defer connections.CloseIdleConnections()
	transport := h.tokens.revealing(connections)

	checks := []func() Finding{h.checkCertificates}
	for _, scheme := range schemes {
		if u := h.proxy.upstream[scheme]; u != nil && (scheme == "http" || u.String() != fmt.Sprint(h.proxy.upstream["http"])) {
			checks = append(checks, func() Finding { return h.checkProxy(ctx, u) })
		}
	}
	if len(h.proxy.upstream) == 0 {
		checks = append(checks, func() Finding { return Finding{Name: "proxy", Detail: "none is set"} })
	}
	for _, m := range h.mirrors {
		checks = append(checks, func() Finding { return h.checkAddress(ctx, transport, "mirror", m.tool+" "+m.url.String(), m.url) })
	}
	for _, r := range h.routes {
		if !r.named {
			checks = append(checks, func() Finding {
				f := h.checkAddress(ctx, transport, "repository", r.url.String(), r.url)
				if f.Advice == "" && r.kind == "" {
					f.Advice = "Only Gradle will use it: give it a kind in " + h.configurationFile() + ", or name it in the tool's own settings."
				}
				return f
			})
		}
	}
	findings := make([]Finding, len(checks))
	var group sync.WaitGroup
	for i, check := range checks {
		group.Go(func() { findings[i] = check() })
	}
	group.Wait()
	return findings, nil
}

func (h *host) checkCertificates() Finding {
	f := Finding{Name: "certificates", Detail: fmt.Sprint(len(h.roots), " trusted")}
	if len(h.roots) == 0 {
		f.Advice = "Install your system's ca-certificates package, or set SSL_CERT_FILE."
	}
	return f
}

// checkProxy asks for a name that cannot exist. A proxy checks the password before the name.
func (h *host) checkProxy(ctx context.Context, u *url.URL) Finding {
	conn, err := h.proxyGateway().dial(ctx, u, "sag-doctor.invalid:443")
	f := Finding{Name: "proxy", Detail: origin(u) + " answers"}
	refusal, answered := errors.AsType[proxyRefusal](err)
	switch {
	case err == nil:
		conn.Close()
	case refusal == http.StatusProxyAuthRequired || strings.Contains(err.Error(), "authentication"):
		f.Detail = origin(u) + " wants a password, or another one"
		f.Advice = "Set HTTPS_PROXY and HTTP_PROXY to http://user:password@host:port, with the password percent-encoded."
	case !answered && (web(u) || unreachable(err)):
		f.Detail, f.Advice = origin(u)+": "+err.Error(), h.adviseOn(err)
	}
	return f
}

// unreachable tells a SOCKS proxy that cannot be dialled from one that refused the name.
func unreachable(err error) bool {
	failed, ok := errors.AsType[*net.OpError](errors.Unwrap(err))
	return ok && failed.Op == "dial"
}

func (h *host) checkAddress(ctx context.Context, transport http.RoundTripper, name, what string, u *url.URL) Finding {
	request := (&http.Request{Method: http.MethodHead, URL: u, Header: http.Header{}}).WithContext(ctx)
	r := routeTo(h.routes, u)
	password := r != nil && r.secret.password != ""
	if password {
		request.Header.Set("Authorization", r.secret.authorization())
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Finding{name, what + ": " + err.Error(), h.adviseOn(err)}
	}
	response.Body.Close()
	// The top of a repository need not be a page, so 404 and the like say nothing against it.
	f := Finding{Name: name, Detail: fmt.Sprintf("%s answers %d", what, response.StatusCode)}
	if password {
		f.Detail += " with its password"
	}
	switch status := response.StatusCode; {
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && password:
		f.Advice = "Check the username and password that " + h.configurationFile() + " gives for it."
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.Advice = "If it needs a password, name it under repositories in " + h.configurationFile() + "."
	case status == http.StatusProxyAuthRequired || status >= http.StatusInternalServerError && status != http.StatusNotImplemented:
		f.Advice = "Check the proxy, and that the server is up."
	}
	return f
}

func (h *host) adviseOn(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "Add your company's CA under certificates in " + h.configurationFile() + "."
	}
	return "Check the address, the proxy and NO_PROXY, and that you are on the right network."
}
