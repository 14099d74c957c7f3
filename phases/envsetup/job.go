package envsetup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/recipe"
)

// ErrCutOff is wrapped when an outage of the sandbox or the provider stopped one of a job's runs.
var ErrCutOff = errors.New("a run was cut off")

// Run carries a job through: it is Prepare and then Publish. An error means that the job could not
// start or was cut off, and may be run again; a job that came to an end has an Outcome instead.
func Run(ctx context.Context, config Config, job Job) (Result, error) {
	result, err := Prepare(ctx, config, job)
	if err == nil {
		err = Publish(ctx, config, &result)
	}
	return result, err
}

// Prepare takes a job as far as its validated branch, which it pushes, or leaves in the folder.
func Prepare(ctx context.Context, config Config, request Job) (Result, error) {
	if err := request.Check(); err != nil {
		return Result{}, err
	}
	if err := (&recipe.Environment{Extends: request.Environment}).Check(config.Setup.Rules()); err != nil {
		return Result{}, err
	}
	request.ID, request.Harness = cmp.Or(request.ID, strings.ToLower(rand.Text()[:8])), cmp.Or(request.Harness, config.Setup.Actor)
	j, err := config.newJob(request)
	if err != nil {
		return Result{}, err
	}
	defer j.close()
	err = j.prepare(ctx)
	if j.meter != nil {
		j.result.Spent = j.meter.Spending
	}
	return j.result, err
}

// A job is a Job under way.
type job struct {
	Job
	config Config
	place  place
	meter  *meter
	result Result
	// base is the default branch, and start what the job commits on: base, or its own branch if that
	// is there. first is start with the environment that the job names.
	base, start, first *git.Source
	sources            []*git.Source
}

func (c Config) newJob(request Job) (*job, error) {
	at, err := c.locate(request.Repo)
	return &job{Job: request, config: c, place: at, result: Result{Repo: at.slug}}, err
}

// hold keeps a Source until the job ends.
func (j *job) hold(source *git.Source, err error) (*git.Source, error) {
	if err == nil {
		j.sources = append(j.sources, source)
	}
	return source, err
}

func (j *job) close() {
	for _, source := range j.sources {
		source.Close()
	}
}

func (j *job) end(outcome Outcome, format string, args ...any) {
	j.result.Outcome, j.result.Summary = outcome, fmt.Sprintf(format, args...)
}

func (j *job) prepare(ctx context.Context) (err error) {
	if j.base, err = j.hold(j.config.fetch(ctx, j.place, "")); err != nil {
		return err
	}
	if err := j.findEarlier(ctx); err != nil || j.result.Outcome != "" {
		return err
	}
	if j.Mode == ModeDrift {
		if err := j.checkDrift(ctx); err != nil || j.result.Outcome != "" {
			return err
		}
	}
	if err := j.begin(ctx); err != nil {
		return err
	}
	last, err := j.pursueGoal(ctx)
	if err == nil && j.result.Outcome == Failed {
		last, err = j.followWorkflow(ctx)
	}
	for _, request := range j.result.Secrets {
		err = cmp.Or(err, j.config.Secrets.Request(j.place.key, request))
	}
	if err != nil || j.result.Outcome != "" {
		return err
	}
	return j.push(ctx, last)
}

// pursueGoal has a goal stated and made to work. It returns the draft that passed, or ends the job.
func (j *job) pursueGoal(ctx context.Context) (_ *draft, err error) {
	var why string
	if j.result.Goal, why, err = j.stateGoal(ctx); why != "" {
		j.end(Failed, "%s", why)
	}
	if j.result.Goal == nil {
		return nil, err
	}
	for _, c := range j.result.Goal.Commands {
		if c.Core {
			c.ID += " (core)"
		}
		j.config.tell(StageGoal, "", "%s: %s", c.ID, brief(c.Command))
	}
	return j.work(ctx)
}

// followWorkflow gives a job that failed on the commands of an earlier file a second goal, from the
// workflow. Manifests will not do: they could show fewer tests than the file ran.
func (j *job) followWorkflow(ctx context.Context) (_ *draft, err error) {
	file, _ := j.config.Setup.Environment(j.first.FS())
	if file == nil || len(file.Verify) == 0 {
		return nil, nil
	}
	file.Install, file.Start, file.Verify, file.VerifyReports = nil, nil, nil, nil
	if j.first, err = j.hold(j.start.Commit(ctx, map[string]string{recipe.EnvironmentFile: string(file.YAML())}, title)); err != nil {
		return nil, err
	}
	plans, _, _ := j.config.plans(j.first.FS(), j.first.Repository())
	if len(plans) == 0 || plans[0].Basis != ledger.BasisWorkflow {
		return nil, nil
	}
	earlier, note := j.result.Summary, "The earlier file's commands could not be made to work, so the goal was stated again from "+plans[0].Cell+"."
	j.config.tell(StageGoal, "", "%s", note)
	j.result.Outcome, j.result.Validation = "", nil
	last, err := j.pursueGoal(ctx)
	if last != nil {
		last.validation.Notes = append(last.validation.Notes, note)
	} else {
		j.result.Summary = earlier + "\n" + note + "\n" + j.result.Summary
	}
	return last, err
}

