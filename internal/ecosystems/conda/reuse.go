package conda

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Dependencies: `(?:^|/)(?:[^/]*env[^/]*\.ya?ml|\.?(?:conda|mamba)rc|\.pixi/config\.toml)$`,
	// The last three are what handOn runs.
	Unaffected: managers + ` (?:config|activate|deactivate|shell\S*) .*|eval \$\(` + managers + ` shell[^;]*\)|` +
		`grep -(?:vxFf <\(env\)|v?E \S+)|sh -c echo \$CONDA_PREFIX/bin`,
	Effects: []func(tooling.Command, tooling.Change) (tooling.Effect, bool){effect},
	Outputs: []tooling.Output{{Paths: `(?:^|/)pixi\.lock$`}},
	// pixi's uv takes a project for unchanged while its manifest is.
	Reset: []func(tooling.Rerun) string{func(r tooling.Rerun) string {
		if !strings.Contains(r.Script, "pixi") {
			return ""
		}
		return `rm -rf ~/.cache/rattler/cache/uv-cache/{sdists,built-wheels}-v*/{path,editable}`
	}},
}

const (
	installCall tooling.Pattern = `^` + managers + ` (?:env )?(?:create|install|update)(?: |$)`
	runCall     tooling.Pattern = `^(?:` + managers + `|pixi) run(?: (?:-[nep]|--name|--prefix|--environment) \S+| --(?:no-capture-output|live-stream|frozen|locked))* ([^-].*)`
	// ownPackages matches the arguments that may stand for packages which were made from the checkout.
	ownPackages tooling.Pattern = `[$` + "`" + `]|file:|--use-local|(?:-c|--channel)[ =](?:local\b|[./~])|\.(?:conda|bz2)(?: |$)`
)

func effect(c tooling.Command, change tooling.Change) (tooling.Effect, bool) {
	if installCall.Match(c.Line) {
		return installEffect(c, change), true
	}
	if tooling.Pattern(`^pixi (?:install|run)(?: |$)`).Match(c.Line) {
		if sync := syncEffect(c, change); sync != tooling.Skip || strings.HasPrefix(c.Line, "pixi install") {
			return sync, true
		}
	}
	line := runCall.Find(c.Line)
	if strings.HasPrefix(c.Line, "pixi ") {
		if task := readWorkspace(c.Project).task(line); task != nil {
			if line, _ = task.(string); strings.ContainsAny(line, ";&|>\n") {
				return tooling.Unknown, false
			}
		}
	}
	if line == "" {
		return tooling.Unknown, false
	}
	return launched(c, line, change)
}

// launched returns what the descriptions say of another command in the same folder.
func launched(c tooling.Command, line string, change tooling.Change) (tooling.Effect, bool) {
	c.Line = strings.NewReplacer(`"`, "", "'", "").Replace(line)
	for _, effect := range c.Set.Reuse.Effects {
		if e, ok := effect(c, change); ok {
			return e, true
		}
	}
	if c.Set.Reuse.Unaffected.Whole().Match(c.Line) {
		return tooling.Skip, true
	}
	return tooling.Unknown, false
}

// installEffect is Skip unless a file of packages has changed, or has pip install something that the change affects.
func installEffect(c tooling.Command, change tooling.Change) tooling.Effect {
	if ownPackages.Match(c.Line) {
		return tooling.Unknown
	}
	var files []string
	for _, found := range tooling.Pattern(` (?:-f ?|--file[ =])(\S+)`).Regexp().FindAllStringSubmatch(c.Line, -1) {
		files = append(files, found[1])
	}
	if files == nil && strings.Contains(c.Line, " env ") {
		files = []string{"environment.yml"}
	}
	for _, file := range files {
		if path.IsAbs(file) || !c.Has(file) || slices.Contains(change.Paths(), c.Path(file)) || c.Mentions(`(?m)^\s*- *["']?(?:file:|local\b)`, file) {
			return tooling.Unknown
		}
		listed := tooling.Pattern(`(?m)(?:^|\s)#.*|(?:^|\s)- |[\[\],]`).Regexp().ReplaceAllString(tooling.Pattern(`(?s)\bpip *:(.*)`).Find(c.Read(file)), " ")
		beside := c
		beside.Project = c.In(path.Dir(c.Path(file)))
		if e, _ := launched(beside, "pip install "+strings.Join(strings.Fields(listed), " "), change); e != tooling.Skip {
			return tooling.Unknown
		}
	}
	return tooling.Skip
}

// syncEffect is the effect on pixi's environments, which it brings up to date before any command.
func syncEffect(c tooling.Command, change tooling.Change) tooling.Effect {
	manifest := pixiManifest(c.Project)
	if manifest == "" || tooling.Pattern(`\$| (?:-m|--manifest-path)[ =]`).Match(c.Line) {
		return tooling.Unknown
	}
	least := tooling.Skip
	for _, dependency := range tooling.Pattern(`(?m)^[^#\n]*(?:\bpath *=|file:).*`).Regexp().FindAllString(c.Read(manifest), -1) {
		line := "pip install ."
		if tooling.Pattern(`editable *= *true`).Match(dependency) {
			line = "pip install -e ."
		}
		if e, _ := launched(c, line, change); e != tooling.Skip {
			least = tooling.Unknown
		}
	}
	return least
}
