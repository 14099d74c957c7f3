package recorder

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/ledger"
)

// A dispatch is how the host runs a launch, and what that leaves in doubt.
type dispatch struct {
	receipt.Command
	doubts []string
}

func (d *dispatch) doubt(format string, args ...any) {
	d.doubts = append(d.doubts, fmt.Sprintf(format, args...))
}

func (d *dispatch) use(tool installation) {
	d.Toolchains = append(d.Toolchains, tool)
	d.Env["PATH"] = strings.Join(append(slices.Clone(tool.Path), d.Env["PATH"]), ":")
}

// dispatch prepares a launch. What it writes is the agent's doing, unless it is a step or an
// ordinary call of the project's tools.
func (o *observer) dispatch(l launch, step *ledger.Step) dispatch {
	env, suspect := l.environment(o.env)
	d := dispatch{Command: receipt.Command{Origin: ledger.OriginActor, Cwd: relative(o.root, l.cwd), Env: env, Stall: stall}}
	if len(suspect) > 0 {
		d.doubt("The agent set %s, which can change what the build runs.", strings.Join(suspect, ", "))
	}
	var asked string
	if step != nil {
		d.Step, d.Runners, asked = step.ID, step.Runners, programOf(*step)
	}
	argv := slices.Clone(l.argv)
	if o.chooseJDK(&d, l); l.tool != "" {
		argv[0] = o.chooseLauncher(&d, l, asked)
	}
	if d.Script = (ci.TaskStep{Argv: argv}).Command(); step != nil || d.doubts == nil && classify.Plain(ecosystems(o.run), d.Script) {
		d.Origin = ledger.OriginObserved
	}
	return d
}

func (o *observer) chooseJDK(d *dispatch, l launch) {
	home := cmp.Or(strings.TrimSuffix(l.java, "/bin/java"), l.env["JAVA_HOME"], o.env["JAVA_HOME"])
	for i, tool := range o.installed {
		if tool.Wanted.Name == "java" && (path.Clean(home) == tool.Home || path.Clean(home) == standIn(i)) {
			d.Env["JAVA_HOME"] = tool.Home
			d.use(tool)
			return
		}
	}
	if home != "" {
		d.Env["JAVA_HOME"] = home
		d.doubt("The agent used %s, which is not a provided JDK.", home)
	}
}

// chooseLauncher returns the word that starts the build tool. asked is the step's own.
func (o *observer) chooseLauncher(d *dispatch, l launch, asked string) string {
	program := l.argv[0]
	if strings.HasSuffix(asked, "mvnw") && strings.Contains(program, "/wrapper/dists/") {
		// This kind of wrapper hands over to the Maven that it downloaded.
		program = asked
	}
	file, bare := l.resolve(program), !strings.Contains(program, "/")
	wrapper := !bare && within(o.root, file) && strings.HasSuffix(file, "w")
	for _, tool := range o.installed {
		switch {
		case tool.Wanted.Name != l.tool:
		case within(tool.Home, file), bare && (program == programs[l.tool] && o.inFront(tool) || program == programs[l.tool]+"-"+tool.Version):
			d.use(tool)
			return programs[l.tool]
		case wrapper && file == l.resolve(asked) && slices.ContainsFunc(o.pins(d.Step), tool.Wanted.Same):
			// A task is planned only if its wrapper names the pinned version.
			d.use(tool)
		}
	}
	if wrapper {
		// It is a source, and watched as one.
		return "./" + relative(l.cwd, file)
	}
	d.doubt("The agent ran %s, which is neither a provided toolchain nor the repository's wrapper.", program)
	return program
}

func (o *observer) pins(id string) []ledger.Toolchain {
	step, _ := o.run.Evidence().Plan.Step(id)
	return step.Toolchains
}