// begin finds the commit to work on, and the model.
func (j *job) begin(ctx context.Context) (err error) {
	own, err := j.base.Branches(ctx, BranchPrefix, false)
	if j.start = j.base; err == nil && own[BranchPrefix+j.ID] != "" {
		j.start, err = j.hold(j.config.fetch(ctx, j.place, own[BranchPrefix+j.ID]))
	}
	if err != nil {
		return err
	}
	files := map[string]string{}
	if file, _ := j.config.Setup.Environment(j.start.FS()); j.Environment != "" && (file == nil || file.Extends != j.Environment) {
		file = cmp.Or(file, &recipe.Environment{})
		file.Extends = j.Environment
		files[recipe.EnvironmentFile] = string(file.YAML())
	}
	if j.first, err = j.hold(j.start.Commit(ctx, files, title)); err != nil {
		return err
	}
	if len(j.config.Parts) > 0 {
		plans, _, err := j.config.plans(j.first.FS(), j.first.Repository())
		if err != nil {
			return err
		} else if plans[0].Basis == ledger.BasisEnvironment {
			return fmt.Errorf("%s has a verify, which makes the repository one part: remove that, or leave --part out", recipe.EnvironmentFile)
		}
	}
	j.meter, err = j.config.newMeter(ctx, j.Job)
	return err
}

// checkDrift ends the job if the merged file validates.
func (j *job) checkDrift(ctx context.Context) error {
	v, err := j.build(ctx, j.base, StageDrift, false)
	if err == nil && v.Passed() {
		j.result.Validation, j.result.Validations = v, 1
		j.end(NoChanges, "The environment file still validates at %.12s.", v.Commit)
	}
	return err
}

// work lets set-up and validation take turns, and returns the draft that passed, or ends the job.
func (j *job) work(ctx context.Context) (*draft, error) {
	var failed []*draft
	for retries := max(cmp.Or(j.config.Retries, 5), 0); ; {
		d, why, err := j.setUp(ctx, failed)
		if err != nil {
			return nil, err
		} else if d == nil {
			j.fail(why)
			return nil, nil
		}
		if d.source, err = j.hold(j.start.Commit(ctx, d.files, title+"\n\nWritten by sag env setup, for validation in a clean sandbox.\n")); err != nil {
			return nil, err
		}
		j.config.tell(StageSetup, "", "committed as %.12s; only its validation can confirm it", d.source.Repository().Commit)
		j.result.Validations++
		if d.validation, err = j.validate(ctx, trial{stage: StageValidation, source: d.source, draft: d}); err != nil {
			return nil, err
		}
		d.validation.Notes = append(d.validation.Notes, d.leftOut...)
		if parts := j.config.Parts; len(parts) > 0 {
			d.validation.Notes = append(d.validation.Notes, "The file covers only the part "+strings.Join(parts, " and ")+". Once it is merged, `sag project` runs no other.")
		}
		if j.result.Validation = d.validation; len(d.validation.Problems) == 0 {
			return d, nil
		}
		if failed = append(failed, d); len(failed) > retries {
			j.fail([]string{"No retry is left.", nextStep(d.validation.next())})
			return nil, nil
		}
	}
}

// fail ends the job with all that is missing.
func (j *job) fail(why []string) {
	lines := []string{"The repository could not be set up, so there was no file to validate."}
	if n := j.result.Validations; n > 0 {
		lines[0] = "There is no validated environment after " + text.Plural(n, "validation") + "."
	}
	if v := j.result.Validation; v != nil {
		lines = append(lines, v.Problems...)
	}
	j.end(Failed, "%s", strings.Join(slices.Concat(lines, j.result.secretLines(), why), "\n"))
}

// nextStep is the last line of a failure's summary.
func nextStep(advice string) string { return "Next: " + advice }

func (r *Result) secretLines() (lines []string) {
	for _, request := range r.Secrets {
		lines = append(lines, fmt.Sprintf("The secret %s is needed; it blocks %s.", request.Name, cmp.Or(strings.Join(request.Blocks, ", "), "no command")))
	}
	return lines
}
