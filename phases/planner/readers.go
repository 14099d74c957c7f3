package planner

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/sag/sag/ci/azure"
	"github.com/sag/sag/ci/circleci"
	"github.com/sag/sag/ci/gitlab"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ci/travis"
	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
)

// Readers returns the standard readers of CI systems. The first whose jobs run tests is followed.
func Readers() []pipeline.Reader {
	return []pipeline.Reader{workflow.Reader{}, gitlab.Reader{}, circleci.Reader{}, azure.Reader{}, travis.Reader{}}
}

// A reading is what came of the repository's CI.
type reading struct {
	// drafts has the cells that can be followed, the best first.
	drafts []*draft
	// blocked has those that cannot be, and skipped one of each job that does not run on Linux for a push or a pull request.
	blocked, skipped []*draft
	// Each has sentences: on what could not be read, on jobs with tests that cannot be followed, and on systems that were of no use.
	unread, obstacles, unused []string
}

func (r *repository) readCI() (found reading) {
	for _, reader := range r.readers {
		system := reader.System()
		if place := system.Find(r.checkout.FS); place == "" {
			continue
		} else if len(found.drafts) > 0 {
			found.unused = append(found.unused, fmt.Sprintf("%s was not used, because %s runs tests.", place, found.drafts[0].system.Name))
			continue
		}
		jobs, unread := pipeline.Read(reader, r.checkout)
		own := r.fromJobs(system, jobs, len(unread) > 0)
		found.drafts, found.blocked, found.skipped = own.drafts, append(found.blocked, own.blocked...), append(found.skipped, own.skipped...)
		found.unread, found.obstacles = append(found.unread, unread...), append(found.obstacles, own.obstacles...)
		if len(own.drafts)+len(unread)+len(own.obstacles) == 0 {
			found.unused = append(found.unused, fmt.Sprintf("No %s runs tests on Linux for a push or a pull request.", system.Noun))
		}
	}
	return found
}

// otherCI has the files of well-known CI systems.
var otherCI = []string{
	".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", "azure-pipelines.yml", "Jenkinsfile", "bitbucket-pipelines.yml", "circle.yml",
	".buildkite", ".cirrus.yml", ".drone.yml", ".woodpecker.yml", ".woodpecker", "appveyor.yml", ".appveyor.yml", ".semaphore", ".teamcity",
	".builds", ".build.yml", ".zuul.yaml", ".taskcluster.yml", ".forgejo/workflows", ".gitea/workflows", "buildspec.yml", "cloudbuild.yaml", "wercker.yml",
}

// withoutReader has a sentence for each file of a CI system that no reader knows.
func (r *repository) withoutReader() (notes []string) {
	for _, name := range otherCI {
		if r.top.Has(name) && !slices.ContainsFunc(r.readers, func(reader pipeline.Reader) bool { return slices.Contains(reader.System().Paths, name) }) {
			notes = append(notes, name+" was not read: SAG has no reader for that CI system.")
		}
	}
	return notes
}

// cells returns the cells of every CI system that the repository uses.
func (r *repository) cells() (cells []pipeline.Cell) {
	for _, reader := range r.readers {
		if reader.System().Find(r.checkout.FS) != "" {
			jobs, _ := pipeline.Read(reader, r.checkout)
			cells = append(cells, pipeline.Cells(jobs)...)
		}
	}
	return cells
}

// Secrets names the variables to which the repository's CI gives a secret. In a plan they are empty.
func Secrets(fsys fs.FS, repo ledger.Repository, ecosystems []ecosystem.Ecosystem, readers ...pipeline.Reader) (names []string) {
	for _, cell := range newRepository(fsys, repo, ecosystems, readers...).cells() {
		names = lists.AppendNew(names, cell.Secrets...)
	}
	return names
}
