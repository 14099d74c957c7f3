package firewall_test

import (
	"context"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sag/sag/internal/netlab"
	"github.com/sag/sag/internal/nettest"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
	"github.com/sag/sag/sandbox/docker"
	"github.com/sag/sag/sandbox/firewall"
	"github.com/sag/sag/sandbox/network"
)

var hosts = map[string]string{
	"www.public.test": "203.0.113.9", "six.public.test": "2001:db8:9::9",

	"mirror.corp.test": "10.9.0.1", "git.corp.test": "10.9.0.2", "a.direct.test": "10.9.0.3", "code.go.test": "10.9.0.4",
	"listed.corp.test": "10.9.0.5", "range.corp.test": "172.20.0.1", "apt.corp.test": "10.9.0.6", "six.direct.test": "fd00:9::1",

	"wiki.corp.test": "10.9.1.1", "router.test": "192.168.1.1", "vpn.test": "100.64.0.1", "db.test": "172.16.0.1", "six.corp.test": "fd00:9::2",

	"metadata.direct.test": netlab.Metadata, "alibaba.direct.test": "100.100.100.200", "azure.test": "168.63.129.16", "aws.direct.test": "fd00:ec2::254",
	"loopback.direct.test": "127.0.0.1",
}

const (
	public    = "www.public.test"
	allowed   = "mirror.corp.test git.corp.test a.direct.test code.go.test listed.corp.test 172.20.0.1"
	private   = "wiki.corp.test 192.168.1.1 100.64.0.1 172.16.0.1"
	forbidden = netlab.Metadata + " metadata.direct.test alibaba.direct.test 168.63.129.16"
)

// A company is a user's machine in the lab.
type company struct {
	*testing.T
	driver   sandbox.Driver
	refusals *refusals
}

type refusals struct {
	sync.Mutex
	text string
}

func newCompany(t *testing.T, driver, proxy string) company {
	c, home := company{T: t, refusals: &refusals{}}, t.TempDir()
	file := filepath.Join(home, "config.yaml")
	c.must(os.WriteFile(file, []byte("allow_hosts: [listed.corp.test, 172.20.0.0/16]\n"), 0o600))
	settings, err := network.FromHost(network.Config{
		Home: home, File: file,
		Env: map[string]string{
			"PIP_INDEX_URL": "http://mirror.corp.test/simple", "NO_PROXY": "direct.test," + netlab.Metadata, "GOPRIVATE": "*.go.test/team", "HTTP_PROXY": proxy,
		},
		Refused: func(_ sandbox.Info, message string) {
			c.refusals.Lock()
			defer c.refusals.Unlock()
			c.refusals.text += message + "\n"
		},
	})
	c.must(err)
	if driver == "docker" {
		config := testenv.DockerConfig(t)
		config.Settings = settings
		c.driver, err = docker.New(t.Context(), config)
	} else {
		c.driver, err = bubblewrap.New(t.Context(), bubblewrap.Config{CacheDir: testenv.CacheDir(t), Settings: settings})
	}
	c.must(err)
	return c
}

func (c company) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c company) create(mode sandbox.NetworkMode) sandbox.Workspace {
	spec := testenv.Spec(c.driver)
	spec.Network, spec.RemoteHost = mode, "git.corp.test"
	ws, err := c.driver.Create(c.Context(), spec)
	c.must(err)
	c.Cleanup(func() { ws.Close(); c.must(c.driver.Remove(context.Background(), spec.Name)) })
	return ws
}

func (c company) open(name string) sandbox.Workspace {
	ws, err := c.driver.Open(c.Context(), name)
	c.must(err)
	c.Cleanup(func() { ws.Close() })
	return ws
}

func (c company) run(ws sandbox.Workspace, script string, args ...string) string {
	c.Helper()
	out, err := sandbox.Output(c.Context(), ws, sandbox.Command{Argv: append([]string{"bash", "-c", script, "test"}, args...)})
	c.must(err)
	return strings.TrimSpace(string(out))
}

// reach prints the hosts that answer, and those that leave curl waiting.
const reach = `for host; do
	answer=$(curl -sg --max-time 20 "http://$host/"); [ $? != 28 ] || echo "timeout:$host"
	[ "$answer" != reached ] || echo "$host"
done | xargs`

func (c company) reaches(ws sandbox.Workspace, open, closed string) {
	c.Helper()
	if got := c.run(ws, reach, strings.Fields(closed+" "+open)...); got != open {
		c.Errorf("it reaches %q, want %q", got, open)
	}
}

