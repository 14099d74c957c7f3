package harvest

import (
	"strings"
	"testing"

	"github.com/sag/sag/internal/builtin"
)

func TestATaskLosesWhatThePlannerStrips(t *testing.T) {
	for script, want := range map[string]string{
		"./gradlew build artifactoryPublish --scan":                                                    "./gradlew build",
		"./gradlew closeAndReleaseRepository\nmvn jib:build\nmake deploy\nnpm publish\n./ci.sh upload": "",
		"mvn verify nexus-staging:release checkstyle:check -Prelease":                                  "mvn verify checkstyle:check -Prelease",
		"mvn checkstyle:check": "mvn checkstyle:check",
	} {
		var kept []string
		for _, c := range commandsOf(builtin.Set(), script, ".", nil) {
			if c.leftOut == "" {
				kept = append(kept, c.script)
			}
		}
		if got := strings.Join(kept, "; "); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}
