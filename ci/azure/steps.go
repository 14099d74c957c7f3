package azure

import (
	"cmp"
	"path"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

func (r *reader) step(cell *pipeline.Cell, own *cifile.Node) {
	step := pipeline.Step{Name: r.macros(own.Get("displayName").String()), Source: own.Source(), Optional: own.Get("continueOnError").True(), Env: map[string]string{}}
	condition := strings.Join(strings.Fields(own.Get("condition").String()), " ")
	switch value, sure := r.evaluate(cmp.Or(condition, "true"), scope{variables: r.variables}); {
	case own.Get("enabled").False():
		step.Skipped = "enabled"
	case !sure:
		step.Assumed = condition
	case !truthy(value):
		step.Skipped = condition
	}
	if !r.SpendOn(own, own.Get("env"), own.Get("inputs")) {
		return
	}
	for name, value := range own.Get("env").All() {
		// A variable that no file declares is one of the pipeline's settings, as secrets are.
		if text := r.macros(value.Text); macro.Whole().Match(text) {
			step.Secret = true
		} else if !strings.Contains(text, "${") {
			step.Env[name] = text
		}
	}
	step.Cwd = r.macros(own.Get("workingDirectory").String())
	switch kind, value := kindOf(own); kind {
	case "script", "bash":
		step.Run = r.macros(value)
	case "pwsh", "powershell":
		step.Run, step.Shell = r.macros(value), kind
	case "task":
		r.task(&step, value, own.Get("name").String(), own.Get("inputs"))
	case "checkout":
		if value == "self" || value == "none" {
			return
		}
		step.Uses, step.Purpose = kind, pipeline.ChecksOut
	case "download", "downloadBuild":
		if value == "none" {
			return
		}
		step.Uses, step.Purpose = kind, pipeline.DownloadsArtifact
	case "publish":
		step.Uses, step.Purpose = kind, pipeline.Publishes
	default:
		step.Uses, step.Purpose = strings.TrimSpace(kind+" "+value), pipeline.Unreadable
	}
	if step.Run != "" && r.Spend(16*len(step.Run)) {
		r.script(&step)
	}
	cell.Steps = append(cell.Steps, step)
}

func kindOf(step *cifile.Node) (kind, value string) {
	for _, kind := range []string{"script", "bash", "task", "pwsh", "powershell", "checkout", "download", "downloadBuild", "publish", "template"} {
		if value := step.Get(kind); value != nil {
			return kind, value.Text
		}
	}
	kind, _ = step.First()
	return cmp.Or(kind, "an empty step"), ""
}

// The logging commands by which a script hands a variable or a folder of PATH to later steps, where a plain echo prints them.
const (
	setVariable tooling.Pattern = `(?mi)^([ \t]*echo +["']?)##vso\[task\.setvariable +variable=([\w.]+)[^\]]*\](.*)$`
	prependPath tooling.Pattern = `(?mi)^([ \t]*echo +["']?)##vso\[task\.prependpath\](.*)$`
)

// script fits a step's script and folder to SAG's runner.
func (r *reader) script(step *pipeline.Step) {
	step.Run = setVariable.Regexp().ReplaceAllStringFunc(strings.TrimSpace(step.Run), func(line string) string {
		found := setVariable.Regexp().FindStringSubmatch(line)
		if step.Skipped == "" {
			r.variables[strings.ToLower(found[2])] = fromStep
		}
		return found[1] + environmentName(found[2]) + "=" + found[3] + ` >> "$GITHUB_ENV"`
	})
	step.Run = prependPath.Regexp().ReplaceAllString(step.Run, `$1$2 >> "$$GITHUB_PATH"`)
	if strings.ContainsAny(step.Run, ";\n") && !strings.HasPrefix(step.Run, "set -e") {
		step.Run = "set +e\n" + step.Run // only the last command decides
	}
	if step.Cwd = r.relative(step.Cwd); strings.HasPrefix(step.Cwd, "/tmp/") {
		step.Run, step.Cwd = "cd "+shell.Quote(step.Cwd)+" || exit\n"+step.Run, "."
	}
}

func (r *reader) relative(name string) string {
	name = path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if rest, ok := strings.CutPrefix(name+"/", r.Workspace+"/"); ok {
		return path.Clean(rest)
	}
	return name
}

// task fills in what a task provides and runs. Name is the step's, by which later steps find its outputs.
func (r *reader) task(step *pipeline.Step, task, name string, inputs *cifile.Node) {
	step.Uses, _, _ = strings.Cut(strings.ToLower(task), "@")
	step.With = map[string]string{}
	for name, value := range inputs.All() {
		step.With[strings.ToLower(name)] = r.macros(value.Text)
	}
	// in returns the first input that is given, of an input's name and its aliases.
	in := func(names string) (value string) {
		for name := range strings.FieldsSeq(names) {
			value = cmp.Or(value, step.With[name])
		}
		return value
	}
	line := func(words ...string) string { return strings.Join(strings.Fields(strings.Join(words, " ")), " ") }
	file := func(name string) string { return shell.Quote(r.relative(name)) }
	jdk := func(variable, options string) {
		if version := in("jdkversionoption jdkversion"); version != "" && version != "default" {
			step.Wants = r.Want("java", strings.TrimPrefix(version, "1."))
		}
		if options != "" {
			step.Env[variable] = options
		}
	}
	step.Known, step.Cwd = true, in("workingdirectory workingdir cwd")
	switch step.Uses {
	case "usepythonversion":
		step.Wants = r.Want("python", cmp.Or(in("versionspec"), "3.x"))
		r.variables[strings.ToLower(name)+".pythonlocation"] = "${pythonLocation}"
	case "nodetool", "usenode":
		step.Wants = r.Want("node", in("versionspec version"))
	case "gotool":
		step.Wants = r.Want("go", in("version"))
	case "userubyversion":
		step.Wants = r.Want("ruby", in("versionspec"))
	case "javatoolinstaller":
		step.Wants = r.Want("java", cmp.Or(in("versionspec"), "8"))
	case "maven":
		jdk("MAVEN_OPTS", in("mavenoptions mavenopts"))
		step.Run = line("mvn -f", file(cmp.Or(in("mavenpomfile"), "pom.xml")), in("options"), cmp.Or(in("goals"), "package"))
	case "gradle":
		jdk("GRADLE_OPTS", in("gradleoptions gradleopts"))
		wrapper := r.relative(cmp.Or(in("gradlewrapperfile wrapperscript"), "gradlew"))
		if step.Cwd == "" {
			wrapper = "./" + wrapper
		} else {
			wrapper = path.Join(r.Workspace, wrapper)
		}
		step.Run = line(shell.Quote(wrapper), in("options"), cmp.Or(in("tasks"), "build"))
	case "npm":
		step.Run = line("npm", customOr(in("command"), in("customcommand"), "install"), in("arguments"))
	case "go":
		step.Run = line("go", customOr(in("command"), in("customcommand"), "get"), in("arguments"))
	case "bash", "cmdline", "shellscript":
		if step.Run = in("script"); step.Run == "" {
			step.Run = line("bash", file(in("filepath scriptpath")), in("arguments args"))
		}
	case "pythonscript":
		if step.Run = line("python", file(in("scriptpath")), in("arguments")); in("scriptsource") == "inline" {
			step.Run = line("python -", in("arguments")) + " <<'SAG_SCRIPT'\n" + in("script") + "\nSAG_SCRIPT"
		}
	default:
		if step.Known, step.Purpose = false, cifile.PurposeOf(step.Uses); tooling.Pattern(`^download\w*artifact`).Match(step.Uses) {
			step.Purpose = pipeline.DownloadsArtifact
		}
	}
}

func customOr(command, custom, usual string) string {
	if command == "custom" {
		return custom
	}
	return cmp.Or(command, usual)
}
