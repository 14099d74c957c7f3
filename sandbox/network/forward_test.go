package network

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/internal/nettest"
	"github.com/sag/sag/sandbox"
)

const password = "k3y/of the@house"

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// attached surveys a host and starts its forwarder.
func attached(t *testing.T, config Config) *host {
	t.Helper()
	h, err := survey(config)
	if err == nil {
		err = serve(t.Context(), newBare(t), h.handlers(sandbox.Info{}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// ask sends a request with its path as written, and returns all that came back.
func ask(t *testing.T, transport *http.Transport, method, address string) (int, string) {
	t.Helper()
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Close = true
	request.Header.Set("X-HTTP-Method-Override", "DELETE")
	request.Header.Set("Range", "bytes=0-3")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	all := fmt.Sprint(response.Header, response.Trailer, string(body))
	if (credential{nettest.User, password}).in(all) {
		t.Errorf("%s %s gave the password away: %s", method, address, all)
	}
	return response.StatusCode, all
}

func protectedBy(address, ca string) string {
	return fmt.Sprintf("certificates: [%q]\nrepositories:\n- {url: %q, kind: maven, username: %s, password: %q}\n", ca, address, nettest.User, password)
}

func TestGateway(t *testing.T) {
	var strayed atomic.Int32
	stray := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Add(1) })
	elsewhere := httptest.NewServer(stray)
	defer elsewhere.Close()
	pages := map[string]http.HandlerFunc{
		"/repo/a.jar":       says("PK\x03\x04jar"),
		"/repo/@scope/name": func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) },
		"/repo/simple/": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `<html><a href="https://%s/repo/a.whl">`, r.Host)
		},
		"/repo/a.pom":       func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `<?xml ?>https://%s/repo/`, r.Host) },
		"/repo/config.json": says(`{"auth-required": true}`),
		"/repo/moved":       http.RedirectHandler("/repo/a.jar", http.StatusFound).ServeHTTP,
		"/repo/away":        http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP,
		"/repo/token":       says("_password=" + password),
		"/repo/echo":        func(w http.ResponseWriter, r *http.Request) { _ = r.Header.Write(w) },
		"/repo/etag":        func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Etag", r.Header.Get("Authorization")) },
		"/repo/error":       func(w http.ResponseWriter, r *http.Request) { http.Error(w, fmt.Sprint(r.Header), 500) },
		"/repo/aside": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Set-Cookie", r.Header.Get("Authorization"))
			w.Header().Set("Content-Type", "application/zip")
			w.Header().Set("Trailer", "Echo")
			fmt.Fprint(w, "zip")
			w.Header().Set("Echo", r.Header.Get("Authorization"))
		},
	}
	address, ca := nettest.Protected(t, password, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page := pages[r.URL.Path]; page != nil && r.Method <= "HEAD" && r.Header.Get("X-HTTP-Method-Override")+r.Header.Get("Range") == "" {
			page(w, r)
		} else {
			stray(w, r)
		}
	}))
	local := attached(t, home(t, nil, ".config/sag/config.yaml", protectedBy(address+"/repo", ca))).routes[0].local

	for _, c := range []struct {
		method, path string
		status       int
		has          string
	}{
		{"GET", "/repo/a.jar", 200, "jar"},
		{"HEAD", "/repo/a.jar", 200, "Content-Length:[7]"},
		{"GET", "/repo/@scope%2fname?v=1", 200, "/repo/@scope%2fname?v=1"},
		{"GET", "/repo/simple/", 200, local + "/repo/a.whl"},
		{"GET", "/repo/a.pom", 200, address + "/repo/"},
		{"GET", "/repo/config.json", 200, `"auth-required":false`},
		{"GET", "/repo/moved", 302, local + "/repo/a.jar"},
		{"GET", "/repo/away", 302, elsewhere.URL},
		{"GET", "/repo/token", 502, "withheld"},
		{"GET", "/repo/echo", 502, "withheld"},
		{"GET", "/repo/etag", 502, "withheld"},
		{"GET", "/repo/error", 500, "answered 500"},
		{"GET", "/repo/aside", 200, "zip"},
		{"PUT", "/repo/a.jar", 405, "only be read"},
		{"DELETE", "/repo/a.jar", 405, "only be read"},
		{"TRACE", "/repo/a.jar", 405, "only be read"},
		{"GET", "/admin", 403, "outside"},
		{"GET", "/repository/a.jar", 403, "outside"},
		{"GET", "/repo%2fa.jar", 403, "outside"},
		{"GET", "/repo/../admin", 403, "outside"},
		{"GET", "/repo/%2e%2e/admin", 403, "outside"},
		{"GET", "/repo/%252e%252e/admin", 403, "outside"},
		{"GET", "/repo/..;/admin", 403, "outside"},
		{"GET", "/repo/x%5c..%5cadmin", 403, "outside"},
	} {
		if status, all := ask(t, &http.Transport{}, c.method, local+c.path); status != c.status || !strings.Contains(all, c.has) {
			t.Errorf("%s %s: %d %s; want %d and %q", c.method, c.path, status, all, c.status, c.has)
		}
	}
	asProxy, _ := url.Parse(local)
	if _, all := ask(t, &http.Transport{Proxy: http.ProxyURL(asProxy)}, "GET", elsewhere.URL+"/repo/a.jar"); !strings.Contains(all, "jar") {
		t.Errorf("a request that names another host got %s", all)
	}
	if n := strayed.Load(); n != 0 {
		t.Errorf("%d requests went where they should not", n)
	}
}

