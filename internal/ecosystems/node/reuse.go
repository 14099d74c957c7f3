package node

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Dependencies: `(?:^|/)(?:\.npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs|\.?bunfig\.toml|\.yarn/.+|patches/[^/]+\.patch|[^/]+\.prisma)$`,
	Unaffected:   `(?:npm|pnpm|yarn) config .*`,
	Effects:      []func(tooling.Command, tooling.Change) (tooling.Effect, bool){effect},
	Outputs:      []tooling.Output{{Paths: `(?:^|/)(?:\.pnp\.[\w.]+$|\.yarn/)`}},
	Scratch:      `/node_modules/\.(?:cache|tmp|vite[\w-]*)/|/\.npm/_update-notifier`,
	Reset:        []func(tooling.Rerun) string{reset},
	Offline:      map[string]string{"npm_config_offline": "true"},
	Select:       []func([]tooling.Selected) map[string]string{selectTests},
}

// selectTests gives hooks.cjs a pattern of titles. It holds nothing that NODE_OPTIONS would split or unquote.
func selectTests(tests []tooling.Selected) map[string]string {
	title := func(name string) string {
		titles := strings.Split(name, " > ")
		return tooling.Pattern(`[\x00-/:-@\[-\x60{-\x7f]`).Regexp().ReplaceAllStringFunc(titles[len(titles)-1], func(c string) string { return fmt.Sprintf(`\x%02x`, c) })
	}
	return tooling.Narrow("SAG_SELECT_NODE", "|", tests, func(test tooling.Selected) []string {
		name := tooling.Pattern(`^(?:\S+\.[cm]?[jt]sx?(?:#|::))?(.*)`).Find(test.ID)
		if tooling.Pattern(`^\S+\.[cm]?[jt]sx?$`).Match(name) || slices.ContainsFunc(test.Known, func(o ledger.Outcome) bool { return strings.HasPrefix(o.File, name+"/") }) {
			return nil
		}
		titles := []string{title(name)}
		for _, known := range test.Known {
			if !strings.Contains(known.Name, name) {
				titles = append(titles, title(known.Name))
			}
		}
		return titles
	})
}

const (
	install tooling.Pattern = `^(?:(?:npm|pnpm|yarn|bun) (?:-\S+ )*(?:ci|i|install|clean-install|add)(?: |$)|yarn(?: -\S+)*$)`
	// namesFiles matches an installer's call that names a package of the checkout, or that works in another folder.
	namesFiles tooling.Pattern = ` [./~]|file:|\.tgz|\$| (?:--prefix|--cwd|--dir|-C)[ =]`
	// readsNoSource matches the scripts that only install git's hooks, choose the installer or patch packages.
	readsNoSource tooling.Pattern = `^(?:(?:npx |is-ci \|\| )?(?:husky(?: install)?(?: \.\S+)?|simple-git-hooks|lefthook install|patch-package|only-allow \w+)(?: \|\| true)?)?$`
)

var installHooks = strings.Fields("preinstall install postinstall prepublish preprepare prepare postprepare")

func effect(c tooling.Command, change tooling.Change) (tooling.Effect, bool) {
	switch {
	case !install.Match(c.Line):
		return tooling.Unknown, false
	case namesFiles.Match(c.Line):
		return tooling.Unknown, true
	case len(change.Paths()) == 0 || tooling.Pattern(` (?:-g|--global) `).Match(c.Line+" "):
		return tooling.Skip, true
	}
	packages := []tooling.Project{c.Project}
	for _, top := range c.Upwards() {
		if top.Has("pnpm-workspace.yaml") || top.Mentions(`"workspaces"`, "package.json") {
			for _, manifest := range top.Glob("package.json", "*/package.json", "*/*/package.json", "*/*/*/package.json", "*/*/*/*/package.json") {
				packages = append(packages, top.In(path.Dir(top.Path(manifest))))
			}
		}
	}
	builds := func(p tooling.Project) bool {
		scripts := packageScripts(p)
		return p.Has("binding.gyp") || slices.ContainsFunc(installHooks, func(hook string) bool { return !readsNoSource.Match(scripts[hook]) })
	}
	switch {
	case slices.ContainsFunc(packages, func(p tooling.Project) bool {
		return p.Mentions(`"(?:file|portal):|"injected"|[dD]ependencies"\s*:\s*\{[^}]*:\s*"\.{1,2}/`, "package.json")
	}):
		// Whether such a package is copied, and copied again, depends on the installer and its version.
		return tooling.Unknown, true
	case strings.Contains(c.Line, "--ignore-scripts") || !slices.ContainsFunc(packages, builds):
		return tooling.Skip, true
	case strings.HasPrefix(c.Line, "npm "):
		return tooling.RunAgain, true
	}
	// The others run no script if the packages are up to date.
	return tooling.Unknown, true
}

// reset has tsc write again what it remembers having written.
func reset(r tooling.Rerun) (script string) {
	if slices.ContainsFunc(r.Sources, func(name string) bool { return strings.HasPrefix(path.Base(name), "tsconfig") }) {
		script = `for kept in {.,*,*/*}/node_modules/.{cache,tmp}; do [ ! -d "$kept" ] || find "$kept" -name '*.tsbuildinfo' -delete; done`
	}
	return script
}
