package harvest

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/ledger"
)

func TestACalledJobKeepsItsWorkingDirectory(t *testing.T) {
	const top, called = workflow.Folder + "/ci.yml", workflow.Folder + "/called.yml"
	files := &remoteFiles{files: fstest.MapFS{}, fetch: func(name string) (string, error) {
		return map[string]string{
			top:    "jobs: {a: {uses: ./" + called + "}, b: {uses: ./" + called + "}, c: {uses: other/repository/" + called + "@v1}}",
			called: "jobs: {test: {steps: [{run: mvn verify, working-directory: backend, continue-on-error: true, if: hashFiles('pom.xml')}]}}",
		}[name], nil
	}}
	declared, err := workflow.ReadDeclared(files, ledger.Repository{}, top)
	if err != nil || !cmp.Equal(files.asked, []string{top, called}) {
		t.Fatalf("asked for %q: %v", files.asked, err)
	}
	for name, local := range map[string]bool{"a / test": true, "c / test": false} {
		step := &logStep{script: "mvn verify"}
		j := &job{name: name, log: &jobLog{steps: []*logStep{step}}}
		j.matchScripts(declared, top)
		if noted := strings.Contains(strings.Join(j.notes, ""), "unknown"); (step.cwd == "backend") != local || step.tolerated != local || noted == local {
			t.Errorf("%s: in %q, tolerated %v, notes %q", name, step.cwd, step.tolerated, j.notes)
		}
	}
}
