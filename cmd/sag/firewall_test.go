//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/netlab"
)

// intranet is a project whose one step needs a host on the private network, and its git remote's.
// It counts no tests, so a run in which the step passes is partial.
const intranet = `mkdir -p "$1/.github/workflows" && cd "$1"
cat >.github/workflows/ci.yml <<'END'
on: push
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: bash test.sh
END
echo 'curl -sSf http://git.corp.test/ && curl -sSf http://wiki.corp.test/' >test.sh
git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm sample
git remote add origin git@git.corp.test:group/team/intranet.git`

func TestARefusalNamesTheLineThatOpensTheHost(t *testing.T) {
	const driver = "bubblewrap" // Package firewall tests Docker's rules, which takes an engine of its own.
	if !netlab.Enter(t, driver, map[string]string{"wiki.corp.test": "10.9.1.1", "git.corp.test": "10.9.0.2"}) {
		return
	}
	project, file := t.TempDir(), filepath.Join(t.TempDir(), "config.yaml")
	netlab.Run(t, intranet, project)
	env := append(environment(t, driver, t.TempDir()), "SAG_CONFIG="+file)
	run := func(configuration, mode string) *process {
		if err := os.WriteFile(file, []byte(configuration), 0o600); err != nil {
			t.Fatal(err)
		}
		return launch(t, append(env, "SAG_NETWORK="+mode), "project", "--rm", project)
	}

	const line = `allow_hosts: ["wiki.corp.test"]`
	refused := run("", "")
	if card := refused.card(t, ci.Failed); !strings.Contains(card.Next, file+": "+line) || !strings.Contains(refused.stderr.String(), "! The sandbox was kept from wiki.corp.test") {
		t.Errorf("the card advises %q, and the stream is\n%s", card.Next, &refused.stderr)
	}
	run(line, "").card(t, ci.Partial)
	run("", "local").card(t, ci.Partial)
	if card := run(line, "none").card(t, ci.Failed); !strings.Contains(card.Next, "git.corp.test. SAG_NETWORK=none") {
		t.Errorf("the card advises %q", card.Next)
	}
}
