package c

import (
	"cmp"
	"path"
	"strings"

	"github.com/sag/sag/internal/shell"
)

// line joins words that an action gives to a program as a shell would read them.
func line(words ...string) string {
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ") + "\n"
}

func cmakeAction(inputs map[string]string) string {
	source := cmp.Or(inputs["source-dir"], ".")
	build := shell.Quote(cmp.Or(inputs["build-dir"], path.Join(source, "build")))
	configure := []string{"cmake -S", shell.Quote(source), "-B", build, inputs["args"]}
	for _, setting := range [][2]string{
		{"generator", "-G"}, {"c-compiler", "-DCMAKE_C_COMPILER="}, {"cxx-compiler", "-DCMAKE_CXX_COMPILER="}, {"c-flags", "-DCMAKE_C_FLAGS="}, {"cxx-flags", "-DCMAKE_CXX_FLAGS="},
	} {
		if value := inputs[setting[0]]; value != "" {
			configure = append(configure, shell.Quote(setting[1]+strings.Join(strings.Fields(value), " ")))
		}
	}
	for option := range strings.FieldsSeq(inputs["options"]) {
		configure = append(configure, "-D"+option)
	}
	if inputs["run-build"] == "false" {
		return line(configure...)
	}
	return line(configure...) + line("cmake --build", build, inputs["build-args"])
}

func runCMake(inputs map[string]string) (script string) {
	for _, stage := range [][2]string{{"workflow", "cmake --workflow"}, {"configure", "cmake"}, {"build", "cmake --build"}, {"test", "ctest"}} {
		if preset := inputs[stage[0]+"preset"]; preset != "" {
			// Further arguments are a list in JavaScript.
			script += line(stage[1], "--preset", shell.Quote(preset), strings.NewReplacer("',", "' ", "[", "", "]", "").Replace(inputs[stage[0]+"presetadditionalargs"]))
		}
	}
	return script
}

func mesonBuildAction(inputs map[string]string) string {
	build, verb := shell.Quote(cmp.Or(inputs["directory"], "build")), "compile"
	if inputs["action"] == "test" || inputs["action"] == "coverage" {
		verb = "test"
	}
	return line("meson setup", build, inputs["setup-options"]) + line("meson", verb, "-C", build, inputs["options"])
}
