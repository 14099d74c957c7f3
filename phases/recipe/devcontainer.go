package recipe

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/phases"
)

// devcontainer returns the files of a .devcontainer folder, by their names in it. The image has
// the toolchains; the steps before the tests run when the container is made. An empty base is ubuntu:24.04.
func (r *Recipe) devcontainer(base string) (map[string][]byte, error) {
	stages, err := r.stages(false)
	if err != nil {
		return nil, err
	}
	var image dockerfile
	image.section("The toolchains of %s. Exported by SAG from a run%s.", r.Repository.Title(), r.provenance())
	rest, err := r.toolchains(&image, base)
	if err != nil {
		return nil, err
	}
	root := phases.CheckoutPath(r.Repository)
	files := map[string][]byte{"Dockerfile": image.Bytes()}
	config := map[string]any{"name": r.Repository.Name, "workspaceFolder": root, "remoteUser": "sag"}
	script := func(name, purpose, start string, stages []stage) string {
		var file dockerfile
		file.line("#!/usr/bin/env bash\n# %s\nset -e\n%s", purpose, strings.TrimSpace(exports(rest)+start))
		for _, s := range stages {
			file.section("%s", s.comment)
			file.line("%s", s.among(len(stages)))
		}
		files[name] = bytes.ReplaceAll(file.Bytes(), []byte("set -e\n\n\n"), []byte("set -e\n\n"))
		return "bash .devcontainer/" + name
	}
	if install := slices.DeleteFunc(slices.Clone(stages), func(s stage) bool { return s.tests }); len(install) > 0 {
		config["postCreateCommand"] = script("install.sh", "Installs the project. Run it from the repository's root.", "", install)
	}
	if terminals := r.terminalScript(); terminals != "" {
		config["postStartCommand"] = script("start.sh", "Starts the long-running processes, with their logs in /tmp.", terminals, nil)
	}
	script("test.sh", "Runs the tests. Run it from the repository's root.", "", slices.DeleteFunc(stages, func(s stage) bool { return !s.tests }))
	var ports []int
	for _, terminal := range r.needs.Terminals {
		if terminal.Port != 0 {
			ports = append(ports, terminal.Port)
			config["forwardPorts"] = ports
		}
	}
	if len(r.needs.Services) == 0 {
		config["build"] = map[string]string{"dockerfile": "Dockerfile"}
		config["workspaceMount"] = "source=${localWorkspaceFolder},target=" + root + ",type=bind"
	} else {
		config["dockerComposeFile"], config["service"], files["compose.yaml"] = "compose.yaml", "workspace", r.compose()
	}
	encoded, err := json.MarshalIndent(config, "", "  ")
	files["devcontainer.json"] = append(encoded, '\n')
	return files, err
}

// compose puts the services in the workspace's network, so that they answer on localhost and by name.
func (r *Recipe) compose() []byte {
	type object = map[string]any
	services, hosts := object{}, []string{}
	for _, service := range r.needs.Services {
		entry := object{"image": service.Image, "network_mode": "service:workspace"}
		env := map[string]string{}
		for name, value := range service.Env {
			// Compose would read a dollar sign as a variable of the host's.
			env[name], entry["environment"] = strings.ReplaceAll(value, "$", "$$"), env
		}
		var command, volumes []string
		for _, word := range service.Command {
			command = append(command, strings.ReplaceAll(word, "$", "$$"))
			entry["command"] = command
		}
		for _, target := range slices.Sorted(maps.Keys(service.Mounts)) {
			volumes = append(volumes, strings.ReplaceAll("../"+service.Mounts[target]+":"+target+":ro", "$", "$$"))
			entry["volumes"] = volumes
		}
		for _, name := range append([]string{service.Name}, service.Aliases...) {
			hosts = append(hosts, name+":127.0.0.1")
		}
		services[service.Name] = entry
	}
	services["workspace"] = object{
		"build": ".", "command": "sleep infinity", "extra_hosts": hosts, "volumes": []string{"..:" + phases.CheckoutPath(r.Repository)},
	}
	return toYAML(object{"services": services})
}
