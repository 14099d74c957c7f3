package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

func fold(output string, skip int) []ledger.Module {
	build := builtin.Set().NewLogs()
	_ = lines.Each(strings.NewReader(output), func(line []byte) bool {
		build.Line(line[min(skip, len(line)):])
		return true
	})
	return build.Modules()
}

func TestModules(t *testing.T) {
	got := fold(`[INFO] ----< x:core >----
[INFO] Building Tide Core 1.0-SNAPSHOT   [1/2]
[INFO]   from core/pom.xml
[INFO] --- compiler:3.1:compile (default-compile) @ core ---
[INFO] No sources to compile
[INFO] Building jar: /w/core/target/core 1.jar
[INFO] --- maven-surefire-plugin:3.1:test (default-test) @ core ---
[INFO] Reactor Summary:
[INFO] Tide Core 1.0-SNAPSHOT ...... FAILURE [  1.0 s]
[INFO] Tide App .................... SKIPPED
[INFO] BUILD FAILURE
[ERROR] Failed to execute goal org.apache.maven.plugins:maven-surefire-plugin:3.1:test (default-test) on project core: red
> Task :a:b:compileJava
> Task :a:b:test FROM-CACHE
> Task :a:b:compileJava UP-TO-DATE
`, 0)
	want := []ledger.Module{
		{Name: "Tide Core", Path: "core", Status: "failure", Goals: []ledger.Goal{{Name: "compiler:compile", Status: "no-source"}, {Name: "surefire:test", Status: "failed"}}},
		{Name: "Tide App", Status: "skipped"},
		{Name: ":a:b", Status: "success", Goals: []ledger.Goal{{Name: "compileJava", Status: "ran"}, {Name: "test", Status: "from-cache"}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestModulesOfARealReactor(t *testing.T) {
	log, err := os.ReadFile(filepath.Join(testenv.Shared(t, "cilogs"), "maven-reactor-test-error.log"))
	if err != nil {
		t.Fatal(err)
	}
	statuses := map[string]int{}
	for _, module := range fold(string(log), len("2022-03-18T09:25:19.9594518Z ")) {
		statuses[module.Status]++
	}
	if diff := cmp.Diff(map[string]int{"success": 7, "failure": 1, "skipped": 11}, statuses); diff != "" {
		t.Error(diff)
	}
}

func TestReportPlace(t *testing.T) {
	isModule := func(dir string) bool { return dir == "core" || dir == "build" }
	for file, want := range map[string]string{
		"target/surefire-reports/TEST-A.xml":                    "maven . true",
		"core/target/failsafe-reports/TEST-A.xml":               "maven core true",
		"build/target/surefire-reports/jdk8/TEST-A.xml":         "maven build true",
		"lib/a/build/test-results/test/TEST-A.xml":              "gradle lib/a true",
		"core/target/failsafe-reports/failsafe-summary.xml":     "maven core false",
		"target/surefire-reports/junitreports/TEST-A.xml":       "maven . false",
		"target/it/sample/target/surefire-reports/TEST-A.xml":   "maven . false",
		"src/test/resources/target/surefire-reports/TEST-A.xml": "maven src/test/resources false",
		"target/TEST-A.xml":                                     "  false",
	} {
		var place tooling.Place
		ok := false
		for _, name := range []string{"maven", "gradle"} {
			if found, is := builtin.Set().Runner(name).Build.Place(file, isModule); is {
				place, ok = found, true
			}
		}
		if got := fmt.Sprint(place.Runner, " ", place.Module, " ", ok && place.SetAside == ""); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
