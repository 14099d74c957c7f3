package planner

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Limits of the search for projects in subfolders.
const (
	maxDepth   = 3
	maxFolders = 500
)

// asides are folders whose manifests belong to something other than the product.
var asides = strings.Fields(`node_modules vendor third_party third-party target build dist venv site-packages
	doc docs website site test tests testing testdata playground src`)

// asideWord matches the name of a further such folder, whose projects are named if they have tests.
const asideWord tooling.Pattern = `(?i)(?:^|[_.-])(?:examples?|samples?|demos?|fixtures?|templates?|fuzz|bench(?:es|marks?)?)(?:$|[_.-])`

// A project is a folder with the manifest of an ecosystem.
type project struct {
	tooling.Project
	// kind is nil for a language that SAG does not support.
	kind           tooling.Ecosystem
	name, manifest string
	// members has the projects below it that its manifests list.
	members []project
}

func (p project) omit(reason string) ledger.Omission {
	what := "the " + p.name + " project in " + p.Dir
	if p.Dir == "." {
		what = "the " + p.name + " project at the top"
	}
	return ledger.Omission{What: what, Source: p.Path(p.manifest) + ":1", Reason: reason}
}

const manifestWord tooling.Pattern = `[\w.*/:@-]+`

// lists reports whether a word of p's manifests is the folder of other, one above it, or a glob for either.
func (p project) lists(other project) bool {
	if p.name != other.name || !within(other.Dir, p.Dir) {
		return false
	}
	for _, name := range slices.Concat(p.kind.Manifests(), p.Set.Files.Workspaces) {
		for _, word := range manifestWord.Regexp().FindAllString(p.Read(name), -1) {
			// In "a:b" and "/module", as Gradle and XML have them, the marks also part folders.
			word = strings.Trim(strings.ReplaceAll(word, ":", "/"), "/")
			for dir := other.Dir; dir != p.Dir && dir != "."; dir = path.Dir(dir) {
				if fits, _ := path.Match(p.Path(word), dir); fits || p.Dir == "." && strings.HasSuffix(word, "/"+dir) {
					return true
				}
			}
		}
	}
	return false
}

// findProjects lists the repository's projects, the shallowest first.
func (r *repository) findProjects() {
	queue := []string{"."}
	for i := 0; i < len(queue) && i < maxFolders; i++ {
		folder := r.top.In(queue[i])
		entries, _ := fs.ReadDir(folder.FS, folder.Dir)
		var files []string
		for _, entry := range entries {
			name := entry.Name()
			// A src folder holds a project only where nothing above it does.
			aside := slices.Contains(asides, name) && (name != "src" || folder.Dir != ".")
			if !entry.IsDir() {
				files = append(files, name)
			} else if asideWord.Match(name) {
				r.examples = append(r.examples, folder.Path(name))
			} else if !aside && !strings.ContainsAny(name[:1], "._") && strings.Count(folder.Path(name), "/") < maxDepth {
				queue = append(queue, folder.Path(name))
			}
		}
		r.findUnsupported(folder, files)
		for _, kind := range r.top.Set.Ecosystems {
			at := slices.IndexFunc(kind.Manifests(), func(name string) bool { return slices.Contains(files, name) })
			if own, ok := kind.(tooling.Recogniser); at < 0 || ok && !own.Recognises(folder) {
				continue
			}
			next := project{Project: folder, kind: kind, name: kind.Name(), manifest: kind.Manifests()[at]}
			if outer := slices.IndexFunc(r.projects, func(p project) bool { return p.lists(next) }); outer >= 0 {
				r.projects[outer].members = append(r.projects[outer].members, r.projects[outer].asMember(next))
			} else {
				r.projects = append(r.projects, next)
			}
		}
	}
}

const (
	testFolder tooling.Pattern = `(?:^|/)_*(?:tests?|specs?)_*/`
	// testAttribute marks a test that lies among the sources.
	testAttribute tooling.Pattern = `(?mi)^\s*(?:#\[|@)\S*test`
	// maxSources is how many files are searched for it.
	maxSources = 200
)

// hasTestFiles reports whether a project has tests, for an ecosystem that plans a test step either way.
func (p project) hasTestFiles() (found bool) {
	read := 0
	_ = fs.WalkDir(p.FS, p.Dir, func(name string, _ fs.DirEntry, _ error) error { // a folder that cannot be read has no tests
		if p.Set.IsCode(name) {
			read++
			found = testFile.Match(name) || testFolder.Match(name) || read > maxSources || testAttribute.Match(p.In(".").Read(name))
		}
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// holdsTestedProject reports whether a folder, or one in it, has a manifest, and whether there are tests.
func (r *repository) holdsTestedProject(dir string) bool {
	folder := project{Project: r.top.In(dir)}
	return slices.ContainsFunc(folder.Glob("*", "*/*"), r.isManifest) && folder.hasTestFiles()
}

// projectAt reports whether a folder is a project's, and whether that is a member of another.
func (r *repository) projectAt(dir string) (found, member bool) {
	here := func(p project) bool { return p.Dir == dir }
	member = slices.ContainsFunc(r.projects, func(p project) bool { return slices.ContainsFunc(p.members, here) })
	return member || slices.ContainsFunc(r.projects, here), member
}

// asMember lets a member of a workspace see the workspace's lock files as its own, so that it is planned with the same installer.
func (p project) asMember(member project) project {
	if p.Has(p.Set.Files.Workspaces...) || p.Mentions(`workspace`, p.kind.Manifests()...) {
		member.FS = sharedLocks{FS: p.FS, workspace: p.Dir, member: member.Dir, locks: p.Set.Files.Locks}
	}
	return member
}

type sharedLocks struct {
	fs.FS
	workspace, member string
	locks             []string
}

func (s sharedLocks) Open(name string) (fs.File, error) {
	file, err := s.FS.Open(name)
	if err != nil && path.Dir(name) == s.member && slices.Contains(s.locks, path.Base(name)) {
		return s.FS.Open(path.Join(s.workspace, path.Base(name)))
	}
	return file, err
}
