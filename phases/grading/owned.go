package grading

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// The names that tests and their folders have in any language.
const (
	testFolder tooling.Pattern = `^(?:(?i:[_.]*(?:\w+[-_.])?(?:tests?|specs?)_*|testing|test[-_]?(?:data|suite|s?rc|resources|fixtures)|e2e|__\w+s__)|[a-z]\w*Tests?)$`
	testFile   tooling.Pattern = `^(?:(?i:(?:run_?)?tests?(?:[-_.].*)?|.*[-_.](?:tests?|specs?))|\w*[a-z0-9](?:Tests?|IT))\.\w+$`
)

// ownedFiles knows which files are the instance's, so that no candidate changes or adds them: the tests, and whatever says how they run.
type ownedFiles struct {
	set *tooling.Set
	// folders has those of the base commit, and scripts the files that its steps start or name.
	folders, scripts map[string]bool
	// fix and tests have the files of the instance's patches.
	fix, tests map[string]bool
	// holdsTests overrules what a folder's name says.
	holdsTests map[string]bool
}

func newOwnedFiles(set *tooling.Set, base fs.FS, plans []ledger.Plan) (*ownedFiles, error) {
	o := &ownedFiles{
		set: set, folders: map[string]bool{}, scripts: map[string]bool{},
		fix: map[string]bool{}, tests: map[string]bool{}, holdsTests: map[string]bool{},
	}
	o.addScripts(base, plans)
	return o, fs.WalkDir(base, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && o.isOutput(name) {
			o.folders[name] = true
		}
		return err
	})
}

// addScripts notes the files that have to be read to tell what the steps do, and those that their test commands name.
func (o *ownedFiles) addScripts(files fs.FS, plans []ledger.Plan) {
	commands := classify.New(tooling.Project{FS: noting{files, o.scripts}, Dir: ".", Set: o.set}, "")
	for _, plan := range plans {
		for _, step := range plan.Steps {
			for _, statement := range commands.Statements(step.Command, step.Cwd, step.Env) {
				for _, command := range statement.TestCommands {
					for word := range strings.FieldsSeq(strings.ReplaceAll(command.Line, "=", " ")) {
						name := path.Join(command.Dir, word)
						if info, err := fs.Stat(files, name); err == nil && !info.IsDir() {
							o.scripts[name] = true
						}
					}
				}
			}
		}
	}
}

// noting is a file system that notes what is opened.
type noting struct {
	fs.FS
	opened map[string]bool
}

func (n noting) Open(name string) (fs.File, error) {
	n.opened[name] = true
	return n.FS.Open(name)
}

func (n noting) Stat(name string) (fs.FileInfo, error) { return fs.Stat(n.FS, name) }

// learn takes in the files of the instance's patches, which know better than names do: django/test is no folder of tests.
func (o *ownedFiles) learn(fix, tests []string) {
	fixed := map[string]bool{}
	for _, name := range fix {
		o.fix[name] = true
		if folder := testFolderOf(name); folder != "" && o.set.IsCode(name) {
			o.holdsTests[folder] = false
		}
		for dir := name; dir != "."; dir = path.Dir(dir) {
			fixed[path.Dir(dir)] = true
		}
	}
	for _, name := range tests {
		o.tests[name] = true
		if folder := testFolderOf(name); folder != "" {
			o.holdsTests[folder] = true
		} else if dir := path.Dir(name); !testFile.Match(path.Base(name)) && dir != "." && len(fix) > 0 && !fixed[dir] && !o.configures(name) {
			o.holdsTests[dir] = true
		}
	}
}

// testFolderOf returns the innermost of a file's folders that is named like one of tests, or "".
func testFolderOf(name string) string {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if testFolder.Match(path.Base(dir)) {
			return dir
		}
	}
	return ""
}

// has reports whether a file, which need not exist, is the instance's.
func (o *ownedFiles) has(name string) bool {
	base := path.Base(name)
	switch {
	case o.configures(name):
		return true
	case o.fix[name]:
		return false
	case o.tests[name], o.scripts[name], testFile.Match(base), o.set.IsProgram(base) && !o.set.IsCode(base):
		return true
	}
	// The file itself is looked at too: a link could take a folder's place.
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if tests, known := o.holdsTests[dir]; tests || !known && testFolder.Match(path.Base(dir)) || o.isOutput(dir) && !o.folders[dir] {
			return true
		}
	}
	// `python -m pytest` would start a pytest.py of the checkout.
	top, _, nested := strings.Cut(name, "/")
	return !nested && o.isRunner(strings.TrimSuffix(top, path.Ext(top))) || o.isRunner(top) && !o.folders[top]
}

func (o *ownedFiles) configures(name string) bool {
	return o.set.IsConfiguration("/"+name) || isDependency(o.set, name)
}

// isDependency reports whether a file has a say in what is downloaded.
func isDependency(set *tooling.Set, file string) bool {
	listed := func(pattern string) bool { matches, _ := path.Match(pattern, path.Base(file)); return matches }
	return slices.ContainsFunc(set.Ecosystems, func(e tooling.Ecosystem) bool { return slices.ContainsFunc(e.Manifests(), listed) }) ||
		slices.ContainsFunc(set.Files.Locks, listed) || slices.ContainsFunc(set.Files.Workspaces, listed) ||
		set.Reuse.Dependencies.Match(file) || set.Reuse.Resolved.Match(file)
}

func (o *ownedFiles) isRunner(name string) bool { return o.set.Runner(name).Name != "" }

// isOutput reports whether a folder is named like one that tools fill, or like a runner's package.
func (o *ownedFiles) isOutput(dir string) bool {
	base := path.Base(dir)
	return o.set.IsGenerated(base+"/") || o.set.IsInstalled("/"+base+"/") || slices.Contains(o.set.Files.Skipped, base) || o.isRunner(dir)
}
