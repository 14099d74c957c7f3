package ci

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/lifecycle"
)

func scriptOf(steps []StepResult) string {
	var commands []string
	for _, step := range steps {
		commands = append(commands, step.Command)
	}
	return strings.Join(commands, "\n")
}

// sameLifecycle says whether the steps' script asks for what CI's command did. Where that calls Maven or
// Gradle, only those calls are compared, without the options that change only what is printed.
func sameLifecycle(command, script string) string {
	if command == "" {
		return "unknown"
	}
	theirs, theirBuilds := commandLines(command)
	ours, ourBuilds := commandLines(script)
	if len(theirBuilds) > 0 {
		theirs, ours = theirBuilds, ourBuilds
	}
	if slices.Equal(theirs, ours) {
		return "same"
	}
	return "different"
}

// commandLines uses no shell parser, which would make the judge heavy, and change what stored records say.
func commandLines(script string) (all, builds []string) {
	script = strings.NewReplacer("\\\n", " ", "&&", "\n", ";", "\n", "'", "", `"`, "").Replace(script)
	for line := range strings.Lines(script) {
		words := strings.Fields(line)
		if len(words) > 0 {
			all = append(all, strings.Join(words, " "))
		}
		if i := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") }); i >= 0 && BuildTool(words[i]) != "" {
			call := lifecycle.Read(words[i:])
			builds = append(builds, strings.Join(slices.Concat([]string{call.Tool}, call.Goals, call.Options), " "))
		}
	}
	return all, builds
}
