package testenv_test

import (
	"strings"
	"testing"
)

// The README's first command compiles all that cmd/sag imports. docs/speed.md says how to measure that.
func TestTheCommandCompilesNoHeavyClientLibrary(t *testing.T) {
	all := deps(t)["cmd/sag"]
	if len(all) == 0 {
		t.Fatal("cmd/sag has no dependencies")
	}
	for _, dep := range all {
		for _, heavy := range []string{"openai/openai-go", "anthropics/anthropic-sdk-go", "google/go-github", "k8s.io/", "google.golang.org/"} {
			if strings.Contains(dep, heavy) {
				t.Errorf("cmd/sag pulls in %s; a few requests with net/http compile in a fraction of its time", dep)
			}
		}
	}
}
