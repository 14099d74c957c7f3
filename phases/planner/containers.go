package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/internal/compose"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

const needsEngine = "it starts containers of its own, which needs a Docker engine"

// Verbs of docker and compose that have nothing to do where SAG runs the services, and those that only ask about them.
var (
	chores        = []string{"pull", "stop", "kill", "rm", "logs", "info", "version", "images", "network", "volume", "restart"}
	composeChores = []string{"build", "create", "down", "config"}
	questions     = []string{"ps", "inspect"}
)

// A containerUse is what SAG makes of one call of docker.
type containerUse struct {
	compose.Call
	// starts has the services that it starts. It runs command in the one that is entered.
	starts  compose.Project
	entered compose.Service
	command []string
	// problem says why SAG cannot do the same.
	problem string
}

// composeProject reads a compose project once for each way of calling it.
func (r *repository) composeProject(dir string, options compose.Options) (compose.Project, error) {
	key := fmt.Sprint(dir, options)
	if r.composed[key] == nil {
		project, err := compose.Load(r.top.In(dir), options)
		r.composed[key] = func() (compose.Project, error) { return project, err }
	}
	return r.composed[key]()
}

// useOf interprets a call of docker. Running has the services that earlier calls have started.
func (r *repository) useOf(c tooling.ContainerCommand, scope map[string]string, running compose.Project) (u containerUse) {
	env := map[string]string{"COMPOSE_FILE": c.ComposeFile}
	if maps.Copy(env, scope); c.ComposeFile != "" {
		env["COMPOSE_FILE"] = c.ComposeFile
	}
	u.Call, _ = compose.ParseCall(c.Argv())
	var first string
	if len(u.Operands) > 0 {
		first = u.Operands[0]
	}
	_, server := images.Find(first)
	switch {
	case u.Values("--push", "--entrypoint", "--workdir", "-w") != nil:
	case slices.Contains(slices.Concat(chores, questions), u.Verb), u.Compose && slices.Contains(composeChores, u.Verb),
		u.Verb == "cp" && strings.Contains(first, ":"): // the results are in the workspace already
		return u
	case !u.Compose && u.Verb == "run" && server && u.Detached():
		s := compose.Service{Service: u.Service(r.top.In(c.Dir), r.checkout.Workspace, env)}
		u.starts = compose.Project{s}
		return u
	case u.Verb == "exec" && len(u.Operands) > 1, u.Compose && slices.Contains([]string{"up", "start", "run"}, u.Verb):
		project, err := r.composeProject(c.Dir, u.Options(env))
		if err != nil && u.Compose {
			u.problem = "its compose project could not be read: " + err.Error()
		} else if !u.choose(slices.Concat(project, running), len(project), env) {
			u.problem = needsEngine
		}
		return u
	}
	u.problem = needsEngine
	return u
}

// choose picks the services that a call starts and enters, of the first n and of all. It reports whether SAG can do the same.
func (u *containerUse) choose(all compose.Project, n int, env map[string]string) bool {
	names := u.Operands
	if u.Verb == "run" || u.Verb == "exec" {
		names, u.command = names[:min(len(names), 1)], names[min(len(names), 1):]
	}
	for _, name := range names {
		if _, known := all.Find(name); !known {
			return false
		}
	}
	if u.Verb != "exec" && (u.Verb != "run" || u.Values("--no-deps") == nil) {
		u.starts = all[:n].Select(names, u.Profiles(env))
	}
	switch own := slices.DeleteFunc(slices.Clone(u.starts), func(s compose.Service) bool { return s.Own == nil }); {
	case u.Verb == "run" && !u.Detached() || u.Verb == "exec":
		if len(names) == 0 {
			return false
		}
		u.entered, _ = all.Find(names[0])
		_, server := images.Find(u.entered.Image)
		if u.entered.Own == nil {
			// To run a server's image with a command is to use its client.
			return server && len(u.command) > 0 && u.command[0] != "" && u.command[0][0] != '-'
		}
	case u.Detached() || u.Verb == "start" || len(own) == 0:
		return true
	case len(own) == 1:
		u.entered = own[0]
	default:
		return false
	}
	if len(u.command) == 0 {
		u.command = u.entered.Command
	}
	if u.Verb != "exec" {
		u.command = slices.Concat(u.entered.Own.Entrypoint, u.command)
	}
	// The project's other programs, such as the server that its tests talk to, are not started.
	return len(u.command) > 0 && !slices.ContainsFunc(u.starts, func(s compose.Service) bool { return s.Own != nil && s.Name != u.entered.Name })
}

// classifyContainers corrects what the classifier takes a call of docker for.
func (r *repository) classifyContainers(c tooling.Command, argv []string, info tooling.CommandInfo) tooling.CommandInfo {
	if _, ok := compose.ParseCall(argv); !ok || info.Purpose == tooling.Publishes || info.Purpose == tooling.Prints {
		if info.Containers != nil && info.Purpose == tooling.Provides {
			info.Purpose = tooling.Unclear // a script that starts services may also prepare them
		}
		return info
	}
	command := tooling.ContainerCommand{Dir: c.Dir, Words: strings.Join(argv, "\x00"), ComposeFile: c.Env["COMPOSE_FILE"]}
	switch u := r.useOf(command, c.Env, nil); {
	case u.problem != "":
	case u.entered.Own != nil:
		words := slices.Clone(u.command)
		for i := range words {
			words[i] = inFolder(words[i], u.entered.Own.Workdir, ".")
		}
		// An entrypoint mostly ends by running its arguments.
		info = c.Within(u.entered.Own.Dir, shell.Line(words...), shell.Line(words[entrypointLength(u):]...))
		info.Purpose = cmp.Or(info.Purpose, tooling.Prepares)
	case u.entered.Name != "":
		info = tooling.CommandInfo{Purpose: tooling.Unclear}
	case slices.Contains(questions, u.Verb):
		info = tooling.CommandInfo{Purpose: tooling.Prints}
	default:
		info = tooling.CommandInfo{Purpose: tooling.Provides}
	}
	info.Containers = append(slices.Clip(info.Containers), command)
	return info
}

func entrypointLength(u containerUse) int {
	if u.Verb == "exec" {
		return 0
	}
	return len(u.entered.Own.Entrypoint)
}

// inFolder replaces a container's working directory, where a word begins with it, by another folder.
func inFolder(word, workdir, folder string) string {
	if rest, ok := strings.CutPrefix(word+"/", workdir+"/"); ok && len(workdir) > 1 {
		return strings.TrimSuffix(folder+"/"+rest, "/")
	}
	return word
}
