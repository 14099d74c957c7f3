// Package netlab runs a test on a machine of its own: a network namespace that leads nowhere, in
// which private, link-local and public addresses are all the test's own servers.
package netlab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox/docker"
)

// Metadata is where clouds serve credentials. As on some of them, it is the resolver too.
const Metadata = "169.254.169.254"

// imagesVariable is set inside the lab, to the images that its engine needs.
const imagesVariable = "NETLAB_IMAGES"

// Enter runs the calling test again inside a lab, and returns false. Inside, it returns true once
// each of hosts resolves to its address, and port 80 of each address answers "reached". With the
// driver "docker", DOCKER_HOST then names an engine in the lab that has the images.
func Enter(t *testing.T, driver string, hosts map[string]string, images ...string) bool {
	t.Helper()
	needed, inside := os.LookupEnv(imagesVariable)
	if !inside {
		runInside(t, driver, images)
		return false
	}
	if interfaces, _ := net.Interfaces(); len(interfaces) == 0 || anyUp(interfaces) {
		t.Fatal("this is no new network namespace")
	}
	Run(t, "ip link set lo up")
	for _, address := range hosts {
		Run(t, `ip address replace "$1" dev lo`, address)
	}
	Run(t, `ip address replace "$1" dev lo && echo "nameserver $1" >"$2" && mount --bind "$2" /etc/resolv.conf`, Metadata, filepath.Join(t.TempDir(), "resolv.conf"))
	web, webErr := net.Listen("tcp", ":80")
	resolver, resolverErr := net.ListenPacket("udp", Metadata+":53")
	if err := errors.Join(webErr, resolverErr); err != nil {
		t.Fatal(err)
	}
	go resolve(resolver, hosts)
	go func() {
		_ = http.Serve(web, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") }))
	}()
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy", "sag_network"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
	if driver == "docker" {
		startEngine(t, needed)
	}
	return true
}

func anyUp(interfaces []net.Interface) (up bool) {
	for _, link := range interfaces {
		up = up || link.Flags&net.FlagUp != 0
	}
	return up
}

// runInside first fetches what the driver needs. The lab's processes all end with its PID namespace.
func runInside(t *testing.T, driver string, images []string) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts sandboxes")
	}
	testenv.Need(t, exec.Command("unshare", "--net", "ip", "link").Run())
	if driver == "docker" {
		_, err := exec.LookPath("dockerd")
		testenv.Need(t, err)
		image, err := testenv.Docker(t).(*docker.Driver).Image(t.Context(), os.Getenv("SAG_NETWORK") == "host")
		testenv.Need(t, err)
		images = append(images, image, cmp.Or(os.Getenv("SAG_DOCKER_BASE_IMAGE"), "ubuntu:24.04"))
		testenv.Need(t, exec.Command("docker", append([]string{"image", "inspect"}, images...)...).Run())
	} else {
		testenv.Bubblewrap(t)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--net", "--pid", "--mount-proc", "--kill-child",
		"bash", "-c", `ulimit -Sn 1024; "$@"; exit`, "lab", os.Args[0], "-test.v", "-test.timeout=10m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "CI=true", imagesVariable+"="+strings.Join(images, " "))
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("in the lab: %v", err)
	}
}

// Run runs a script on the lab's machine, and returns its output.
func Run(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.Command("bash", append([]string{"-e", "-o", "pipefail", "-c", script, "lab"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// startEngine starts an engine with bridges, and with the limit on open files of Docker 29. Its
// files are in memory that goes with the lab.
func startEngine(t *testing.T, images string) {
	dir, err := os.MkdirTemp("", "lab") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	socket := "unix://" + dir + "/docker.sock"
	t.Cleanup(func() { Run(t, `kill "$(cat "$1/pid")" && umount --lazy "$1" && rmdir "$1"`, dir) })
	Run(t, `mount -t tmpfs lab "$1" && echo '{}' >"$1/daemon.json"
dockerd --host "$2" --config-file "$1/daemon.json" --data-root "$1/data" --exec-root "$1/run" --pidfile "$1/pid" \
	--iptables=false --default-ulimit "nofile=1024:$(ulimit -Hn)" </dev/null &>"$1/log" &`, dir, socket)
	for deadline := time.Now().Add(2 * time.Minute); exec.Command("docker", "--host", socket, "version").Run() != nil; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(Run(t, `tail "$1/log"`, dir))
		}
	}
	Run(t, fmt.Sprintf(`docker save %s | docker --host "$1" load`, images), socket)
	t.Setenv("DOCKER_HOST", socket)
}

func resolve(conn net.PacketConn, hosts map[string]string) {
	for buffer := make([]byte, 1500); ; {
		n, client, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:n]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		q := m.Questions[0]
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
		switch address, err := netip.ParseAddr(hosts[strings.TrimSuffix(q.Name.String(), ".")]); {
		case err != nil:
			m.RCode = dnsmessage.RCodeNameError
		case q.Type == dnsmessage.TypeA && address.Is4():
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address.As4()}}}
		case q.Type == dnsmessage.TypeAAAA && address.Is6():
			m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: address.As16()}}}
		}
		answer, _ := m.Pack()
		_, _ = conn.WriteTo(answer, client)
	}
}
