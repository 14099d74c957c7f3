// Package lifecycle reads the words of a call of Maven or Gradle. Tasks and targets name those two
// tools, so the judge needs this much of them; it imports nothing that would make the judge heavy.
package lifecycle

import (
	"path"
	"slices"
	"strings"
)

// testlessGoals never run tests; testingGoals do, unless the command skips them.
var (
	testlessGoals = map[string][]string{
		"maven": {
			"clean", "validate", "initialize", "generate-sources", "process-sources", "generate-resources",
			"process-resources", "compile", "process-classes", "test-compile", "javadoc:javadoc", "javadoc:jar",
			"checkstyle:check", "spotless:check", "apache-rat:check", "dependency:resolve", "dependency:go-offline",
		},
		"gradle": {
			"clean", "assemble", "classes", "testClasses", "compileJava", "compileTestJava", "compileKotlin", "jar", "war",
			"bootJar", "shadowJar", "installDist", "javadoc", "publishToMavenLocal", "spotlessCheck", "nativeCompile",
		},
	}
	testingGoals = map[string][]string{
		"maven":  {"test", "prepare-package", "package", "integration-test", "verify", "install"},
		"gradle": {"build", "check"},
	}
	skipsTests = map[string][]string{"maven": {"-DskipTests", "-Dmaven.test.skip"}, "gradle": {"-xtest", "--exclude-tasktest"}}
	// cosmetic options change what is printed or cached, and not what is built.
	cosmetic = []string{
		"-B", "--batch-mode", "-ntp", "--no-transfer-progress", "-V", "--show-version", "-e", "--errors", "-q", "--quiet",
		"-U", "--update-snapshots", "-Dstyle.color", "--no-daemon", "--daemon", "--stacktrace", "--info", "-i", "--scan", "--no-scan",
	}
)

// A Call is what a call of Maven or Gradle asks for.
type Call struct {
	Tool       string
	Goals      []string
	skipsTests bool
	// Options are those that choose what is built, sorted.
	Options []string
}

// Read reads the words of a call.
func Read(argv []string) Call {
	call := Call{Tool: Tool(argv[0])}
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		if slices.Contains(strings.Fields(Valued(call.Tool)), word) && i+1 < len(argv) {
			i++
			word += argv[i]
		}
		word = strings.TrimSuffix(word, "=true")
		switch name, _, _ := strings.Cut(word, "="); {
		case !strings.HasPrefix(word, "-"):
			call.Goals = append(call.Goals, word)
		case !slices.Contains(cosmetic, name) && !strings.HasPrefix(name, "--color") && !strings.HasPrefix(name, "--console"):
			call.Options = append(call.Options, word)
			call.skipsTests = call.skipsTests || slices.Contains(skipsTests[call.Tool], word)
		}
	}
	slices.Sort(call.Options)
	return call
}

// Valued lists the options of a tool whose value is the next word.
func Valued(tool string) string {
	if tool == "gradle" {
		return "-x --exclude-task -D -P -p --project-dir -I --init-script -g --gradle-user-home --tests --console --warning-mode --max-workers"
	}
	return "-D --define -P --activate-profiles -f --file -s --settings -gs --global-settings -t --toolchains -pl --projects -rf --resume-from -T --threads -l --log-file --color"
}

// Testless reports whether the words alone show that no test runs. A goal that is not known might run some.
func (c Call) Testless() bool {
	for _, goal := range c.Goals {
		if c.Tool == "gradle" {
			goal = goal[strings.LastIndex(goal, ":")+1:]
		}
		if !slices.Contains(testlessGoals[c.Tool], goal) && (!c.skipsTests || !slices.Contains(testingGoals[c.Tool], goal)) {
			return false
		}
	}
	return len(c.Goals) > 0 || c.skipsTests
}

var programs = map[string]string{"mvn": "maven", "mvnw": "maven", "gradle": "gradle", "gradlew": "gradle"}

// Tool returns "maven" or "gradle" for a program that launches one, such as ./mvnw or mvn-3.9.9, and else "".
func Tool(program string) string {
	name, version, _ := strings.Cut(path.Base(program), "-")
	if strings.Trim(version, "0123456789.") != "" {
		return ""
	}
	return programs[name]
}
