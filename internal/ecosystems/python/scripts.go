package python

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/tomlfile"
	"github.com/sag/sag/ledger/tooling"
)

var taskCall = lazy.Compile(`(?:^| )(?:(hatch|pdm) (?:-\S+ )*(?:run )?(?:[-+]\S+ )*|(poe) )([\w.:-]+)`)

// inspectTask looks into a script of Hatch, PDM or Poe.
func inspectTask(c tooling.Command) (tooling.CommandInfo, bool) {
	found := taskCall().FindStringSubmatch(c.Line)
	if found == nil {
		return tooling.CommandInfo{}, false
	}
	scripts := task(c.Project, found[1]+found[2], found[3])
	if named := tooling.PurposeOf(found[3]); named != tooling.Unclear {
		return tooling.CommandInfo{Purpose: named}, scripts != nil
	}
	return c.Within(c.Dir, scripts...), scripts != nil
}

// task returns the commands of a tool's script, or nil.
func task(p tooling.Project, tool, name string) []string {
	keys := map[string][]string{"pdm": {"scripts", name}, "poe": {"tasks", name}, "hatch": {"envs", "default", "scripts", name}}[tool]
	if env, script, ok := strings.Cut(name, ":"); ok && tool == "hatch" {
		keys[1], keys[3] = env, script
	}
	for file, prefix := range map[string][]string{"pyproject.toml": {"tool", tool}, tool + ".toml": nil} {
		var at any
		if err := tomlfile.Decode(p.Read(file), &at); err != nil {
			continue
		}
		for _, key := range slices.Concat(prefix, keys) {
			table, _ := at.(map[string]any)
			at = table[key]
		}
		if at != nil {
			return texts(at)
		}
	}
	return nil
}

var hatchField = lazy.Compile(`\{[^{}]*\}`)

func texts(v any) (all []string) {
	switch v := v.(type) {
	case string:
		return []string{hatchField().ReplaceAllString(v, "")}
	case []any:
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	case map[string]any:
		return texts([]any{v["cmd"], v["shell"], v["composite"], v["sequence"]})
	}
	return all
}

// module returns the file that "python -m" runs, if it is the project's.
func module(p tooling.Project, name string) string {
	name = strings.ReplaceAll(name, ".", "/")
	return p.First(name+".py", name+"/__main__.py", "src/"+name+".py", "src/"+name+"/__main__.py")
}

func inspectScript(p tooling.Project, file string) tooling.CommandInfo {
	d := tooling.CommandInfo{Purpose: tooling.Unclear, Runners: mentionedRunner(p, file), Programs: []string{"python"}}
	if d.Runners == nil && strings.Contains(path.Base(file), "run") {
		d.Runners = mentionedRunner(p, path.Join(path.Dir(file), "__init__.py"))
	}
	return d
}

// mentionedRunner returns the test runner that files of code or configuration mention, if any.
func mentionedRunner(p tooling.Project, files ...string) []string {
	switch {
	case p.Mentions(`pytest`, files...) || p.Mentions(`py\.test`, files...):
		return []string{"pytest"}
	case p.Mentions(`unittest`, files...):
		return []string{"unittest"}
	}
	return nil
}
