package golang

import (
	"slices"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

const (
	gopath     = sandbox.Home + "/go"
	importPath = `(\w[\w-]*(?:\.[\w-]+)+(?:/\w[\w.-]*)+)`
)

// Place implements [tooling.Placer]. Without modules, a package finds its siblings only under its import path in GOPATH.
func (g Ecosystem) Place(top tooling.Project, repo ledger.Repository) (folder, source string, env map[string]string) {
	if top.Has(g.Manifests()...) || top.Glob("*/go.mod", "*/*/go.mod", "*/*/*/go.mod") != nil {
		return "", "", nil
	}
	name, source := top.Find(`(?m)(?:^go_import_path: *["']?|working_directory: \S*/src/|^package: *|^\s?"ImportPath": *"|^package \w+ // import ")`+importPath+`["']?,? *$`,
		slices.Concat([]string{".travis.yml", ".circleci/config.yml", "glide.yaml", "Godeps/Godeps.json"}, top.Glob("*.go"))...)
	if name == "" && repo.Slug != "" {
		name = tooling.Pattern(`^` + importPath + `$`).Find("github.com/" + repo.Slug)
	}
	if name == "" {
		return "", "", nil
	}
	return gopath + "/src/" + name, source, map[string]string{"GO111MODULE": "auto"}
}