func (c company) wasTold(parts ...string) {
	c.Helper()
	c.refusals.Lock()
	defer c.refusals.Unlock()
	for _, part := range parts {
		if !strings.Contains(c.refusals.text, part) {
			c.Errorf("no refusal says %q:\n%s", part, c.refusals.text)
		}
	}
}

func TestPrivateNetworksAreClosed(t *testing.T) {
	for driver, further := range map[string]map[string]func(company){
		"bubblewrap": {"the host's apt sources": aptSources},
		"docker":     {"restart": restart, "services": services, "IPv6": ipv6},
	} {
		t.Run(driver, func(t *testing.T) {
			if !netlab.Enter(t, driver, hosts, "redis:7") {
				return
			}
			maps.Copy(further, map[string]func(company){
				"default": isolated, "local": local, "none": none, "reopened": reopened, "proxy": proxy, "open files": openFiles,
			})
			for name, check := range further {
				t.Run(name, func(t *testing.T) { check(newCompany(t, driver, "")) })
			}
		})
	}
}

func isolated(c company) {
	ws := c.create(sandbox.NetworkIsolated)
	if rewrite(c, ws) == nil {
		c.Error("a project's command can replace the rules")
	}
	c.reaches(ws, public+" "+allowed, private+" "+forbidden)
	c.wasTold("wiki.corp.test (10.9.1.1)", `config.yaml: allow_hosts: ["wiki.corp.test"]`, `allow_hosts: ["192.168.1.1"]`, netlab.Metadata+". Loopback, link-local")
	if got := c.run(ws, `for link in eth0 tap0; do curl -s --max-time 20 --interface $link http://10.9.1.1/; done; true`); got != "" {
		c.Errorf("a socket that is bound to the interface got %q", got)
	}

	// The first datagram that arrives must be the last one sent.
	server, err := net.ListenPacket("udp", ":9999")
	c.must(err)
	defer server.Close()
	c.run(ws, `for host; do echo "$host" >"/dev/udp/$host/9999"; done`, "10.9.1.1", netlab.Metadata, "172.20.0.1")
	got := make([]byte, 64)
	c.must(server.SetDeadline(time.Now().Add(time.Minute)))
	if n, _, err := server.ReadFrom(got); string(got[:n]) != "172.20.0.1\n" {
		c.Errorf("the first datagram is %q: %v", got[:n], err)
	}
	if c.driver.Name() == "docker" {
		c.reaches(ws, "", gateway(c, ws))
	}
}

// rewrite runs the helper as a command of the project, to open the private networks.
func rewrite(c company, ws sandbox.Workspace) error {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	defer input.Close()
	go func() {
		_, _ = ws.Exec(c.Context(), sandbox.Command{Argv: []string{"perl", "-e", firewall.Helper}, Stdin: stdin, Stdout: stdout})
		stdin.Close()
		stdout.Close()
	}()
	return firewall.Start(firewall.Config{Workspace: sandbox.Info{Spec: sandbox.Spec{Network: sandbox.NetworkLocal}}}, input, output)
}

func gateway(c company, ws sandbox.Workspace) string {
	return netlab.Run(c.T, `docker inspect -f '{{range .NetworkSettings.Networks}}{{.Gateway}}{{end}}' "$1.sag"`, ws.Info().Name)
}

func local(c company) {
	c.reaches(c.create(sandbox.NetworkLocal), public+" "+allowed+" "+private, forbidden+" loopback.direct.test")
}

func none(c company) {
	ws := c.create(sandbox.NetworkNone)
	c.reaches(ws, "", public+" 203.0.113.9 mirror.corp.test 10.9.0.1 172.20.0.1 "+netlab.Metadata)
	c.wasTold(public + ". SAG_NETWORK=none")
	if got := c.run(ws, `getent hosts "$1"; true`, public); got != "" {
		c.Errorf("the resolver answers %q", got)
	}
}

func reopened(c company) {
	first := c.create(sandbox.NetworkIsolated)
	second := c.open(first.Info().Name)
	c.reaches(second, "mirror.corp.test", private)
	first.Close()
	c.reaches(second, "a.direct.test", private)
	second.Close()
	c.reaches(c.open(first.Info().Name), public+" "+allowed, private+" "+forbidden)
}

