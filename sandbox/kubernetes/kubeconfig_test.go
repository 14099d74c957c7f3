package kubernetes

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// echoServer answers with who asked, over HTTP/2, and refuses the token "revoked". It returns a folder with its certificate and key.
func echoServer(t *testing.T) (server *httptest.Server, dir string) {
	server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer revoked" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, "/exec") {
			if conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}}); err == nil {
				_ = conn.CloseNow()
			}
		} else {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s|%s|%d certificates|as %s%s|%s", r.Proto, r.URL.Path, r.Header.Get("Authorization"), len(r.TLS.PeerCertificates),
				r.Header.Get("Impersonate-User"), r.Header["Impersonate-Group"], body)
		}
	}))
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequestClientCert, NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	dir = t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	write(t, dir, "ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	write(t, dir, "token", "from-a-file\n")
	return server, dir
}

func write(t *testing.T, dir, name, content string) string {
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
	return filepath.Join(dir, name)
}

func ask(t *testing.T, a api, err error) string {
	var answer strings.Builder
	if err == nil {
		err = a.do(t.Context(), http.MethodPost, "pods", object{"a": 1}, &answer)
	}
	if err != nil {
		return err.Error()
	}
	stream, err := a.dial(t.Context(), "pod", "project", false, nil)
	must(t, err)
	stream.Close()
	return answer.String()
}

func TestEachWayToSignIn(t *testing.T) {
	server, dir := echoServer(t)
	ca, _ := os.ReadFile(filepath.Join(dir, "ca.crt"))
	key, _ := os.ReadFile(filepath.Join(dir, "key.pem"))
	write(t, dir, "plugin", `#!/bin/sh
cd "$(dirname "$0")"
case $KUBERNETES_EXEC_INFO in *'"server":"https'*) ;; *) echo "no cluster" >&2; exit 1;; esac
[ -e "$1" ] && token=$TOKEN || token=revoked
: >"$1"
printf '{"status":{"token":"%s"%s}}' "$token" "$2"`)
	const plugin = `exec: {command: ./plugin, provideClusterInfo: true, env: [{name: TOKEN, value: renewed}], args: `
	for user, want := range map[string]string{
		`token: plain`:                               `HTTP/2.0 /prefix/api/v1/namespaces/builds/pods|Bearer plain|0 certificates|as []|{"a":1}`,
		`tokenFile: token`:                           "Bearer from-a-file|",
		`username: a, password: b`:                   "Basic YTpi",
		`token: t, as: sag, as-groups: [ci]`:         "as sag[ci]",
		`token: revoked`:                             "401",
		`auth-provider: {name: oidc}`:                "use an exec plugin",
		`tokenFile: absent`:                          "absent",
		`exec: {command: ./plugin}`:                  "no cluster",
		`exec: {command: ./x, installHint: Get it.}`: "Get it.",
		plugin + `[first]}`:                          `Bearer renewed|0 certificates|as []|{"a":1}`,
		plugin + fmt.Sprintf(`[second, ',"clientCertificateData":%q,"clientKeyData":%q']}`, ca, key): "Bearer renewed|1 certificates",
		`client-certificate: ca.crt, client-key-data: ` + base64.StdEncoding.EncodeToString(key):     "||1 certificates",
	} {
		if runtime.GOOS == "windows" && strings.Contains(user, "./plugin") {
			continue
		}
		first := write(t, dir, "first.yaml", "\ufeffcurrent-context: ours\r\nusers:\r\n- {name: u, user: {"+user+"}}\r\n")
		second := write(t, dir, "second.yaml", `{"current-context": "other", "users": [{"name": "u", "user": {"token": "shadowed"}}],
 "contexts": [{"name": "ours", "context": {"cluster": "c", "user": "u", "namespace": "builds"}}],
 "clusters": [{"name": "c", "cluster": {"server": "`+server.URL+`/prefix/", "certificate-authority": "ca.crt"}}]}`)
		a, err := connect(Config{Kubeconfig: strings.Join([]string{filepath.Join(dir, "missing"), first, second}, string(filepath.ListSeparator))})
		if got := ask(t, a, err); !strings.Contains(got, want) {
			t.Errorf("%.60s: got %s, want %s", user, got, want)
		}
	}
}

func TestAServerThatIsNotTrustedGetsNothing(t *testing.T) {
	server, _ := echoServer(t)
	l, err := newLogin(kubeContext{user: kubeUser{Token: "t"}}, io.Discard)
	must(t, err)
	a, err := connect(Config{Server: server.URL, Transport: l})
	if got := ask(t, a, err); !strings.Contains(got, "certificate") || strings.Contains(got, "Bearer") {
		t.Error(got)
	}
}

func TestInAPodItsServiceAccountIsUsed(t *testing.T) {
	server, dir := echoServer(t)
	write(t, dir, "namespace", "own\n")
	t.Setenv("POD_NAMESPACE", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	t.Setenv("KUBERNETES_SERVICE_PORT", server.URL[strings.LastIndex(server.URL, ":")+1:])
	current, err := podContext(dir)
	must(t, err)
	l, err := newLogin(current, io.Discard)
	must(t, err)
	a, err := connect(Config{Server: current.cluster.Server, Transport: l, Namespace: current.namespace})
	if got := ask(t, a, err); !strings.Contains(got, "/own/pods|Bearer from-a-file") {
		t.Error(got)
	}
}
