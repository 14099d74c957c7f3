package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
)

// maxSteps is the most steps that a cell may have, with its actions inlined.
const maxSteps = cifile.MaxSteps

// A stepper evaluates the steps of one cell.
type stepper struct {
	*scope
	cell   *Cell
	events []object
	// env has the job's variables, with what earlier steps wrote to GITHUB_ENV.
	env map[string]string
	ids map[string]bool
	// checkout is the folder of GitHub's workspace that the repository is checked out in.
	checkout string
	// scripts has the steps that are scripts, as they were written.
	scripts []Script
}

// A frame is a list of steps: a job's, or a composite action's.
type frame struct {
	file       *file
	chain      []string
	shell, cwd string
	// steps is the context of that name; env and assumed come from the step that uses the action.
	steps   object
	env     map[string]string
	assumed string
}

func (w *stepper) steps(at frame, steps []*actionlint.Step) {
	steps, cancelled := at.file.sequence(steps)
	for _, source := range steps {
		if len(w.cell.Steps) >= maxSteps {
			w.fail(fmt.Errorf("it has more than %d steps", maxSteps))
		}
		if w.fail(w.spend()); w.err != nil {
			return
		}
		w.contexts["steps"] = at.steps
		visible := maps.Clone(w.env)
		maps.Copy(visible, at.env)
		w.contexts["env"] = envContext(visible)
		own := w.variables(source.Env)
		if len(own) > 0 {
			maps.Copy(visible, own)
			w.contexts["env"] = envContext(visible)
		}
		for name := range at.env {
			own[name] = visible[name]
		}
		step := Step{Name: plain(w.string(source.Name)), Source: at.file.source(source.Pos), Assumed: at.assumed, Optional: w.flag(source.ContinueOnError)}
		switch holds, sure := w.condition(source.If); {
		case !holds:
			step.Skipped, step.OnOtherEvent = strings.Join(strings.Fields(source.If.Value), " "), w.holdsOnOtherEvent(source.If)
		case !sure:
			step.Assumed = strings.Join(strings.Fields(source.If.Value), " ")
			step.Guard = w.guard(step.Assumed)
		}
		var produced any
		switch exec := source.Exec.(type) {
		case *actionlint.ExecRun:
			if exec.Run != nil {
				step.Source = at.file.source(exec.Run.Pos)
			}
			step.ID, step.Secret = w.id(value(source.ID)), usesSecret(exec.Run, source.Env)
			cwd := cmp.Or(w.string(exec.WorkingDirectory), at.cwd)
			w.script(&step, w.string(exec.Run), cmp.Or(w.string(exec.Shell), at.shell), cwd, own, visible)
			w.declare(value(exec.Run), step, !vague(cwd))
			produced = w.handovers(step)
			w.leaveCheckout(&step)
			if at.file.detached(source, cancelled) {
				step.Run = detach(source.ID.Value, step.Run)
			}
			w.cell.Steps = append(w.cell.Steps, step)
		case *actionlint.ExecAction:
			produced = w.action(at, step, exec, own, visible)
		case *cancelStep:
			step.Run = cancel(exec.id)
			w.cell.Steps = append(w.cell.Steps, step)
		default:
			step.Uses, step.Purpose = cmp.Or(strings.Join(slices.Sorted(maps.Keys(at.file.fields(source.Pos))), ", "), "an empty step"), pipeline.Unreadable
			w.cell.Steps = append(w.cell.Steps, step)
		}
		outcome := "success"
		if step.Skipped != "" {
			outcome, produced = "skipped", nil
		}
		at.steps[strings.ToLower(value(source.ID))] = object{"outcome": outcome, "conclusion": outcome, "outputs": produced}
	}
}

var (
	simpleCondition = regexp.MustCompile(`^(?:\$\{\{ ?)?([\w.-]+) ?(?:(==|!=) ?('[^']*'))? ?(?:\}\})?$`)
	oneVariable     = regexp.MustCompile("^\x00\\$(\\w+)\x00$")
)

func (w *stepper) guard(condition string) string {
	parts := simpleCondition.FindStringSubmatch(condition)
	if parts == nil {
		return ""
	}
	found := oneVariable.FindStringSubmatch(toText(w.evaluate(parts[1])))
	if found == nil {
		return ""
	}
	return fmt.Sprintf(`[ "${%s,,}" %s %s ] || exit 0`, found[1], cmp.Or(parts[2], "!="), strings.ToLower(cmp.Or(parts[3], "''")))
}

var notInID = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func (w *stepper) id(wanted string) string {
	if wanted == "" {
		return ""
	}
	base := notInID.ReplaceAllString(wanted[:min(len(wanted), 56)], "_")
	id := base
	for n := 2; w.ids[id]; n++ {
		id = fmt.Sprintf("%s-%d", base, n)
	}
	w.ids[id] = true
	return id
}

