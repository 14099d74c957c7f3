package services

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed" // the scripts
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
	"github.com/sag/sag/sandbox/supervise"
)

var (
	//go:embed prepare.sh
	prepareScript string
	//go:embed relay.pl
	relayScript string
)

const (
	// Folder has a folder for each service that runs as a process, with its data.
	Folder = sandbox.State + "/services"
	// supervised begins the names under which those are supervised.
	supervised = "service."
	portInUse  = 98
)

// ExecScript returns the path of a script for bash that runs its arguments with the programs and
// variables of a service, which must be Entered.
func ExecScript(name string) string { return Folder + "/" + name + "/exec" }

// A process is a service that runs inside the workspace.
type process struct {
	ledger.Service
	image  images.Image
	server server
}

func (p process) folder() string { return Folder + "/" + p.Name }

// listens returns the port of localhost on which the server listens.
func (p process) listens() int { return cmp.Or(p.LocalPort, p.Port) }

// address returns what the service's name stands for. If its port is not the one on localhost, that is a relay's address.
func (p process) address() netip.Addr {
	if p.listens() == p.Port {
		return localhost
	}
	sum := crc32.ChecksumIEEE([]byte(p.Name))
	return netip.AddrFrom4([4]byte{127, byte(64 + sum>>16%128), byte(sum >> 8), byte(1 + sum%254)})
}

func (h Host) startProcess(ctx context.Context, p process, running bool) (Started, error) {
	catalog, name := p.server.catalog(p.image.Extension)
	installed, err := catalog.Provide(ctx, h.Workspace, ledger.Toolchain{Name: name, Version: cmp.Or(p.server.version, p.image.Version)}, h.Log)
	if err != nil {
		return Started{}, err
	}
	variables := p.variables(installed.Home)
	if p.image.Server == "mongo" && (p.Env["MONGO_INITDB_ROOT_USERNAME"]+p.Env["MONGO_INITDB_ROOT_USERNAME_FILE"] != "" || len(p.Mounts) > 0 || p.Entered) {
		client, err := catalog.Provide(ctx, h.Workspace, mongoShell, h.Log)
		if err != nil {
			return Started{}, err
		}
		variables["client"] = client.Home
	}
	if err := h.prepare(ctx, p, running); err != nil {
		return Started{}, err
	}
	if err := h.addNames(ctx, p.address(), append([]string{p.Name}, p.Aliases...)); err != nil {
		return Started{}, err
	}
	env := map[string]string{}
	for key, value := range p.Env {
		env[key] = p.mounted(value)
	}
	env["PATH"] = installed.Home + "/bin:" + rules.Path
	terminal, err := p.terminal(variables, env)
	if err != nil {
		return Started{}, err
	}
	return p.started(installed), supervise.Start(ctx, h.Workspace, terminal, "/", env, Patience)
}

// variables returns what the server's script is told.
func (p process) variables(home string) map[string]string {
	variables := map[string]string{
		"folder": p.folder(), "home": home, "port": strconv.Itoa(p.listens()), "extension": p.image.Extension,
		// A socket's path must be short.
		"sockets": fmt.Sprintf("/tmp/.sag-service-%d", p.listens()), "client": "", "legacy": "", "management": "",
	}
	if p.image.Server == "mariadb" || p.image.Server == "mysql" && strings.HasPrefix(p.image.Version, "5") {
		variables["legacy"] = p.image.Server
	}
	if strings.Contains(p.Image, "management") {
		variables["management"] = "yes"
	}
	return variables
}

// terminal describes the server to its supervisor. It also writes the [ExecScript].
func (p process) terminal(variables, env map[string]string) (ledger.Terminal, error) {
	arguments, err := p.server.arguments(p.Service)
	words := []string{"serve"}
	for _, argument := range arguments {
		words = append(words, p.mounted(argument))
	}
	var library, exports string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		library += name + "=" + shell.Quote(variables[name]) + "\n"
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		exports += "export " + shell.Quote(name+"="+env[name]) + " 2>/dev/null\n"
	}
	library += p.server.library()
	command := library + `mkdir -p "$sockets"; printf %s ` + shell.Quote(exports+library+`cd "$OLDPWD"; "$@"`) + " >exec\n"
	if p.listens() != p.Port {
		// The server's own clients take the port on which it listens.
		for _, port := range []int{p.Port, p.listens()} {
			command += strings.TrimSpace(shell.Line("perl", "-e", relayScript, p.address().String(), strconv.Itoa(port), strconv.Itoa(p.listens()))) + " &\n"
		}
	}
	return ledger.Terminal{
		Name: supervised + p.Name, Command: command + shell.Line(words...), Port: p.listens(), Ready: library + "ready", Restart: "never",
	}, err
}

// mounted turns a word that is, or ends in, the path of a mounted file into the path of its copy.
func (p process) mounted(word string) string {
	at := strings.Index(word, "=") + 1
	for target := range p.Mounts {
		if within(word[at:], target) {
			return word[:at] + p.folder() + "/root" + word[at:]
		}
	}
	return word
}

func within(name, folder string) bool { return strings.HasPrefix(name+"/", folder+"/") }

// prepare readies the folder of a service, unless that runs as it is described.
func (h Host) prepare(ctx context.Context, p process, running bool) error {
	service := p.Service
	service.Source = ""
	description, err := json.Marshal(service)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(description))
	if running {
		if status, err := h.Workspace.Exec(ctx, sandbox.Command{Argv: []string{"grep", "-qx", digest, p.folder() + "/digest"}}); err != nil || status == 0 {
			return err
		}
		if err := h.Stop(ctx, p.Name); err != nil {
			return err
		}
	}
	argv := []string{
		"bash", "-c", prepareScript, "bash", p.folder(), digest, strconv.FormatBool(len(p.Volumes) > 0),
		fmt.Sprint(localhost, "/", p.listens()), fmt.Sprint(p.address(), "/", p.Port),
	}
	for _, target := range slices.Sorted(maps.Keys(p.Mounts)) {
		argv = append(argv, path.Clean("/"+target), path.Join(h.Checkout, p.Mounts[target]))
	}
	var said rules.Tail
	switch status, err := h.Workspace.Exec(ctx, sandbox.Command{Argv: argv, Stdout: &said, Stderr: &said}); {
	case err != nil || status == 0:
		return err
	case status != portInUse:
		return fmt.Errorf("its files could not be put in place: %s", &said)
	case h.Workspace.Info().HostNetwork:
		return fmt.Errorf("port %s of the host's localhost is in use: free it, or do without SAG_NETWORK=host", strings.TrimSpace(said.String()))
	}
	return fmt.Errorf("port %s of the workspace's localhost is in use", strings.TrimSpace(said.String()))
}

// started says what runs, and how that differs from the image.
func (p process) started(installed ledger.Installation) Started {
	s := Started{Server: p.server.title + " " + installed.Version}
	var differences []string
	if installed.Substituted || p.server.insteadOf != "" {
		differences = append(differences, s.Server+" stood in for "+p.Image)
	}
	arguments, _ := p.server.arguments(p.Service)
	words := slices.Concat(arguments, slices.Collect(maps.Values(p.Env)))
	for _, target := range slices.Sorted(maps.Keys(p.Mounts)) {
		if !slices.ContainsFunc(p.server.mounts, func(folder string) bool { return within(target, folder) }) &&
			!slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, target) }) {
			differences = append(differences, "it did not read "+p.Mounts[target])
		}
	}
	s.StandIn = strings.Join(differences, "; ")
	return s
}
