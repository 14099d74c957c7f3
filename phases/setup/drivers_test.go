package setup

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
)

// unable is a driver that answers, and cannot make a workspace.
type unable struct {
	sandbox.Driver
	name string
}

func (d unable) Name() string { return d.name }

func (d unable) Create(context.Context, sandbox.Spec) (sandbox.Workspace, error) {
	return nil, errors.New("the reason of " + d.name)
}

func TestAutoTakesTheNextDriver(t *testing.T) {
	var console strings.Builder
	config := Config{LogDir: t.TempDir(), CacheDir: t.TempDir(), Console: &console, connected: &sync.Map{}}
	request := Request{Location: testenv.Root() + "/examples/samples/tide", Remove: true, ColdCache: true}
	config.connected.Store("docker", unable{name: "docker"})
	config.connected.Store("bubblewrap", unable{name: "bubblewrap"})
	_, err := Open(t.Context(), config, request)
	if err == nil || !strings.Contains(err.Error(), "the reason of docker") || !strings.Contains(err.Error(), "the reason of bubblewrap") {
		t.Errorf("with no driver that can: %v", err)
	}
	if left, _ := os.ReadDir(config.LogDir); len(left) > 1 || len(left) == 1 && left[0].IsDir() {
		t.Errorf("it left %v", left)
	}

	console.Reset()
	config.connected.Store("bubblewrap", testenv.Bubblewrap(t))
	session, err := Open(t.Context(), config, request)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := session.Finish(t.Context(), nil); err != nil || session.Evidence().Start.Driver != "bubblewrap" || !strings.Contains(console.String(), "the reason of docker") {
		t.Errorf("on %s, %v:\n%s", session.Evidence().Start.Driver, err, &console)
	}
}
