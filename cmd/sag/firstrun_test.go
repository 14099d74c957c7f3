//go:build linux

package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

// asNewUser runs sag as nobody, after a script has changed the machine. Docker's socket is one that
// only root may use, and micromamba would have to be fetched.
const asNewUser = `exec 3<"$(command -v sag)"
mount -t tmpfs none /dev/net && mknod -m 666 /dev/net/tun c 10 200
mount -t tmpfs none /mnt && cd /mnt && cat <&3 >sag && chmod 755 sag && chown nobody .
: >docker.sock && mount --bind "$1" docker.sock
mkdir project && echo 'module project' >project/go.mod
eval "$2"
exec env -i HOME=/mnt PATH=/usr/bin DOCKER_HOST=unix:///mnt/docker.sock setpriv --reuid 65534 --regid 65534 --clear-groups ./sag "${@:3}"`

// stockUbuntu stands in for AppArmor, which lets unshare make a namespace and do nothing in it.
const stockUbuntu = `mount -t tmpfs none /proc/sys/kernel && echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
printf '#!/bin/sh\necho "unshare: write failed /proc/self/uid_map: Operation not permitted" >&2; exit 1' >unshare
chmod 755 unshare && mount --bind unshare /usr/bin/unshare`

func TestAMachineThatCannotRunGetsTheCommandThatFixesIt(t *testing.T) {
	t.Parallel()
	socket := t.TempDir() + "/s"
	engine, err := net.Listen("unix", socket)
	if err == nil {
		defer engine.Close()
		err = os.Chmod(socket, 0o660)
	}
	if err != nil {
		t.Fatal(err)
	}
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the repository was fetched") }))
	defer remote.Close()

	for change, command := range map[string]string{
		stockUbuntu:              "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 | ",
		"chmod 600 /dev/net/tun": "`sudo chmod 666 /dev/net/tun`",
		"rm /dev/net/tun":        "`sudo modprobe tun`",
	} {
		for words, status := range map[string]int{"doctor": 1, "project project": 2, "project " + remote.URL + "/a/b.git": 2} {
			cmd := inOwnMounts(t, asNewUser, append([]string{socket, change}, strings.Fields(words)...)...)
			if out := prints(t, cmd, status, command, "`sudo usermod -aG docker $USER`"); strings.Contains(out, ", once.") {
				t.Errorf("sag %s began a download:\n%s", words, out)
			}
		}
	}
}
