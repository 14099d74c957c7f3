// Package images knows the container images of common services: which server each one holds, in which
// version, and on which port.
package images

import (
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// An Image is what is known of a repository of images.
type Image struct {
	// Server is the kind of server in it, and the name of the official image that it follows.
	Server string
	Port   int
	// Extension is set for a PostgreSQL that comes with one.
	Extension string
	// Env has the variables that the image sets, and the official one does not.
	Env map[string]string
	// Version is what the tag asks of the server, or empty for the newest.
	Version string
}

var (
	trust     = map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust", "POSTGRES_DB": "circle_test"}
	emptyRoot = map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes", "MYSQL_DATABASE": "circle_test"}
)

var known = map[string]Image{
	"postgres":          {Server: "postgres", Port: 5432},
	"cimg/postgres":     {Server: "postgres", Port: 5432, Env: trust},
	"circleci/postgres": {Server: "postgres", Port: 5432, Env: trust},
	"pgvector/pgvector": {Server: "postgres", Port: 5432, Extension: "pgvector"},
	"ankane/pgvector":   {Server: "postgres", Port: 5432, Extension: "pgvector"},
	"postgis/postgis":   {Server: "postgres", Port: 5432, Extension: "postgis"},
	"redis":             {Server: "redis", Port: 6379},
	"cimg/redis":        {Server: "redis", Port: 6379},
	"circleci/redis":    {Server: "redis", Port: 6379},
	"valkey/valkey":     {Server: "valkey/valkey", Port: 6379},
	"mysql":             {Server: "mysql", Port: 3306},
	"cimg/mysql":        {Server: "mysql", Port: 3306, Env: emptyRoot},
	"circleci/mysql":    {Server: "mysql", Port: 3306, Env: emptyRoot},
	"mariadb":           {Server: "mariadb", Port: 3306},
	"cimg/mariadb":      {Server: "mariadb", Port: 3306, Env: emptyRoot},
	"circleci/mariadb":  {Server: "mariadb", Port: 3306, Env: emptyRoot},
	"mongo":             {Server: "mongo", Port: 27017},
	"circleci/mongo":    {Server: "mongo", Port: 27017},
	"rabbitmq":          {Server: "rabbitmq", Port: 5672},
	"minio/minio":       {Server: "minio/minio", Port: 9000},
}

// Default returns the images that services may use unless an admin adds others.
func Default() []string {
	return []string{"postgres", "redis", "valkey/valkey", "mysql", "mariadb", "mongo", "rabbitmq"}
}

// Split returns an image's repository, without the default registry, and its tag. A digest is dropped.
func Split(image string) (name, tag string) {
	name, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		name, tag = name[:i], name[i+1:]
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "docker.io/"), "library/"), tag
}

// Listed reports whether an image is on a list, whose entries without a tag stand for every tag.
func Listed(image string, list []string) bool {
	name, _ := Split(image)
	return slices.Contains(list, image) || slices.Contains(list, name)
}

const (
	// registry matches where mirrors keep an image.
	registry tooling.Pattern = `^[^/]*[.:][^/]*/(?:(?:docker/)?library/)?`
	version  tooling.Pattern = `^(\d+(?:\.\d+){0,2})(?:-|$)`
	forPG    tooling.Pattern = `(?:^|-)pg(\d+)`
)

// Find returns what is known of an image, at whichever registry.
func Find(image string) (Image, bool) {
	name, tag := Split(image)
	found, ok := known[registry.Regexp().ReplaceAllString(name, "")]
	if found.Version = version.Find(tag); found.Extension == "pgvector" {
		found.Version = forPG.Find(tag)
	}
	return found, ok
}

// SetPorts gives a service the port that clients talk to, of those in its container that are published on the given ones.
func SetPorts(service *ledger.Service, published, inner []int) {
	if len(inner) == 0 {
		return
	}
	image, _ := Find(service.Image)
	i := max(slices.Index(inner, image.Port), 0)
	if service.Port = inner[i]; published[i] != inner[i] {
		service.LocalPort = published[i]
	}
}

// Official returns a service whose image is a plain variant of an official one as a service of that.
func Official(service ledger.Service) ledger.Service {
	image, ok := Find(service.Image)
	if name, _ := Split(service.Image); !ok || name == image.Server || image.Extension != "" {
		return service
	}
	env := map[string]string{}
	maps.Copy(env, image.Env)
	maps.Copy(env, service.Env)
	service.Image, service.Env = strings.TrimSuffix(image.Server+":"+image.Version, ":"), env
	return service
}
