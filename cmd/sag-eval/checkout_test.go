package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
)

func TestAnAgentFindsNoLaterCommit(t *testing.T) {
	b := newBench(t, "tide", `{"id":"build","runner":"shell","argv":["sh","build.sh"]}`, map[string]string{"build.sh": "true\n"})
	clone := filepath.Join(t.TempDir(), "tide")
	const later = `cd "$0"; echo sesame >fix; git add fix; git -c user.name=test -c user.email=test@example.com commit -qm fix; git tag v2; git clone -q . "$1"`
	if out, err := exec.Command("sh", "-ec", later, b.repo, clone).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	b.repo = clone
	const agent = `test "$(git rev-parse origin/HEAD)" = "$(git rev-parse HEAD)" && test -z "$(git tag)" &&
		! git cat-file --batch-all-objects --batch | grep -q sesame`
	card, _ := b.observe(t, 1, agent)
	e, err := ci.Load(card.Record)
	if err != nil {
		t.Fatal(err)
	}
	if last := e.Pass.Receipts[len(e.Pass.Receipts)-1]; last.Exit != 0 {
		t.Errorf("the agent saw the later commit: %+v", last)
	}

	if err := os.WriteFile(filepath.Join(b.repo, "build.sh"), []byte("false\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"record", "--task", b.task, b.repo}, {"observe", "--task", b.task, b.repo, "--", "true"}} {
		if _, errs := eval(t, 2, args...); !strings.Contains(errs, "uncommitted changes to build.sh") {
			t.Errorf("%s said %s", args[0], errs)
		}
	}
}
