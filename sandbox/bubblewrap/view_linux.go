package bubblewrap

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// systemFolders lie beside /usr, or are links into it.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}

// hiddenFolders hold what is not the distribution's: private files, and programs that would
// shadow its own and make a build depend on this one host. A distribution's Maven cannot start
// without its files in /etc, so it had better be missing than broken.
var hiddenFolders = []string{"/usr/local", "/usr/home", "/usr/src", "/usr/etc", "/usr/share/maven", "/usr/share/java/maven"}

// hostEtc lists all that is taken from the host's /etc.
var hostEtc = []string{
	"alternatives", "ld.so.cache", "os-release", "debian_version", "protocols", "services", "mime.types",
	"fonts", "ssl/openssl.cnf", "crypto-policies", "java-*-openjdk",
}

// bundles are where distributions keep their certificates.
var bundles = []string{rules.SystemBundle, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

const hostname = "sag"

// writeEtc fills the stage with the workspace's /etc and sandbox.Etc, and works out its view of the system.
func (w *workspace) writeEtc() error {
	files := map[string][]byte{
		"/etc/passwd": fmt.Appendf(nil, "root:x:0:0::/root:/bin/bash\n%s:x:%d:%[2]d::%s:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
			rules.User, rules.UID, sandbox.Home),
		"/etc/group":         fmt.Appendf(nil, "root:x:0:\n%s:x:%d:\nnogroup:x:65534:\n", rules.User, rules.UID),
		"/etc/apt/.mount":    nil,
		"/etc/hostname":      []byte(hostname + "\n"),
		"/etc/hosts":         w.hosts(),
		"/etc/nsswitch.conf": []byte("passwd: files\ngroup: files\nhosts: files dns\n"),
		"/etc/resolv.conf":   w.resolver(),
	}
	certificates := w.driver.settings.Files[rules.Bundle]
	for _, bundle := range bundles {
		if _, err := os.Stat(bundle); err == nil {
			if certificates == nil {
				certificates, _ = os.ReadFile(bundle)
			}
			files[bundle] = certificates
		}
	}
	files[rules.SystemBundle] = certificates
	for name, content := range w.driver.settings.Files {
		files[path.Join(sandbox.Etc, name)] = content
	}
	w.system = []string{"--ro-bind", stage + "/etc", "/etc", "--ro-bind-try", stage + sandbox.Etc, sandbox.Etc}
	for _, pattern := range hostEtc {
		matches, _ := filepath.Glob("/etc/" + pattern)
		for _, name := range matches {
			if info, err := os.Stat(name); err != nil || info.Mode()&syscall.S_IROTH == 0 {
				continue
			} else if info.IsDir() {
				files[name+"/.mount"] = nil
				w.system = append(w.system, "--ro-bind", name, name)
			} else if files[name], err = os.ReadFile(name); err != nil {
				return err
			}
		}
	}
	w.system = append(w.system, w.driver.besideUsr()...)
	for name, content := range files {
		if err := writeReadable(w.inHolder(stage), name, content); err != nil {
			return err
		}
	}
	return nil
}

// writeReadable writes a file below dir that everyone can read, whatever the umask.
func writeReadable(dir, name string, content []byte) error {
	if err := os.MkdirAll(dir+path.Dir(name), 0o755); err != nil {
		return err
	}
	err := os.WriteFile(dir+name, content, 0o644)
	for mode := os.FileMode(0o644); err == nil && name != "/"; name, mode = path.Dir(name), 0o755 {
		err = os.Chmod(dir+name, mode)
	}
	return err
}

// resolver keeps the host's search domains, which short names of mirrors need.
func (w *workspace) resolver() []byte {
	host, _ := os.ReadFile("/etc/resolv.conf")
	if w.info.HostNetwork {
		return host
	}
	conf := "nameserver 10.0.2.3\n" // slirp4netns passes queries on to the host's resolver
	for line := range strings.Lines(string(host)) {
		if strings.HasPrefix(line, "search") {
			conf += line
		}
	}
	return []byte(conf)
}

// besideUsr returns what follows the bind of /usr in every command's view.
func (d *Driver) besideUsr() (args []string) {
	for _, dir := range systemFolders {
		if target, err := os.Readlink(dir); err == nil {
			args = append(args, "--symlink", target, dir)
		} else {
			args = append(args, "--ro-bind-try", dir, dir)
		}
	}
	home, _ := os.UserHomeDir()
	var hidden []string
	for _, dir := range append([]string{home, filepath.Dir(d.data)}, hiddenFolders...) {
		// The homes of system accounts, such as /usr/sbin, are no one's private files.
		if dir, err := filepath.EvalSymlinks(dir); err == nil && strings.HasPrefix(dir, "/usr/") && !strings.HasSuffix(dir, "bin") {
			hidden = append(hidden, dir)
		}
	}
	for _, dir := range hidden {
		args = append(args, "--tmpfs", dir, "--remount-ro", dir)
	}
	return append(args, "--ro-bind", stage+"/micromamba", sandbox.Micromamba,
		"--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu", "--proc", "/proc", "--dev", "/dev")
}

// staged returns the holder's path for a path in the driver's data folder, and any other as it is.
func (d *Driver) staged(name string) string {
	if rest, found := strings.CutPrefix(name, d.data+"/"); found {
		return path.Join(stage, "data", rest)
	}
	return name
}

// systemView returns the options of bwrap that say who a command is, and what it sees of the system.
func (w *workspace) systemView(usr string) []string {
	id := strconv.Itoa(rules.UID)
	args := []string{
		"--unshare-user", "--uid", id, "--gid", id, "--cap-drop", "ALL", "--unshare-uts", "--hostname", hostname,
		"--unshare-cgroup-try", "--chdir", "/", "--ro-bind", usr, "/usr",
	}
	return append(args, w.system...)
}

// view adds the folders of the workspace.
func (w *workspace) view(access sandbox.Access, usr string) []string {
	args := w.systemView(usr)
	data := path.Join(stage, "data")
	own := path.Join(data, "workspaces", w.info.Name)
	if access == sandbox.AccessToolchains {
		return append(args, "--unshare-pid", "--unshare-ipc", "--bind", data+"/toolchains", sandbox.Toolchains,
			"--bind", own+"/tools-home", sandbox.Home, "--bind", own+"/tools-tmp", "/tmp", "--dir", sandbox.Root)
	}
	if usr != "/usr" {
		args = append(args, "--ro-bind-try", path.Join(own, loaderCache), "/etc/ld.so.cache")
	}
	downloads := path.Join(data, writtenFolder(w.info.Name, w.cache, dependencies))
	return append(args, "--ro-bind", data+"/toolchains", sandbox.Toolchains, "--bind", downloads, sandbox.Dependencies,
		"--bind", own+"/root", sandbox.Root, "--bind", own+"/home", sandbox.Home, "--bind", own+"/tmp", "/tmp",
		"--symlink", "/tmp", "/var/tmp", "--bind", stage+"/shm", "/dev/shm")
}
