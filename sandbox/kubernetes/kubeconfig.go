package kubernetes

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/internal/yamlfile"
)

// serviceAccount is where the kubelet puts a Pod's credentials.
const serviceAccount = "/var/run/secrets/kubernetes.io/serviceaccount"

const maxKubeconfig = 16 << 20

// A kubeconfig has the fields of kubectl's file that say how to reach a cluster.
type kubeconfig struct {
	Current                   string `yaml:"current-context"`
	Clusters, Users, Contexts []kubeEntry
}

// A kubeEntry is an item of any of a kubeconfig's three lists.
type kubeEntry struct {
	Name    string
	Cluster kubeCluster
	User    kubeUser
	Context struct{ Cluster, User, Namespace string }
}

type kubeCluster struct {
	Server     string
	ServerName string `yaml:"tls-server-name"`
	Insecure   bool   `yaml:"insecure-skip-tls-verify"`
	CAFile     string `yaml:"certificate-authority"`
	CAData     string `yaml:"certificate-authority-data"`
	Proxy      string `yaml:"proxy-url"`
	Extensions []struct {
		Name      string
		Extension any
	}
}

type kubeUser struct {
	Token, Username, Password string

	TokenFile string              `yaml:"tokenFile"`
	CertFile  string              `yaml:"client-certificate"`
	CertData  string              `yaml:"client-certificate-data"`
	KeyFile   string              `yaml:"client-key"`
	KeyData   string              `yaml:"client-key-data"`
	As        string              `yaml:"as"`
	AsUID     string              `yaml:"as-uid"`
	AsGroups  []string            `yaml:"as-groups"`
	AsExtra   map[string][]string `yaml:"as-user-extra"`
	Provider  any                 `yaml:"auth-provider"`
	Exec      plugin
}

// A kubeContext is a cluster, and who to be there.
type kubeContext struct {
	cluster   kubeCluster
	user      kubeUser
	namespace string
}

var errNoCluster = errors.New("no Kubernetes cluster is configured: set KUBECONFIG")

// currentContext reads a list of files, by default kubectl's. The first to define a name counts, and
// missing ones are passed over. If they select no context, it is that of the Pod that this runs in.
func currentContext(list string) (kubeContext, error) {
	home, _ := os.UserHomeDir()
	var all kubeconfig
	for _, name := range filepath.SplitList(cmp.Or(list, os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config"))) {
		one, err := readKubeconfig(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return kubeContext{}, fmt.Errorf("the kubeconfig %s: %w", name, err)
		}
		all = kubeconfig{cmp.Or(all.Current, one.Current), append(all.Clusters, one.Clusters...), append(all.Users, one.Users...), append(all.Contexts, one.Contexts...)}
	}
	if all.Current == "" {
		return podContext(serviceAccount)
	}
	find := func(entries []kubeEntry, name string) kubeEntry {
		if i := slices.IndexFunc(entries, func(e kubeEntry) bool { return e.Name == name }); i >= 0 {
			return entries[i]
		}
		return kubeEntry{}
	}
	named := find(all.Contexts, all.Current).Context
	current := kubeContext{find(all.Clusters, named.Cluster).Cluster, find(all.Users, named.User).User, named.Namespace}
	if current.cluster.Server == "" {
		return current, fmt.Errorf("the kubeconfig has no server for its current context %q", all.Current)
	}
	return current, nil
}

// readKubeconfig makes a file's paths absolute, since they are relative to its folder.
func readKubeconfig(name string) (config kubeconfig, err error) {
	file, err := os.Open(name)
	if err != nil {
		return config, err
	}
	defer file.Close()
	document, err := yamlfile.Read(file, maxKubeconfig)
	if err == nil {
		err = document.Decode(&config)
	}
	var paths []*string
	for i := range config.Clusters {
		paths = append(paths, &config.Clusters[i].Cluster.CAFile)
	}
	for i := range config.Users {
		user := &config.Users[i].User
		if paths = append(paths, &user.TokenFile, &user.CertFile, &user.KeyFile); filepath.Base(user.Exec.Command) != user.Exec.Command {
			paths = append(paths, &user.Exec.Command)
		}
	}
	dir, _ := filepath.Abs(filepath.Dir(name))
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	return config, err
}

func podContext(dir string) (kubeContext, error) {
	host, port, token := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"), filepath.Join(dir, "token")
	if _, err := os.Stat(token); err != nil || host == "" || port == "" {
		return kubeContext{}, errNoCluster
	}
	namespace, _ := os.ReadFile(filepath.Join(dir, "namespace"))
	return kubeContext{
		kubeCluster{Server: "https://" + net.JoinHostPort(host, port), CAFile: filepath.Join(dir, "ca.crt")},
		kubeUser{TokenFile: token}, cmp.Or(os.Getenv("POD_NAMESPACE"), strings.TrimSpace(string(namespace))),
	}, nil
}

// dataOrFile returns what a kubeconfig gives in base64 or as a file, or nothing.
func dataOrFile(data, file string) ([]byte, error) {
	if data != "" || file == "" {
		return base64.StdEncoding.DecodeString(data)
	}
	return os.ReadFile(file)
}
