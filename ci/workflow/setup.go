package workflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// setup fills in what a step's action provides, and returns the outputs that follow from that.
func (w *stepper) setup(step *Step, ref string, inputs object, own, visible map[string]string) map[string]string {
	var action tooling.Action
	if known := w.known(step.Uses); known != nil {
		action, step.Known = *known, !strings.Contains(step.With["action"], "/") // an action that retries another hides it
	}
	s := &scope{reader: w.reader, contexts: object{"inputs": inputs, "ref": ref}}
	text := func(expression string) string {
		if expression == "" {
			return ""
		}
		if v := s.evaluate(expression); truthy(v) {
			return toText(v)
		}
		return ""
	}
	produced := map[string]string{}
	for _, tool := range w.set.Toolchains {
		name := tool.Name
		if !tool.Input && name != action.Toolchain {
			continue
		}
		specs, file := cmp.Or(toText(inputs[name+"-version"]), toText(inputs[name+"_version"])), step.With[name+"-version-file"]
		if name == action.Toolchain {
			specs = cmp.Or(specs, strings.TrimPrefix(text(action.Spec), name+"@"))
		}
		if vague(specs) {
			step.Wants = append(step.Wants, Want{Name: name, Unknown: true})
			continue
		}
		if specs == "none" || specs == "wrapper" || specs == "" && file == "" && name != action.Toolchain {
			continue
		}
		if specs == "" && file != "" {
			file = w.relative(file)
		}
		for spec := range strings.SplitSeq(strings.TrimSpace(specs), "\n") {
			step.Wants = append(step.Wants, Want{Name: name, Spec: strings.TrimSpace(spec), File: file})
			produced[name+"-version"] = spec
		}
	}
	if action.Tool != "" {
		step.Wants = append(step.Wants, Want{Name: action.Tool, Spec: cmp.Or(step.With["version"], step.With[action.Tool+"-version"])})
	}
	for name := range strings.FieldsSeq(plain(text(action.Apt))) {
		step.Packages = append(step.Packages, ledger.Package{Manager: "apt", Name: name, Source: step.Source})
	}
	for _, name := range slices.Sorted(maps.Keys(action.Env)) {
		if v := text(action.Env[name]); v != "" && !vague(v) && step.Skipped == "" {
			w.env[name], w.cell.Env[name] = v, v
		}
	}
	script := text(action.Run)
	if action.Script != nil {
		script = action.Script(step.With)
	}
	if action.Install != nil {
		var packages []ledger.Package
		packages, script = action.Install(script)
		for _, p := range packages {
			p.Source = step.Source
			step.Packages = append(step.Packages, p)
		}
	}
	if script != "" {
		if strings.Contains(action.Run, "format(") {
			script = strings.Join(strings.Fields(script), " ") // inputs may span lines
		}
		w.script(step, script, "", text(action.Cwd), own, visible)
	}
	w.fail(s.err)
	return produced
}

// known returns what the ecosystems say of an action, or nil.
func (r *reader) known(uses string) *tooling.Action {
	if at := slices.IndexFunc(r.set.Actions, func(a tooling.Action) bool { return strings.Contains(" "+a.Names+" ", " "+uses+" ") }); at >= 0 {
		return &r.set.Actions[at]
	}
	return nil
}
