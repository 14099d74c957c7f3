package conda

import (
	"cmp"
	"strings"

	"github.com/sag/sag/internal/shell"
)

// handOn returns a script that gives the later steps the variables of the environment in which a launcher runs programs.
func handOn(launcher string) string {
	return launcher + ` env | grep -vxFf <(env) | grep -E '^[A-Z_]+=' | grep -vE '^(PATH|PWD|SHLVL|PS1|_)=' >>"$GITHUB_ENV"` + "\n" +
		launcher + ` sh -c 'echo "$CONDA_PREFIX/bin"' >>"$GITHUB_PATH"`
}

// create returns a script that makes and activates the environment with a name or path. Micromamba is the quickest at that.
func create(name, file string, arguments []string) string {
	place, verb := []string{"-n", name}, "create"
	if strings.Contains(name, "/") {
		place[0] = "-p"
	} else if name == "base" {
		verb = "install"
	}
	if file != "" && file != "false" {
		arguments = append([]string{"-f", file}, arguments...)
	}
	return shell.Line(append(append([]string{"micromamba", verb, "-y"}, place...), arguments...)...) + handOn(strings.TrimSpace(shell.Line("micromamba", "run", place[0], name)))
}

func setupMiniconda(inputs map[string]string) string {
	name, named := inputs["activate-environment"]
	if !named {
		name = "test"
	}
	var arguments []string
	for channel := range strings.FieldsSeq(strings.ReplaceAll(inputs["channels"], ",", " ")) {
		arguments = append(arguments, "-c", channel)
	}
	if version := inputs["python-version"]; version != "" {
		arguments = append(arguments, "python="+strings.TrimSuffix(version, ".x"), "pip")
	}
	return create(cmp.Or(name, "base"), inputs["environment-file"], arguments)
}

func setupMicromamba(inputs map[string]string) string {
	if inputs["environment-file"]+inputs["environment-name"] == "" {
		return ""
	}
	// The action parts them at spaces, with no shell between.
	return create(cmp.Or(inputs["environment-name"], "test"), inputs["environment-file"], strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(inputs["create-args"]+" "+inputs["extra-specs"])))
}

func setupPixi(inputs map[string]string) (script string) {
	if inputs["run-install"] == "false" {
		return ""
	}
	var options []string
	if inputs["frozen"] == "true" {
		options = append(options, "--frozen")
	}
	if file := inputs["manifest-path"]; file != "" {
		options = append(options, "--manifest-path", file)
	}
	active := inputs["activate-environment"]
	for name := range strings.FieldsSeq(cmp.Or(inputs["environments"], "default")) {
		if script += shell.Line(append([]string{"pixi", "install", "-e", name}, options...)...); active == name || active == "true" {
			script += handOn(strings.TrimSpace(shell.Line(append([]string{"pixi", "run", "-e", name}, options...)...))) + "\n"
		}
	}
	return script
}
