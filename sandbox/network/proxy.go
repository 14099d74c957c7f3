package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// proxy is the user's proxy for each scheme, if any, and how the sandbox reaches it.
type proxy struct {
	upstream map[string]*url.URL
	inside   map[string]*url.URL
	except   []string
}

var schemes = []string{"http", "https"}

// key is the proxy's name in host.ports.
func (p proxy) key() string {
	key := "proxy"
	for _, scheme := range schemes {
		if u := p.upstream[scheme]; u != nil {
			key += " " + origin(u)
		}
	}
	return key
}

func (h *host) carryProxy(maven mavenSettings) {
	p := proxy{upstream: map[string]*url.URL{}, inside: map[string]*url.URL{}}
	fallback, except := maven.proxy()
	if cmp.Or(h.variable("http_proxy"), h.variable("https_proxy"), h.variable("all_proxy")) != "" {
		fallback, except = h.variable("all_proxy"), ""
	}
	p.except = strings.FieldsFunc(except+","+h.variable("no_proxy"), func(r rune) bool { return strings.ContainsRune(",| ", r) })
	for _, scheme := range schemes {
		address := cmp.Or(h.variable(scheme+"_proxy"), fallback)
		if address == "" || h.variable("no_proxy") == "*" {
			continue
		}
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		u, err := url.Parse(address)
		if err != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" || !web(u) && u.Scheme != "socks5" && u.Scheme != "socks5h" {
			h.fail("%s_PROXY is not an http, https or socks5 address; special characters in its password must be percent-encoded", strings.ToUpper(scheme))
			continue
		}
		p.upstream[scheme] = u
	}
	h.proxy.except = p.except
	if len(p.upstream) == 0 {
		return
	}

	// Every tool speaks to a plain HTTP proxy, so the forwarder stands in for any other.
	properties := ""
	for _, scheme := range schemes {
		u := p.upstream[scheme]
		if u == nil {
			continue
		}
		inside := &url.URL{Scheme: "http", Host: hostPort(u)}
		if u.User != nil || u.Scheme != "http" || local(u.Hostname()) {
			inside.Host = fmt.Sprint("127.0.0.1:", h.port(p.key()))
		}
		p.inside[scheme] = inside
		for _, name := range []string{scheme + "_proxy", strings.ToUpper(scheme) + "_PROXY"} {
			h.inside.Env[name] = inside.String()
		}
		properties += fmt.Sprintf("%s.proxyHost=%s\n%[1]s.proxyPort=%[3]s\n", scheme, inside.Hostname(), inside.Port())
	}
	direct := []string{"localhost", "127.0.0.1", "::1"}
	for _, name := range p.except {
		direct = append(direct, strings.TrimPrefix(name, "*"))
	}
	h.inside.Env["no_proxy"] = strings.Join(direct, ",")
	h.inside.Env["NO_PROXY"] = h.inside.Env["no_proxy"]
	properties += "http.nonProxyHosts=" + p.javaExceptions() + "\n"
	h.write("java/net.properties", properties)
	gradle := ""
	for line := range strings.Lines(properties) {
		gradle += "systemProp." + line
	}
	h.write("home/.gradle/gradle.properties", gradle)
	h.proxy = p
}

// javaExceptions writes NO_PROXY as http.nonProxyHosts, which has wildcards but no networks.
func (p proxy) javaExceptions() string {
	patterns := []string{"localhost", "127.*"}
	for _, name := range p.except {
		if network, err := netip.ParsePrefix(name); err == nil {
			if octets := (network.Bits() + 7) / 8; network.Addr().Is4() && octets < 4 {
				patterns = append(patterns, strings.Join(append(strings.Split(network.Addr().String(), ".")[:octets], "*"), "."))
			}
		} else if name, _, _ = strings.Cut(strings.TrimLeft(name, "*."), ":"); name != "" {
			patterns = append(patterns, name, "*."+name)
		}
	}
	return strings.Join(patterns, "|")
}
