package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sag/sag/sandbox/internal/rules"
)

// fileLifetime is how long credentials from files are used before they are read again. The kubelet rotates a Pod's token.
const fileLifetime = time.Minute

// A plugin is a program that prints an ExecCredential, as those of EKS, GKE and AKS do.
type plugin struct {
	Command         string
	Args            []string
	Env             []struct{ Name, Value string }
	APIVersion      string `yaml:"apiVersion"`
	InstallHint     string `yaml:"installHint"`
	WantsCluster    bool   `yaml:"provideClusterInfo"`
	InteractiveMode string `yaml:"interactiveMode"`
}

// A credential is the status of an ExecCredential. Without a time it lasts until it is refused.
type credential struct {
	Token   string
	Cert    string    `json:"clientCertificateData"`
	Key     string    `json:"clientKeyData"`
	Expires time.Time `json:"expirationTimestamp"`
}

// A login is an http.RoundTripper that adds a context's credentials, and renews them.
type login struct {
	kubeContext
	ca []byte
	// log is shown what a plugin says, such as where to sign in.
	log io.Writer

	mu   sync.Mutex
	held credential
	// transport presents held's certificate.
	transport *http.Transport
	valid     bool
}

func newLogin(current kubeContext, log io.Writer) (l *login, err error) {
	l = &login{kubeContext: current, log: log, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second,
		// net/http keeps to HTTP/1.1 for a WebSocket.
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		TLSClientConfig: &tls.Config{ServerName: current.cluster.ServerName, InsecureSkipVerify: current.cluster.Insecure},
	}}
	if current.user.Provider != nil {
		return nil, errors.New("its user has an auth-provider: use an exec plugin in its place")
	}
	if l.ca, err = dataOrFile(current.cluster.CAData, current.cluster.CAFile); err != nil {
		return nil, fmt.Errorf("certificate-authority: %w", err)
	}
	if config := l.transport.TLSClientConfig; len(l.ca) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(l.ca) {
			return nil, errors.New("certificate-authority holds no certificate")
		}
	}
	if current.cluster.Proxy != "" {
		proxy, err := url.Parse(current.cluster.Proxy)
		if err != nil {
			return nil, errors.New("proxy-url is not a URL")
		}
		l.transport.Proxy = http.ProxyURL(proxy)
	}
	return l, nil
}

// RoundTrip makes a request a second time, with new credentials, if the first are refused. As with
// kubectl, none are sent without TLS.
func (l *login) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return l.transport.RoundTrip(request)
	}
	for refused := (*credential)(nil); ; {
		held, transport, err := l.current(request.Context(), refused)
		if err != nil {
			return nil, err
		}
		signed := request.Clone(request.Context())
		if l.user.sign(signed, held.Token); request.GetBody != nil {
			signed.Body, _ = request.GetBody()
		}
		response, err := transport.RoundTrip(signed)
		if err != nil || response.StatusCode != http.StatusUnauthorized || refused != nil {
			return response, err
		}
		response.Body.Close()
		refused = &held
	}
}

func (u kubeUser) sign(request *http.Request, token string) {
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	} else if u.Username != "" {
		request.SetBasicAuth(u.Username, u.Password)
	}
	if u.As == "" {
		return
	}
	request.Header["Impersonate-User"], request.Header["Impersonate-Group"] = []string{u.As}, u.AsGroups
	if u.AsUID != "" {
		request.Header.Set("Impersonate-Uid", u.AsUID)
	}
	for key, values := range u.AsExtra {
		request.Header["Impersonate-Extra-"+strings.ReplaceAll(url.QueryEscape(key), "+", "%20")] = values
	}
}

// current returns a credential that has not expired, and a transport for it.
func (l *login) current(ctx context.Context, refused *credential) (credential, *http.Transport, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.valid && (refused == nil || *refused != l.held) && (l.held.Expires.IsZero() || time.Now().Before(l.held.Expires)) {
		return l.held, l.transport, nil
	}
	fresh, err := l.fetch(ctx)
	if err != nil {
		return fresh, nil, err
	}
	if fresh.Cert != "" && fresh.Cert != l.held.Cert {
		pair, err := tls.X509KeyPair([]byte(fresh.Cert), []byte(fresh.Key))
		if err != nil {
			return fresh, nil, fmt.Errorf("the client certificate: %w", err)
		}
		// Connections that are open have the old certificate.
		l.transport = l.transport.Clone()
		l.transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	l.held, l.valid = fresh, true
	return fresh, l.transport, nil
}

func (l *login) fetch(ctx context.Context) (credential, error) {
	u := l.user
	cert, noCert := dataOrFile(u.CertData, u.CertFile)
	key, noKey := dataOrFile(u.KeyData, u.KeyFile)
	token, noToken := dataOrFile("", u.TokenFile)
	if u.Token != "" {
		noToken = nil
	}
	own := credential{cmp.Or(strings.TrimSpace(string(token)), u.Token), string(cert), string(key), time.Now().Add(fileLifetime)}
	if err := errors.Join(noCert, noKey, noToken); err != nil || u.Exec.Command == "" || own.Token+own.Cert+u.Username != "" {
		return own, err
	}
	return l.runPlugin(ctx)
}

func (l *login) runPlugin(ctx context.Context) (credential, error) {
	p := l.user.Exec
	interactive := p.InteractiveMode != "Never" && term.IsTerminal(int(os.Stdin.Fd()))
	spec := object{"interactive": interactive}
	if c := l.cluster; p.WantsCluster {
		cluster := object{"server": c.Server, "tls-server-name": c.ServerName, "insecure-skip-tls-verify": c.Insecure, "certificate-authority-data": l.ca, "proxy-url": c.Proxy}
		for _, e := range c.Extensions {
			if e.Name == "client.authentication.k8s.io/exec" {
				cluster["config"] = e.Extension
			}
		}
		spec["cluster"] = cluster
	}
	info, err := json.Marshal(object{"apiVersion": p.APIVersion, "kind": "ExecCredential", "spec": spec})
	if err != nil {
		return credential{}, err
	}
	var out bytes.Buffer
	var tail rules.Tail
	cmd := exec.CommandContext(ctx, p.Command, p.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "KUBERNETES_EXEC_INFO="+string(info)), &out, io.MultiWriter(&tail, l.log)
	for _, variable := range p.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	if interactive {
		cmd.Stdin = os.Stdin
	}
	if err := cmd.Run(); cmd.Process == nil {
		return credential{}, fmt.Errorf("the credential plugin does not start: %w %s", err, p.InstallHint)
	} else if err != nil {
		return credential{}, fmt.Errorf("the credential plugin %s: %w %s", p.Command, err, &tail)
	}
	var printed struct{ Status credential }
	if json.Unmarshal(out.Bytes(), &printed) != nil || printed.Status.Token+printed.Status.Cert == "" {
		return credential{}, fmt.Errorf("the credential plugin %s printed no token and no certificate", p.Command)
	}
	return printed.Status, nil
}