func proxy(c company) {
	everything := map[string]string{}
	for name, address := range hosts {
		everything[name], everything[address] = "http://127.0.0.1:80", "http://127.0.0.1:80"
	}
	everything["unresolved.test"] = "http://127.0.0.1:80"
	c = newCompany(c.T, c.driver.Name(), nettest.NewProxy(c.T, "password", everything).URL)
	through := func(mode sandbox.NetworkMode, open, closed string) {
		c.Helper()
		if got := c.run(c.create(mode), "unset no_proxy NO_PROXY\n"+reach, strings.Fields(closed+" "+open)...); got != open {
			c.Errorf("in the mode %q the proxy reaches %q, want %q", mode, got, open)
		}
	}
	through(sandbox.NetworkIsolated, "unresolved.test "+public+" "+allowed, private+" six.corp.test loopback.direct.test "+forbidden)
	c.wasTold(`allow_hosts: ["wiki.corp.test"]`)
	through(sandbox.NetworkLocal, private, "loopback.direct.test "+forbidden)
	through(sandbox.NetworkNone, "", "unresolved.test "+public)
}

func aptSources(c company) {
	netlab.Run(c.T, `mkdir "$1/apt" && printf 'deb http://apt.corp.test/debian stable main\n# deb http://wiki.corp.test/ x y\n' >"$1/apt/sources.list"
mount --bind "$1/apt" /etc/apt`, c.TempDir())
	defer netlab.Run(c.T, "umount /etc/apt")
	c.reaches(c.create(sandbox.NetworkIsolated), "apt.corp.test", "wiki.corp.test")
}

func restart(c company) {
	ws := c.create(sandbox.NetworkIsolated)
	netlab.Run(c.T, `docker restart "$1.sag"`, ws.Info().Name)
	if out, _ := sandbox.Output(c.Context(), ws, sandbox.Command{Argv: []string{"curl", "-s", "http://10.9.1.1/"}}); len(out) > 0 {
		c.Errorf("the workspace that was open got %q", out)
	}
	c.reaches(c.open(ws.Info().Name), public+" "+allowed, private+" "+forbidden)
}

func services(c company) {
	const ping = `for _ in {1..600}; do exec 3<>/dev/tcp/localhost/6379 && break; sleep 0.1; done 2>/dev/null
exec 4<>/dev/tcp/cache/6379 && for fd in 3 4; do printf 'PING\r\n' >&$fd; head -c 5 <&$fd; done`
	const fromService = `service=$(docker ps -q --filter label=sag.service=cache)
for host; do ! docker exec "$service" bash -c ": </dev/tcp/$host/80" 2>/dev/null || echo "$host"; done | xargs`
	for mode, want := range map[sandbox.NetworkMode]string{sandbox.NetworkIsolated: public + " a.direct.test", sandbox.NetworkNone: ""} {
		ws := c.create(mode)
		for range 2 {
			c.must(ws.(sandbox.ServiceHost).StartService(c.Context(), ledger.Service{Name: "cache", Image: "redis:7"}))
			if got := c.run(ws, ping); got != "+PONG+PONG" {
				c.Errorf("the service answers %q", got)
			}
			if got := netlab.Run(c.T, fromService, public, "a.direct.test", "10.9.1.1", netlab.Metadata); got != want {
				c.Errorf("in the mode %q the service reaches %q, want %q", mode, got, want)
			}
			c.must(ws.(sandbox.ServiceHost).StopService(c.Context(), "cache"))
		}
	}
}

// ipv6 gives a workspace the addresses that an engine with IPv6 would. slirp4netns gives it none.
func ipv6(c company) {
	ws := c.create(sandbox.NetworkIsolated)
	netlab.Run(c.T, `bridge=$(ip -o address show to "$2" | awk '{print $2}')
for address in 2001:db8:1::1/64 fe80::1/64; do ip address add $address dev "$bridge" nodad; done
nsenter --net --target "$(docker inspect -f '{{.State.Pid}}' "$1.sag")" bash -ec '
echo 0 >/proc/sys/net/ipv6/conf/all/disable_ipv6
for address in 2001:db8:1::2/64 fe80::2/64; do ip address add $address dev eth0 nodad; done
ip -6 route add default via 2001:db8:1::1'`, ws.Info().Name, gateway(c, ws))
	c.reaches(ws, "six.public.test six.direct.test", "six.corp.test aws.direct.test [fe80::1%25eth0] [::ffff:10.9.1.1]")
	c.wasTold("six.corp.test (fd00:9::2)", "fe80::1")
}

// openFiles is here because the lab's machine and engine have the usual low limit.
func openFiles(c company) {
	if got := c.run(c.create(sandbox.NetworkIsolated), `ulimit -Sn`); got == "1024" {
		c.Error("commands keep the limit of 1,024 open files")
	}
}