func TestProxyWithPassword(t *testing.T) {
	secure, ca := nettest.Protected(t, "", says("secure"))
	plain := httptest.NewServer(says("plain"))
	defer plain.Close()
	proxy := nettest.NewProxy(t, password, map[string]string{"repo.test:443": secure, "repo.test": plain.URL, "repo.test:8081": plain.URL})
	h := attached(t, home(t, map[string]string{"HTTPS_PROXY": proxy.URL, "http_proxy": proxy.URL, "SSL_CERT_FILE": ca, "GOPROXY": "http://repo.test:8081"}))
	inside, _ := url.Parse(h.inside.Env["HTTPS_PROXY"])
	client := &http.Transport{Proxy: http.ProxyURL(inside), TLSClientConfig: h.transport().TLSClientConfig}
	for _, c := range [][3]string{
		{"GET", "https://repo.test/", "secure"},
		{"GET", "http://repo.test/", "plain"},
		{"GET", "http://repo.test:8081/", "plain"},
		{"GET", "http://unknown.test/", "was 502"},
		{"TRACE", "http://repo.test/", "not a request"},
		{"GET", "http://repo.test:8082/", "ports 80 and 443"},
		{"GET", plain.URL, "always closed"},
		{"GET", secure, "Forbidden"},
		{"GET", "http://0x7f.1/", "closed"},
	} {
		if _, all := ask(t, client, c[0], c[1]); !strings.Contains(all, c[2]) {
			t.Errorf("%s %s: %s; want %q", c[0], c[1], all, c[2])
		}
	}
	if diff := cmp.Diff([]string{"repo.test:443", "repo.test", "repo.test:8081", "unknown.test"}, proxy.Asked()); diff != "" {
		t.Errorf("the proxy was asked for (-want +got):\n%s", diff)
	}
}

func TestRepositoryBehindProxy(t *testing.T) {
	address, ca := nettest.Protected(t, password, says("jar"))
	proxy := nettest.NewProxy(t, "another password", map[string]string{"repo.test:443": address})
	h := attached(t, home(t, map[string]string{"HTTPS_PROXY": proxy.URL}, ".config/sag/config.yaml", protectedBy("https://repo.test/m2", ca)))
	if status, all := ask(t, &http.Transport{}, "GET", h.routes[0].address()+"a.jar"); status != 200 || !strings.HasSuffix(all, "jar") {
		t.Errorf("got %d %s", status, all)
	}
}

