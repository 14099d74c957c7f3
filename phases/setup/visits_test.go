package setup_test

import (
	"testing"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/setup"
)

func TestACallOfSAGsOwnToolsDuringAStepIsNoVisit(t *testing.T) {
	t.Parallel()
	config := setup.Config{Budgets: phases.Budgets{SoftTimeout: time.Millisecond}}
	b := openSteps(t.Context(), t, config, check("a", "touch /tmp/running; until [ -e /tmp/go ]; do sleep 0.02; done; echo 1 >level"))
	if _, err := b.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	b.call("build", `{}`, "Still running")
	b.exec(b.Workspace(), "until [ -e /tmp/running ]; do sleep 0.02; done")
	b.call("search", `{"pattern":"level"}`, "")
	b.exec(b.Workspace(), "touch /tmp/go")
	b.call("build", `{"job":"wait"}`, "1 passed")
	b.ends(ci.Success, 1, "")
}

func TestAWatcherWhoComesBackSpoilsNoGreenRun(t *testing.T) {
	t.Parallel()
	b := openSteps(t.Context(), t, setup.Config{}, check("a", "echo 1 >level"))
	for pass := range 2 {
		if _, err := b.Prepare(t.Context()); err != nil {
			t.Fatal(err)
		}
		place, err := b.config.Reopen(t.Context(), b.Workspace().Info().Name)
		if err != nil {
			t.Fatal(err)
		}
		// It outlasts its workspace, and is not in the next.
		defer place.Close()
		if _, err = place.Command(t.Context(), "bash"); err == nil {
			_, err = b.RunStep(t.Context(), "a")
		}
		if err == nil && pass == 0 {
			err = b.Restart(t.Context(), "a clean pass")
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	b.ends(ci.Success, 3, "while someone else was in the workspace")
}

func TestWhatAShellInstallsBetweenCommandsTurnsNoTestGreen(t *testing.T) {
	t.Parallel()
	b := openSteps(t.Context(), t, setup.Config{}, check("a", "[ -e ~/lib/site-packages/six.py ]"))
	b.call("build", `{}`, "1 failed")
	place, err := b.config.Reopen(t.Context(), b.Workspace().Info().Name)
	if err == nil {
		defer place.Close()
		_, err = place.Command(t.Context(), "bash")
	}
	if err != nil {
		t.Fatal(err)
	}
	b.exec(place, "sleep 1; mkdir -p ~/lib/site-packages; touch ~/lib/site-packages/six.py")
	b.call("build", `{}`, "A clean pass ran")
	b.ends(ci.Partial, 2, "site-packages/six.py")
}
