package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// What counts against a cell. Toolchain versions add their rank, and test commands a point for every two words.
const (
	costUnnamed       = 7
	costUnknownAction = 8
	costService       = 10
	costSideFile      = 15
	costUnknownValue  = 20
	costSideJob       = 30
	costGuess         = 35
	costUnavailable   = 45
	costSubset        = 50
	costOtherProject  = 60
	costOtherMachine  = 80
	costOptional      = 100
	costVariant       = 150
	costLostTests     = 200

	// costManifests is what the manifests' plan counts as where the repository's main job may be one that cannot be followed.
	costManifests = 75
	// maxGap is how much worse than the best a runner-up may be. It is less than what narrower tests cost.
	maxGap       = 28
	maxRunnersUp = 4
)

var (
	mainJob  = lazy.Compile(`(?i)(?:^|/ )(?:(?:run|unit|build|and|linux|ubuntu|unix|ci|tests?|check|verify|stable)[-_ ]?)+$`)
	sideName = lazy.Compile(`(?i)nightly|miri|[tam]san|sanitiz|valgrind|fuzz|bench|perf|e2e|end-to-end|integration|downstream|release|publish|deploy|snapshot|docs?\b|cover|` +
		`minim|msrv|oldest|lowest|legacy|compat|wasm|android|native|cross|sonar|codeql|lint|example|browser|debug|smoke|canary|\bold\b|types|loom|redistrib|plugin|sdist|wheels?\b|pre-?release`)
	// otherMachine matches runners and targets that are not the sandbox's kind of machine.
	otherMachine = lazy.Compile(`(?i)\b(?:arm(?:64|v\d\w*)?|aarch64|i[36]86|386|x86|s390x|ppc64\w*|powerpc\w*|riscv\w*|mips\w*|wasm\w*|musl\w*|alpine|android|\w+bsd|gpu|cuda)\b`)
	foreignHost  = lazy.Compile(`^(?:git (?:clone|.*fetch)|curl|wget|brew|snap|sed -i) `)
)

// rank adds to the draft's cost what its steps up to the last test, and its names, say.
func (d *draft) rank(edits []classify.Rewritten) {
	var narrow, guessed, foreign = true, true, false
	words := 0
	for _, e := range edits {
		guessed = guessed && (e.Purpose != tooling.Tests || e.Guessed)
		narrow = narrow && (e.Purpose != tooling.Tests || slices.ContainsFunc(e.Kept, func(c classify.Statement) bool { return c.Purpose == tooling.Tests }))
		for _, c := range e.Kept {
			foreign = foreign || foreignHost.MatchString(c.Line)
			if c.Purpose == tooling.Tests {
				narrow = narrow && d.top.Set.Cells.Subset.Match(c.Line)
				words = max(words, min(strings.Count(c.Line, " "), 20))
			}
		}
	}
	worst, unavailable := 0, false
	for _, tool := range d.plan.Toolchains {
		described, _ := d.top.Set.Toolchain(tool.Name)
		rank, available := described.Releases.Rank(tool.Version, d.top.Day())
		worst, unavailable = max(worst, min(rank, 25)), unavailable || !available
		d.ranks += rank
	}
	values := slices.Collect(maps.Values(d.cell.Matrix))
	if d.cost < costVariant && slices.ContainsFunc(append(values, d.job.Name, path.Base(d.cell.Container)), d.top.Set.Cells.Variant.Match) {
		d.cost += costVariant // a tool such as tox may be told the version, and fetch it itself
	}
	d.side = sideName.MatchString(d.job.Name) || slices.ContainsFunc(values, sideName.MatchString)
	d.cost += worst + words/2 + len(d.cell.Matrix)
	for cost, applies := range map[int]bool{
		costUnnamed:      !mainJob.MatchString(d.job.Name),
		costService:      len(d.plan.Services) > 0,
		costSideFile:     sideName.MatchString(path.Base(d.job.File)),
		costUnknownValue: foreign,
		costSideJob:      d.side,
		costGuess:        guessed,
		costUnavailable:  unavailable,
		costSubset:       narrow,
		costOtherProject: len(d.projects) > 0 && !slices.ContainsFunc(d.projects, func(p project) bool { return p.Dir == d.projects[0].Dir && d.uses(p) }),
		costOtherMachine: otherMachine.MatchString(d.cell.RunsOn + " " + d.cell.Combination()),
		costOptional:     d.cell.Optional,
	} {
		if applies {
			d.cost += cost
		}
	}
}

func (d *draft) uses(p project) bool { return slices.Contains(d.plan.Ecosystems, p.kind.Name()) }

// fromJobs makes a draft of each cell with tests. With unread set, a file could not be read, and the main job may be in it.
func (r *repository) fromJobs(system pipeline.System, jobs []pipeline.Job, unread bool) (found reading) {
	followed := map[string]bool{}
	for _, job := range jobs {
		if job.Sample != nil {
			if d := r.follow(system, job, *job.Sample, false); d != nil {
				found.skipped = append(found.skipped, d)
			}
		}
		for _, cell := range job.Cells {
			switch d := r.follow(system, job, r.withInherited(jobs, job, withArtifacts(jobs, job, cell)), false); {
			case cell.Remote != "" && !sideName.MatchString(cell.Job):
				obstacle := fmt.Sprintf("it calls %s, which is in another repository (%s)", cell.Remote, cell.Source)
				for _, sentence := range cell.Departures {
					obstacle += "; " + strings.TrimSuffix(sentence, ".")
				}
				found.blocked = append(found.blocked, &draft{repository: r, job: job, cell: cell, obstacle: obstacle, side: !mainJob.MatchString(job.Name)})
			case d == nil:
			case d.selected == nil:
				found.skipped = append(found.skipped, d)
			case d.obstacle != "":
				found.blocked = append(found.blocked, d)
			default:
				found.drafts, followed[cell.Job] = append(found.drafts, d), true
			}
		}
	}
	mainLost := unread
	for _, d := range found.blocked {
		mainLost = mainLost || !d.side && !d.unsupported
		what := "The job " + d.cell.Job
		if followed[d.cell.Job] {
			what = "A matrix entry of the job " + d.cell.Job
		}
		found.obstacles = lists.AppendNew(found.obstacles, what+" was not followed: "+d.obstacle+".")
	}
	for _, d := range found.drafts {
		if d.side && mainLost { // its few tests would pass for the project's
			d.cost += costManifests
		}
	}
	better := func(a, b *draft) int { return cmp.Or(a.cost-b.cost, a.ranks-b.ranks) }
	slices.SortStableFunc(found.drafts, better)
	slices.SortStableFunc(found.blocked, better)
	return found
}

var digits = lazy.Compile(`[\d.]+`)

// testsLike reports whether two drafts have the same test commands, versions apart.
func (d *draft) testsLike(other *draft) bool {
	commands := func(d *draft) (all []string) {
		for _, step := range d.plan.Steps {
			if step.Role == ledger.RoleTest {
				all = append(all, step.Cwd+" "+digits().ReplaceAllString(step.Command+d.top.Set.Selection(step.Env), ""))
			}
		}
		return all
	}
	return slices.Equal(commands(d), commands(other))
}
