package workflow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"
	"go.yaml.in/yaml/v3"
)

// The parser does not know the keys by which steps run side by side, so they are read from the YAML itself.
// Steps that end by themselves run one after another, which needs no waiting. A background step
// that a later one cancels is detached.

// sequence returns steps with each parallel group in its place and without waits, and the IDs of those that are cancelled.
func (f *file) sequence(steps []*actionlint.Step) (flat []*actionlint.Step, cancelled []string) {
	for _, step := range steps {
		fields := f.fields(step.Pos)
		switch group, cancel := fields["parallel"], fields["cancel"]; {
		case step.Exec != nil:
			flat = append(flat, step)
		case group != nil && group.Kind == yaml.SequenceNode:
			for _, node := range group.Content {
				inner := f.parseStep(node)
				if inner.If == nil {
					inner.If = step.If
				}
				flat = append(flat, inner)
			}
		case cancel != nil:
			for _, id := range append([]*yaml.Node{cancel}, cancel.Content...) {
				if id.Value != "" {
					cancelled = append(cancelled, strings.ToLower(id.Value))
					flat = append(flat, &actionlint.Step{Pos: step.Pos, If: step.If, Exec: &cancelStep{id: id.Value}})
				}
			}
		case fields["wait"] == nil && fields["wait-all"] == nil:
			flat = append(flat, step)
		}
	}
	return flat, cancelled
}

type cancelStep struct {
	actionlint.Exec
	id string
}

// parseStep reads a step of a parallel group. One that cannot be read has no Exec.
func (f *file) parseStep(node *yaml.Node) *actionlint.Step {
	step := &actionlint.Step{Pos: f.position(node)}
	var s struct {
		ID, If, Name, Run, Shell, Uses string
		Cwd                            string `yaml:"working-directory"`
		Optional                       string `yaml:"continue-on-error"`
		Env, With                      map[string]string
	}
	if node.Decode(&s) != nil {
		return step
	}
	field := func(text string) *actionlint.String {
		if text == "" {
			return nil
		}
		return &actionlint.String{Value: text, Pos: step.Pos}
	}
	step.ID, step.If, step.Name, step.ContinueOnError = field(s.ID), field(s.If), field(s.Name), &actionlint.Bool{Expression: field(s.Optional)}
	step.Env = &actionlint.Env{Vars: map[string]*actionlint.EnvVar{}}
	for name, text := range s.Env {
		step.Env.Vars[name] = &actionlint.EnvVar{Name: &actionlint.String{Value: name}, Value: field(text)}
	}
	inputs := map[string]*actionlint.Input{}
	for name, text := range s.With {
		inputs[strings.ToLower(name)] = &actionlint.Input{Value: field(text)}
	}
	if s.Run != "" {
		step.Exec = &actionlint.ExecRun{Run: field(s.Run), Shell: field(s.Shell), WorkingDirectory: field(s.Cwd)}
	} else if s.Uses != "" {
		step.Exec = &actionlint.ExecAction{Uses: field(s.Uses), Inputs: inputs}
	}
	return step
}

func (f *file) detached(step *actionlint.Step, cancelled []string) bool {
	return slices.Contains(cancelled, strings.ToLower(value(step.ID))) && f.fields(step.Pos)["background"] != nil
}

// detach returns a script that starts another in a process group of its own, and keeps its output and exit status.
func detach(id, script string) string {
	return fmt.Sprintf("set -m\n(\nset +e\n(\nset -e\n%[2]s\n)\necho $? >%[1]s.status\n) >%[1]s.log 2>&1 &\necho $! >%[1]s.pid", backgroundFile(id), script)
}

// cancel returns a script that stops a detached one. As on GitHub, it fails if that has failed already.
func cancel(id string) string {
	return fmt.Sprintf("[ -f %[1]s.pid ] || exit 0\ncat %[1]s.log\n[ ! -s %[1]s.status ] || exit \"$(cat %[1]s.status)\"\nkill -- \"-$(cat %[1]s.pid)\" || true", backgroundFile(id))
}

func backgroundFile(id string) string {
	return runnerTemp + "/background-" + notInID.ReplaceAllString(strings.ToLower(id), "_")
}
