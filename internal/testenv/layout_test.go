package testenv_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sag/sag/internal/testenv"
)

const module = "github.com/sag/sag/"

// deps maps each package of the module, by its short name, to all that it depends on.
func deps(t *testing.T) map[string][]string {
	cmd := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	cmd.Dir = testenv.Root()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "")) {
		words := strings.Fields(line)
		packages[words[0]] = words[1:]
	}
	return packages
}

func TestImportsRunOneWay(t *testing.T) {
	level := map[string]int{
		"ledger": 1, "trajectory": 2, "ci": 2, "sandbox": 2, "advisor": 2, "resultcard": 3, "report": 4, "phases": 4, "cmd": 5, "examples": 5,
	}
	top := func(pkg string) string { name, _, _ := strings.Cut(pkg, "/"); return name }
	for pkg, all := range deps(t) {
		for _, dep := range all {
			if level[top(pkg)] > 0 && level[top(dep)] > level[top(pkg)] {
				t.Errorf("%s depends on %s, which is above it", pkg, dep)
			}
			if strings.HasPrefix(dep, pkg+"/") && !strings.Contains(dep, "/internal/") {
				t.Errorf("%s depends on its own subpackage %s", pkg, dep)
			}
		}
	}
}

func TestLightPackagesStayLight(t *testing.T) {
	drivers := []string{"docker", "k8s.io", "sandbox/bubblewrap", "openai", "anthropic"}
	light := append([]string{"langchaingo", "actionlint", "ci/workflow", "ledger/tooling"}, drivers...)
	all := deps(t)
	for pkg, barred := range map[string][]string{
		"ledger": light, "trajectory": light, "ci": light, "resultcard": light, "report": light, "phases": drivers,
	} {
		for _, dep := range all[pkg] {
			if slices.ContainsFunc(barred, func(word string) bool { return strings.Contains(dep, word) }) {
				t.Errorf("%s pulls in %s", pkg, dep)
			}
		}
	}
}

func TestTheTopLevelIsFixed(t *testing.T) {
	allowed := strings.Fields("ledger trajectory resultcard report phases advisor sandbox ci examples cmd internal docs " +
		"go.mod go.sum doc.go README.md LICENSE CHANGELOG.md")
	ignored, err := os.ReadFile(testenv.Root() + "/.gitignore")
	if err != nil {
		t.Fatal(err)
	}
	entries, err := os.ReadDir(testenv.Root())
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && !slices.Contains(allowed, name) && !strings.Contains(string(ignored), "/"+name) {
			t.Errorf("%s does not belong at the top level", name)
		}
	}
}
