package services

import (
	"cmp"
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox/toolchain"
)

//go:embed servers/*.sh
var scripts embed.FS

// A server is what stands in for the program of an official image.
type server struct {
	title, script string
	// conda has its specs on conda-forge. The first names its toolchain.
	conda []string
	// programs has the names by which the image's command may start it.
	programs []string
	// version, if set, is used whatever the tag says; insteadOf names the server that it is not.
	version, insteadOf string
	// mounts has the folders of the image from which it reads files.
	mounts []string
	finish string
}

const initFolder = "/docker-entrypoint-initdb.d"

var servers = map[string]server{
	"postgres": {
		title: "PostgreSQL", script: "postgres", conda: []string{"postgresql=V"}, programs: []string{"postgres"}, mounts: []string{initFolder},
		// The image sorts text in this locale, whose definition a system may lack.
		finish: `mkdir "$prefix/locale"; localedef -i en_US -f UTF-8 "$prefix/locale/en_US.utf8" || rm -rf "$prefix/locale/en_US.utf8"`,
	},
	"redis":         {title: "Redis", script: "redis", conda: []string{"redis-server=V"}, programs: []string{"redis-server"}},
	"valkey/valkey": {title: "Valkey", script: "redis", conda: []string{"valkey-server=V"}, programs: []string{"valkey-server", "redis-server"}},
	"mysql":         {title: "MySQL", script: "mysql", conda: mysql, programs: []string{"mysqld"}, mounts: []string{initFolder, "/etc/mysql/conf.d"}},
	"mariadb": {
		title: "MySQL", script: "mysql", conda: mysql, programs: []string{"mysqld", "mariadbd"}, mounts: []string{initFolder}, version: "8.0", insteadOf: "MariaDB",
	},
	"mongo":       {title: "MongoDB", script: "mongo", conda: []string{"mongodb=V"}, programs: []string{"mongod"}, mounts: []string{initFolder}},
	"rabbitmq":    {title: "RabbitMQ", script: "rabbitmq", conda: []string{"rabbitmq-server=V"}, programs: []string{"rabbitmq-server"}},
	"minio/minio": {title: "MinIO", script: "minio", conda: []string{"minio-server=V"}, programs: []string{"minio", "server"}},
}

var mysql = []string{"mysql-server=V", "mysql-client=V"}

// mongoShell is the last MongoDB that comes with a shell, which its successors need for init scripts and users.
var mongoShell = ledger.Toolchain{Name: "mongodb", Version: "5.0"}

// catalog returns a catalog that has only the server, with a package of extensions if one is named, and its toolchain's name.
func (s server) catalog(extension string) (toolchain.Catalog, string) {
	own := strings.TrimSuffix(s.conda[0], "=V")
	t := tooling.Toolchain{
		Name: cmp.Or(extension, own), Conda: append(slices.Clip(s.conda), strings.Fields(extension)...),
		Programs: []string{"package-version"}, OnlyPrograms: true, Probe: "package-version",
		// A server is seen to run when it starts. Some take a second just to print their version.
		Finish: `set -- "$prefix/conda-meta/` + own + `"-[0-9]*.json; release=${1%-*}
			printf '#!/bin/sh\necho %s\n' "${release##*-}" >"$prefix/bin/package-version"; chmod 755 "$prefix/bin/package-version"
			` + s.finish,
	}
	return toolchain.Catalog{Ecosystems: tooling.NewSet(nil, tooling.Description{Toolchains: []tooling.Toolchain{t}})}, t.Name
}

// arguments returns what a service's command gives the server. It may start the server through a shell.
func (s server) arguments(service ledger.Service) ([]string, error) {
	words := service.Command
	if len(words) > 0 && shell.IsShell(words[0]) {
		shell.Walk(shell.Line(words...), shell.Options{Env: service.Env}, func(c shell.Command) {
			if len(c.Inner) == 1 {
				words = c.Inner[0].Argv
			}
		})
	}
	for len(words) > 0 && slices.Contains([]string{"exec", "docker-entrypoint.sh"}, path.Base(words[0])) {
		words = words[1:]
	}
	switch {
	case len(words) == 0, strings.HasPrefix(words[0], "-"), path.Ext(words[0]) == ".conf":
		return words, nil
	case slices.Contains(s.programs, path.Base(words[0])):
		return words[1:], nil
	}
	return nil, fmt.Errorf("its command, %s, does more than start %s, and needs a container", text.Code(text.Clip(strings.Join(words, " "), 80)), s.title)
}

// library returns the bash that defines serve and ready.
func (s server) library() string {
	common, _ := scripts.ReadFile("servers/common.sh")
	own, _ := scripts.ReadFile("servers/" + s.script + ".sh")
	return strings.ReplaceAll(string(common)+string(own), "\r", "")
}

// StandIn says what is known beforehand to differ from a service's image when it runs as a process, or returns "".
func StandIn(service ledger.Service) string {
	image, _ := images.Find(service.Image)
	if s := servers[image.Server]; s.insteadOf != "" {
		return s.title + " stands in for " + s.insteadOf
	}
	return ""
}