func TestLocal(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "localhost LOCALHOST. a.localhost 127.0.0.1 127.8.8.8 127.1 0 0x7f000001 2130706433 0177.0.0.1 0.0.0.0 ::1 :: ::ffff:127.0.0.1 fe80::1%eth0",
		false: "repo.test notlocalhost 10.0.0.1 2001:db8::1 nexus3",
	} {
		for name := range strings.FieldsSeq(names) {
			if local(name) != want {
				t.Errorf("local(%q) = %v", name, !want)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	address, ca := nettest.Protected(t, password, http.NotFoundHandler())
	proxy := nettest.NewProxy(t, password, nil)
	stopped := httptest.NewServer(nil)
	stopped.Close()
	right := protectedBy(address+"/m2", ca)
	for _, c := range []struct {
		name, file string
		env        map[string]string
		advice     string
	}{
		{"all well", right, map[string]string{"HTTPS_PROXY": proxy.URL}, ""},
		{"wrong password", strings.Replace(right, "house", "barn", 1), nil, "repository: Check the username and password"},
		{"unknown CA", right[strings.Index(right, "repositories"):], nil, "repository: Add your company's CA"},
		{"unused", strings.Replace(right, "kind: maven,", "", 1), nil, "repository: Only Gradle"},
		{"mirror that needs a password", "", map[string]string{"SSL_CERT_FILE": ca, "GOPROXY": address}, "mirror: If it needs a password"},
		{"wrong proxy password", "", map[string]string{"HTTPS_PROXY": strings.Replace(proxy.URL, "house", "barn", 1)}, "proxy: Set HTTPS_PROXY"},
		{"stopped proxy", "", map[string]string{"HTTPS_PROXY": stopped.URL}, "proxy: Check the address"},
		{"stopped SOCKS proxy", "", map[string]string{"ALL_PROXY": "socks5://" + stopped.Listener.Addr().String()}, "proxy: Check the address"},
	} {
		findings, err := Check(t.Context(), home(t, c.env, ".config/sag/config.yaml", c.file))
		advice := ""
		for _, f := range findings {
			if f.Advice != "" {
				advice += f.Name + ": " + f.Advice
			}
		}
		if err != nil || !strings.HasPrefix(advice, c.advice) || c.advice == "" && advice != "" || strings.Contains(fmt.Sprint(findings), "k3y") {
			t.Errorf("%s: %v, %v; want the advice %q", c.name, findings, err, c.advice)
		}
	}
}

// socksProxy speaks RFC 1928 with the login of RFC 1929, and joins every request to one server.
func socksProxy(t *testing.T, server string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		for _, step := range [][2]string{
			{"\x05\x02\x00\x02", "\x05\x02"},
			{"\x01\x01u\x06secret", "\x01\x00"},
			{"\x05\x01\x00\x03\x09repo.test\x01\xbb", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
		} {
			got := make([]byte, len(step[0]))
			if _, _ = io.ReadFull(near, got); string(got) != step[0] {
				return
			}
			fmt.Fprint(near, step[1])
		}
		if far, err := net.Dial("tcp", server); err == nil {
			defer far.Close()
			go func() { _, _ = io.Copy(far, near) }()
			_, _ = io.Copy(near, far)
		}
	}()
	return "socks5://u:secret@" + listener.Addr().String()
}

func TestSOCKSProxy(t *testing.T) {
	secure, ca := nettest.Protected(t, "", says("secure"))
	h := attached(t, home(t, map[string]string{
		"ALL_PROXY": socksProxy(t, strings.TrimPrefix(secure, "https://")), "SSL_CERT_FILE": ca, "GOPROXY": "repo.test",
	}))
	inside, _ := url.Parse(h.inside.Env["HTTPS_PROXY"])
	client := &http.Transport{Proxy: http.ProxyURL(inside), TLSClientConfig: h.transport().TLSClientConfig}
	if _, all := ask(t, client, "GET", "https://repo.test/"); !strings.Contains(all, "secure") {
		t.Error(all)
	}
}

func TestProxyOverTLS(t *testing.T) {
	address, ca := nettest.Protected(t, "", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != nettest.Basic("secret") {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	}))
	findings, err := Check(t.Context(), home(t, map[string]string{"HTTPS_PROXY": strings.Replace(address, "://", "://builder:secret@", 1), "SSL_CERT_FILE": ca}))
	if err != nil || findings[1] != (Finding{Name: "proxy", Detail: address + " answers"}) {
		t.Errorf("%v, %v", findings, err)
	}
}
