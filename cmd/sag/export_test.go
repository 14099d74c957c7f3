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
			run("sag", "export", card.Record, "--out", ".")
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
