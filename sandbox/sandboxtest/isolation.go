package sandboxtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/sag/sag/sandbox"
)

func unprivileged(s suite) {
	s.expect(script(`[ "$(id -u)" != 0 ] && [ "$(id -g)" != 0 ] && awk '/^(CapEff|CapPrm|NoNewPrivs)/ {print $2+0}' /proc/self/status`), "0\n0\n1\n")
	s.expect(script(`for f; do [ ! -w "$f" ] || echo "$f"; done`,
		"/", "/usr", "/usr/bin", "/etc", "/etc/passwd", "/proc/sys/kernel/core_pattern", sandbox.Toolchains, sandbox.Micromamba, sandbox.Etc), "")
	s.expect(script(`for f; do [ ! -r "$f" ] || echo "$f"; done`, "/etc/shadow", "/etc/ssl/private", "/root"), "")
	// The fourth is the listing's own.
	s.expect(sandbox.Command{Argv: []string{"ls", "/proc/self/fd"}}, "0\n1\n2\n3\n")
}

func toolchains(s suite) {
	trusted := func(text string, args ...string) sandbox.Command {
		cmd := script(text, args...)
		cmd.Access = sandbox.AccessToolchains
		return cmd
	}
	dir := sandbox.Toolchains + "/." + unique()
	s.Cleanup(func() { s.must(sandbox.Run(context.Background(), s.ws, trusted(`rm -rf "$1"`, dir))) })
	s.expect(trusted(`mkdir -m 777 "$1" && echo tool >"$1/file" && chmod 666 "$1/file" && : >~/own && : >/tmp/own-too`, dir), "")
	s.in(s.create(s.spec())).expect(script(`cat "$1/file"`, dir), "tool\n")
	s.refuse(script(`echo changed >"$1/file"`, dir))
	s.refuse(script(`: >"$1/new"`, dir))

	s.expect(script(`for d; do : >"$d/planted"; done; [ ! -e ~/own ] && [ ! -e /tmp/own-too ]`, ownFolders...), "")
	s.expect(trusted(`for d; do [ ! -e "$d/planted" ] || echo "$d"; done`, ownFolders...), "")
	s.expect(script(`for d; do rm "$d/planted"; done`, ownFolders...), "")

	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	name := unique()
	j := s.start(ctx, trusted(`echo started; sleep 600; :`, name))
	s.await(j, "started")
	look := script(`! cat /proc/[0-9]*/cmdline 2>/dev/null | grep -qaFf <(printenv NAME)`)
	look.Env = map[string]string{"NAME": name}
	s.expect(look, "")
	stop()
	_, _ = s.wait(j)

	// A forwarder that listens with this access serves the project's commands.
	network := `readlink /proc/self/ns/net`
	_, want := s.exec(script(network))
	s.expect(trusted(network), want)
}

func host(s suite) {
	secret := unique()
	s.Setenv("SANDBOXTEST_SECRET", secret)
	file := filepath.Join(s.TempDir(), "secret")
	s.must(os.WriteFile(file, []byte(secret), 0o644))
	here, err := os.Getwd()
	s.must(err)

	fresh := s.reopened()
	if _, out := fresh.exec(script(`env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline`)); strings.Contains(out, secret) {
		s.Error("the host's environment is visible")
	}
	fresh.expect(script(`for f; do [ ! -e "$f" ] || echo "$f"; done`, filepath.ToSlash(file), filepath.ToSlash(here)), "")
}

// ownNetwork tries the ways that lead to the host's loopback on a network that is not closed: the
// workspace's localhost, and its gateway.
func ownNetwork(s suite) {
	if s.options.HostNetwork {
		return
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	defer server.Close()
	port := fmt.Sprint(server.Addr().(*net.TCPAddr).Port)
	s.expect(script(`gateway=$(awk '$2 == "00000000" {print $3; exit}' /proc/net/route)
[ -z "$gateway" ] || gateway=$(printf %d.%d.%d.%d 0x${gateway:6:2} 0x${gateway:4:2} 0x${gateway:2:2} 0x${gateway:0:2})
for address in 127.0.0.1 $gateway; do
	! timeout 2 bash -c ": </dev/tcp/$address/$1" 2>/dev/null || echo "reached through $address"
done`, port), "")
	s.expect(script(`getent hosts localhost >/dev/null && getent hosts "$(uname -n)" >/dev/null`), "")

	// A shell that is opened later reaches the workspace's servers.
	network := script(`readlink /proc/self/ns/net`)
	_, want := s.exec(network)
	s.reopened().expect(network, want)
}

// loopbackOnly checks a workspace that has neither a network nor services.
func loopbackOnly(s suite) {
	if s.options.HostNetwork {
		return
	}
	spec := s.spec()
	spec.Network, spec.NoServices = sandbox.NetworkNone, true
	s = s.in(s.create(spec))
	ownNetwork(s)
	s.expect(script(`perl -MIO::Socket::INET -e '$server = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1") or die;
IO::Socket::INET->new("localhost:" . $server->sockport) or die'`), "")
}
