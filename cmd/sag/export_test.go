//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
)

func TestAnExportedDockerfileBuildsAndPassesTheSameTests(t *testing.T) {
	for sample, summary := range map[string]string{"tide": "Tests run: 3, Failures: 0, Errors: 0, Skipped: 0", "shoal": "3 passed"} {
		t.Run(sample, func(t *testing.T) {
			t.Parallel()
			env := environment(t, "docker", t.TempDir())
			_, err := exec.LookPath("docker")
			testenv.Need(t, err)
			folder := filepath.Join(t.TempDir(), sample)
			if err := os.CopyFS(folder, os.DirFS(filepath.Join(testenv.Root(), "examples", "samples", sample))); err != nil {
				t.Fatal(err)
			}
			run := func(argv ...string) string {
				cmd := exec.Command(argv[0], argv[1:]...)
				cmd.Env, cmd.Dir = append(env, "DOCKER_BUILDKIT=0"), folder
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", argv, err, out)
				}
				return string(out)
			}
			card := launch(t, env, "project", folder, "--rm").card(t, ci.Success)
			run("sh", "-ec", `echo '*.txt.bak' >.dockerignore; mkdir 'my [keys]'; echo x >'my [keys]/notes'
				echo _authToken=sesame | tee 'my [keys]/.npmrc' .env old.txt.bak`)
			if sample == "shoal" { // A printed Dockerfile needs no .dockerignore.
				run("sh", "-c", `sag export "$0" >Dockerfile`, card.Record)
			} else {
				run("sag", "export", card.Record, "--out", ".")
			}
			run("sh", "-c", "echo sesame >prod.env")

			network, image := "--network=default", "sag-test-export-"+sample
			if os.Getenv("SAG_NETWORK") == "host" {
				network = "--network=host"
			}
			run("docker", "build", network, "-t", image, ".")
			if out := run("docker", "run", "--rm", network, image); !strings.Contains(out, summary) {
				t.Errorf("no %q in\n%s", summary, out)
			}
			if out := run("docker", "run", "--rm", network, image, "sh", "-c", "grep -rl sesame .; ls my*"); out != "notes\n" {
				t.Errorf("the image holds:\n%s", out)
			}
		})
	}
}

func TestExportsOfARunUnderTox(t *testing.T) {
	t.Parallel()
	env := environment(t, "docker", t.TempDir())
	_, err := exec.LookPath("docker")
	testenv.Need(t, err)
	// With the sample's name, the images share their first layers with those of the test above.
	folder := filepath.Join(t.TempDir(), "shoal")
	if err := os.CopyFS(folder, os.DirFS(filepath.Join(testenv.Root(), "examples", "samples", "shoal"))); err != nil {
		t.Fatal(err)
	}
	network := "default"
	if os.Getenv("SAG_NETWORK") == "host" {
		network = "host"
	}
	sh := func(script string, args ...string) string {
		t.Helper()
		cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
		cmd.Env, cmd.Dir = append(env, "DOCKER_BUILDKIT=0", "NETWORK="+network, "GIT_CONFIG_COUNT=2",
			"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=test", "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=test@example.com"), folder
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	sh(`printf '[testenv]\ndeps = pytest\ncommands = pytest\n' >tox.ini
		sed -i 's/pip install -e.*/pip install tox/; s/run: pytest/run: tox -e py/' .github/workflows/ci.yml
		git init -q; git add .; git commit -qm first; git tag v1`)
	card := launch(t, env, "project", folder, "--rm").card(t, ci.Success)

	task, err := ci.ParseTask("the export", []byte(sh(`sag export "$1" --format task 2>/dev/null`, card.Record)))
	if err != nil || task.SHA+"\n" != sh("git rev-parse HEAD") || len(task.Steps) != 2 || !strings.HasSuffix(task.Steps[1].Command(), "tox -e py") {
		t.Errorf("the task is %+v: %v", task, err)
	}

	sh(`echo 'sesame = 1' >src/shoal/later.py; git add .; git commit -qm later; git tag v2; echo sesame >notes
		sag export "$1" --format standalone >../Dockerfile; docker build --network "$NETWORK" -t sag-test-export-tox -f ../Dockerfile .`, card.Record)
	if out := sh("docker run --rm --network none sag-test-export-tox"); !strings.Contains(out, "3 passed") {
		t.Errorf("without a network, the image gave:\n%s", out)
	}
	const history = `git tag; git rev-parse HEAD; grep -rl sesame src notes 2>/dev/null; git cat-file --batch-all-objects --batch | grep -c sesame; true`
	if out := sh(`docker run --rm --network none sag-test-export-tox sh -c "$1"`, history); out != "v1\n"+card.Repository.Commit+"\n0\n" {
		t.Errorf("the image holds:\n%s", out)
	}

	// As in ubuntu:24.04, the base has a user 1000. The folder belongs to 1000 too, as most people's do.
	out := sh(`printf 'FROM sag-test-export-tox\nUSER root\nRUN usermod -l ubuntu sag && groupmod -n ubuntu sag\n' | docker build --network none -t sag-test-export-ubuntu -
		sag export "$1" --format devcontainer --out .
		docker build --network "$NETWORK" --build-arg BASE_IMAGE=sag-test-export-ubuntu -t sag-test-export-dev .devcontainer
		tar -c --owner 1000 --group 1000 --numeric-owner . | docker run -i --rm --network "$NETWORK" --user root sag-test-export-dev bash -ec '
			rm -rf ./* ./.??*; tar -xp; setpriv --reuid sag --regid sag --init-groups env -u UV_OFFLINE -u PIP_FIND_LINKS HOME=/home/sag bash -ec "
				bash .devcontainer/install.sh; bash .devcontainer/test.sh; touch saved"'`, card.Record)
	if !strings.Contains(out, "3 passed") {
		t.Errorf("the devcontainer gave:\n%s", out)
	}
}