// action adds the steps that stand for one that uses an action, and returns its outputs.
func (w *stepper) action(at frame, step Step, exec *actionlint.ExecAction, own, visible map[string]string) any {
	uses, ref, _ := strings.Cut(value(exec.Uses), "@")
	step.Uses, step.With = strings.ToLower(uses), map[string]string{}
	inputs := object{}
	for name, input := range exec.Inputs {
		text := w.string(input.Value)
		inputs[name], step.With[name] = text, plain(text)
	}
	if f := w.compositeOf(at, step, value(exec.Uses)); f.isComposite() {
		return w.composite(frame{file: f, chain: append(slices.Clip(at.chain), f.name), steps: object{}, env: own, assumed: step.Assumed}, inputs)
	}
	if repository := step.With["repository"]; step.Uses == "actions/checkout" && step.Skipped == "" && (repository == "" || repository == w.repo.Slug) {
		step.Known, w.checkout = true, step.With["path"]
	}
	produced := w.setup(&step, ref, inputs, own, visible)
	if !step.Known {
		step.Purpose, step.Artifact = cifile.PurposeOf(step.Uses), w.artifact(step, inputs)
	}
	w.cell.Steps = append(w.cell.Steps, step)
	return outputs(func(name string) any {
		if strings.Contains(name, "cache") {
			return nil
		}
		return cmp.Or(produced[name], unknown("the output "+name+" of "+uses))
	})
}

// compositeOf returns the file of the action that a step uses, if that is to be looked into. Of other repositories'
// actions, those are not that SAG knows, or whose names say that a plan does without them.
func (w *stepper) compositeOf(at frame, step Step, uses string) *file {
	from, folder := at.file.from, strings.TrimPrefix(uses, "$/")
	switch purpose := cifile.PurposeOf(step.Uses); {
	case step.Skipped != "":
		return nil
	case strings.HasPrefix(uses, "./"):
		from, folder = w.local(), w.relative(uses)
	case folder != uses:
	case w.known(step.Uses) != nil || purpose != pipeline.Unclear || strings.HasPrefix(step.Uses, "actions/"):
		return nil
	default:
		return w.remoteComposite(at.chain, uses)
	}
	// An action that an earlier step fetches is not in the repository.
	if name := from.actionIn(folder); name != "" {
		return w.enter(at.chain, from, name, true)
	}
	return nil
}

func (w *stepper) composite(inner frame, inputs object) object {
	outer := maps.Clone(w.contexts)
	defer func() { w.contexts = outer }()
	for name, input := range inner.file.action.Inputs {
		if name = strings.ToLower(name); inputs[name] == nil {
			inputs[name] = toText(w.expand(input.Default))
		}
	}
	github, _ := outer["github"].(object)
	github = maps.Clone(github)
	folder := path.Join(w.workspace, path.Dir(inner.file.name))
	github["action_path"], inner.env["GITHUB_ACTION_PATH"] = folder, folder
	w.contexts["inputs"], w.contexts["github"] = inputs, github
	w.steps(inner, inner.file.Jobs["runs"].Steps)
	produced := object{}
	for name, output := range inner.file.action.Outputs {
		produced[strings.ToLower(name)] = w.expand(output.Value)
	}
	return produced
}

// relative turns a path in GitHub's workspace into one relative to the checkout.
func (w *stepper) relative(name string) string {
	name = path.Clean(plain(name))
	if name == w.workspace || strings.HasPrefix(name, w.workspace+"/") {
		name = path.Clean("./" + name[len(w.workspace):])
	}
	checkout := path.Clean(w.checkout)
	switch {
	case checkout == "." || path.IsAbs(name):
		return name
	case name == checkout || strings.HasPrefix(name, checkout+"/"):
		return path.Clean("./" + name[len(checkout):])
	}
	return path.Join("..", name)
}

// handovers notes what a script writes to GITHUB_ENV, and returns what it writes to GITHUB_OUTPUT.
func (w *stepper) handovers(step Step) outputs {
	if step.Skipped == "" {
		for name, text := range written(step, "GITHUB_ENV") {
			w.env[name] = cmp.Or(text, deferred(name))
		}
	}
	known := written(step, "GITHUB_OUTPUT")
	return func(name string) any {
		for spelt, text := range known {
			if strings.EqualFold(spelt, name) {
				return cmp.Or(text, deferred(ledger.OutputVariable(step.ID, spelt)))
			}
		}
		return deferred(ledger.OutputVariable(step.ID, name))
	}
}
