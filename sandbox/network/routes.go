package network

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A credential without a username is a bearer token.
type credential struct{ username, password string }

func (c credential) authorization() string {
	if c.username == "" {
		return "Bearer " + c.password
	}
	return "Basic " + c.encoded()
}

func (c credential) encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(c.username + ":" + c.password))
}

// in reports whether a server's text gives the credential away. A password of under eight
// letters occurs in innocent text, and is looked for only beside its username.
func (c credential) in(text string) bool {
	if c.password == "" {
		return false
	}
	forms := []string{strings.TrimRight(c.encoded(), "=")}
	if len(c.password) >= 8 {
		forms = append(forms, c.password, url.QueryEscape(c.password), base64.RawStdEncoding.EncodeToString([]byte(c.password)))
	} else {
		forms = append(forms, c.username+":"+c.password)
	}
	return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) })
}

// A route is an address prefix that the sandbox reads through the forwarder. Each origin has a
// port of its own, so paths stay as they are and a repository's relative links hold.
type route struct {
	url    *url.URL // its path ends in a slash
	local  string   // the origin inside the workspace
	secret credential
	// kind is the ecosystem that is offered the route as a further repository, under the Maven id.
	kind, id string
	// named says that a tool's own settings point at the route.
	named bool
}

func (h *host) addRoute(r *route) *route {
	u := *r.url
	u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/")+"/", ""
	r.url, r.local = &u, fmt.Sprint("http://127.0.0.1:", h.port(origin(&u)))
	h.routes = append(h.routes, r)
	return r
}

func (r *route) address() string { return r.local + r.url.EscapedPath() }

// spellings are the ways in which a page or a build may write the route's own address.
func (r *route) spellings() []string {
	return []string{r.url.String(), origin(r.url) + r.url.EscapedPath()}
}

// port is the same for the same settings in every process, so a workspace's files stay right
// when it is opened again. It lies below the range that Linux hands out by itself.
func (h *host) port(name string) int {
	if h.ports[name] == 0 {
		port := 20000 + int(crc32.ChecksumIEEE([]byte(h.Home+h.File+name))%12000)
		for slices.Contains(slices.Collect(maps.Values(h.ports)), port) {
			port++
		}
		h.ports[name] = port
	}
	return h.ports[name]
}

// routeTo returns the route with the longest prefix of u, or nil.
func routeTo(routes []*route, u *url.URL) (best *route) {
	for _, r := range routes {
		if origin(r.url) == origin(u) && strings.HasPrefix(u.Path+"/", r.url.Path) && (best == nil || len(r.url.Path) > len(best.url.Path)) {
			best = r
		}
	}
	return best
}

// mirror returns what the sandbox is told in place of an address in a tool's settings: the same
// without credentials, or the forwarder's. It is empty for what only the host can open.
func (h *host) mirror(tool, address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	// A bare slash in a password makes the rest of it look like the path.
	if err != nil || web(u) && u.User == nil && u.Port() != "" && strings.Contains(u.Path, "@") {
		h.fail("your %s settings name an address that is not a URL; special characters in a password must be percent-encoded", tool)
		return ""
	}
	if !web(u) {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	u = h.hideTokens(u)
	r := routeTo(h.routes, u)
	if prefix := throughLastToken(u); r == nil && prefix != nil {
		r = h.addRoute(&route{url: prefix})
	}
	if r == nil && local(u.Hostname()) {
		prefix := *u
		if tool == "Python" { // The files lie beside the index.
			prefix.Path = strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/simple")
		}
		r = h.addRoute(&route{url: &prefix})
	}
	if !slices.ContainsFunc(h.mirrors, func(m mirror) bool { return *m.url == *u }) {
		h.mirrors = append(h.mirrors, mirror{tool, u})
	}
	if r == nil {
		return u.String()
	}
	r.named = true
	return r.local + u.EscapedPath()
}

// further returns the routes of a kind that the user's settings for its tools do not name.
func (h *host) further(kind string) []*route {
	return slices.DeleteFunc(slices.Clone(h.routes), func(r *route) bool { return r.kind != kind || r.named })
}

func web(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" }

func origin(u *url.URL) string { return u.Scheme + "://" + hostPort(u) }

func hostPort(u *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), usual[u.Scheme]))
}

// numericName matches what resolvers read as an address though it is not written as one: 127.1, 0x7f000001.
var numericName = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

// local reports whether a name, as it is written, may stand for this machine or its link.
func local(name string) bool {
	name = strings.TrimRight(strings.ToLower(name), ".")
	if ip, err := netip.ParseAddr(name); err == nil {
		ip = ip.Unmap().WithZone("")
		return ip.IsLoopback() || ip.IsUnspecified() || ip.IsLinkLocalUnicast()
	}
	return name == "" || strings.HasSuffix("."+name, ".localhost") || numericName.MatchString(name)
}
