package planner

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A selection is the tests that one command is seen to run. What cannot be seen, such as the effect of
// a flag or a variable, is taken to select nothing.
type selection struct {
	// language names a toolchain. It and runner are empty where the command cannot be looked into.
	language, runner string
	dir              string
	// paths has the files and folders that it names, and excluded those that it passes over, from the repository's top.
	paths, excluded []string
	// filter has its other means of choosing, such as a shard or a marker.
	filter string
	// task is set when the filter is a task, suite or configuration of its own, whose tests a plain call does not run.
	task bool
	// members is set when it also tests the members of its project.
	members bool
}

const (
	configOption    tooling.Pattern = `^(?:-c|--config)$`
	excludingOption tooling.Pattern = `^--(?:ignore|exclude|deselect)`
	// The word after an otherOption may be a path, and names no tests.
	otherOption tooling.Pattern = `^(?:-[orI]|--(?:cov|feature|conf|root|req|import|include|source|report|junit|out|setup|settings|loader|file|result|installpkg)\S*)$`
	allMembers  tooling.Pattern = `(?:^| )(?:-r|--recursive|-ws|-{0,2}workspaces?|--all|turbo|lerna|nx)(?: |$)|\$\(`
	// A splittingKey of a matrix divides the tests, by whatever means.
	splittingKey tooling.Pattern = `(?i)shard|split|chunk|partition|node.?index|^(?:test.?)?(?:group|suite|part)$`
	testFile     tooling.Pattern = `(?:^|/)(?:test[^/]*|[^/]*(?:[._-](?:test|spec)|Tests?|IT))\.\w+$`
)

// cellSelections returns what the cell's test steps select, whether or not they can run.
func (d *draft) cellSelections() (all []selection) {
	for _, step := range d.cell.Steps {
		if step.Run != "" && step.Skipped == "" && d.edit(step).Purpose == tooling.Tests {
			all = append(all, d.selections(step)...)
		}
	}
	return all
}

// selections returns what a step that runs tests selects.
func (d *draft) selections(step pipeline.Step) (all []selection) {
	e := d.edit(step)
	for _, c := range e.Kept {
		for _, inner := range c.TestCommands {
			for _, s := range d.selectionsOf(inner) {
				// What a script or a task is given, it is taken to hand on.
				if outer := (tooling.TestCommand{Dir: c.Dir, Line: c.Line}); outer != inner {
					given := d.selectionsOf(outer)[0]
					if s.filter, s.task = s.filter+given.filter, s.task || given.task; given.paths != nil {
						s.paths = given.paths
					}
				}
				s.language = cmp.Or(s.language, unsupportedTests(e).toolchain, d.languageOf(c.Dir, c.Programs...))
				s.members = s.members || allMembers.Match(c.Line)
				all = append(all, s)
			}
		}
	}
	if all == nil {
		all = []selection{{dir: step.Cwd, language: cmp.Or(unsupportedTests(e).toolchain, d.languageOf(step.Cwd, e.Programs...))}}
	}
	for i := range all {
		// A folder that the build makes has the tests of the one that it lies in.
		for fs.ValidPath(all[i].dir) && all[i].dir != "." && !d.top.Has(all[i].dir) {
			all[i].dir = path.Dir(all[i].dir)
		}
		if all[i].language == "" && len(d.plan.Toolchains) > 0 {
			all[i].language = d.languageOf(step.Cwd, d.programOf(d.plan.Toolchains[0].Name))
		}
		for _, key := range slices.Sorted(maps.Keys(d.cell.Matrix)) {
			if splittingKey.Match(key) {
				all[i].filter += " " + key + "=" + d.cell.Matrix[key]
			}
		}
	}
	return all
}

// languageOf returns the language of the first of the programs that an ecosystem knows, or "".
func (r *repository) languageOf(dir string, programs ...string) string {
	for _, program := range programs {
		for _, kind := range r.top.Set.Ecosystems {
			if needs := r.needsOf(kind, dir, program); needs != nil && languageIn(kind, *needs) != "" {
				return languageIn(kind, *needs)
			}
		}
	}
	return ""
}

// languageOfRunner returns the first toolchain of the description that has a runner, or "".
func (r *repository) languageOfRunner(name string) string {
	for _, kind := range r.top.Set.Ecosystems {
		if describer, ok := kind.(tooling.Describer); ok {
			if d := describer.Describe(); len(d.Toolchains) > 0 && slices.ContainsFunc(d.Runners, func(r tooling.Runner) bool { return r.Name == name }) {
				return cmp.Or(languageIn(kind, ledger.Plan{}), d.Toolchains[0].Name)
			}
		}
	}
	return ""
}

func (r *repository) selectionsOf(c tooling.TestCommand) []selection {
	all, ok := r.selected[c]
	if !ok {
		all = r.readSelections(c)
		r.selected[c] = all
	}
	return all
}

func (r *repository) readSelections(c tooling.TestCommand) (tasks []selection) {
	folder, words := r.top.In(c.Dir), strings.Fields(c.Line)
	s := selection{dir: c.Dir, language: r.languageOf(c.Dir, path.Base(words[0])), members: allMembers.Match(c.Line)}
	runner := &tooling.Runner{}
	if calls := classify.Calls(r.top.Set, shell.Line(words...)); len(calls) > 0 {
		words, runner = calls[0].Argv, r.top.Set.Runner(calls[0].Runner)
		if s.language = cmp.Or(r.languageOf(c.Dir, runner.Name, path.Base(words[0])), s.language, r.languageOfRunner(runner.Name)); !delegates(runner) {
			s.runner = runner.Name
		}
	} else if script := slices.IndexFunc(words, func(word string) bool { return folder.Read(word) != "" }); script > 0 {
		words = words[script:]
	}
	s.members = s.members || runner.Build != nil
	takesPaths, filtering, plain := runner.Build == nil && !delegates(runner), false, false
	for i := 1; i < len(words); i++ {
		word, option := words[i], words[i-1]
		isOption := strings.HasPrefix(word, "-")
		if name, value, joined := strings.Cut(word, "="); joined {
			option, word = name, value
		}
		place, glob := placeOf(folder, word)
		switch {
		case place != "" && r.isManifest(place):
			s.dir, filtering = path.Dir(place), false
		case place != "" && excludingOption.Match(option):
			s.excluded = append(s.excluded, place)
		case place != "" && configOption.Match(option):
			s.filter, s.task, filtering = s.filter+" "+word, true, false
		case suiteOf(words[i-1], words[i]) != "":
			s.filter, s.task, filtering = s.filter+" "+suiteOf(words[i-1], words[i]), true, false
		case r.mayHoldTests(place, option) && !isOption && !filtering && !otherOption.Match(option) &&
			(takesPaths && !r.isSubcommand(words, i, runner) || delegates(runner) && (strings.Contains(word, "/") || slices.Contains(words[:i], "--"))):
			if s.paths = append(s.paths, place); glob {
				s.filter += " " + word
			}
		case (isOption || !takesPaths) && r.top.Set.Cells.Subset.Match(path.Base(words[0])+" _ "+words[i]+" "):
			s.filter, filtering = s.filter+" "+words[i], !strings.ContainsAny(words[i], "=:")
		case isOption:
			filtering = false
		case filtering:
			s.filter, filtering = s.filter+" "+word, slices.Contains([]string{"not", "and", "or"}, word) || i+1 < len(words) && slices.Contains([]string{"and", "or"}, words[i+1])
		case runner.Build != nil && ownTask.Match(word), r.top.Set.Cells.Task.Match(word):
			tasks = append(tasks, selection{filter: word})
		default:
			plain = true
		}
	}
	for i, task := range tasks {
		tasks[i] = s
		tasks[i].filter, tasks[i].task = s.filter+" "+task.filter, true
	}
	if plain || tasks == nil {
		return append(tasks, s)
	}
	return tasks
}

// delegates reports whether a runner only starts the project's own commands, as make and npm do.
func delegates(runner *tooling.Runner) bool { return runner.Inspect != nil && runner.Build == nil }

// mayHoldTests reports whether a place is a folder or a source file. After an option, whose value it may be, it must show tests.
func (r *repository) mayHoldTests(place, before string) bool {
	if place == "" || r.top.Read(place) != "" && !r.top.Set.IsCode(place) {
		return false
	}
	return !strings.HasPrefix(before, "--") || before == "--" || place == "." || strings.Contains(place, "/") || testFolder.Match(place+"/") ||
		slices.ContainsFunc(r.testFiles(), func(file string) bool { return within(file, place) })
}

// suiteOf returns the kind of test, commonly off by default, that a word such as a tag, a profile or a session asks for, or "".
func suiteOf(before, word string) string {
	const suite, other tooling.Pattern = `(?i)integration|e2e|functional|acceptance|slow$`, `/|\.[a-z]+$|(?i)skip|\bnot?\b|exclude|ignore|!|false`
	if other.Match(word) || before == "not" || excludingOption.Match(before) {
		return ""
	}
	return strings.ToLower(suite.Find(word))
}

// ownTask matches a build tool's task for a further suite, such as integrationTest.
const ownTask tooling.Pattern = `^(?:\S*:)?[a-z][A-Za-z]*Tests?$`

// module matches a path that is written with dots.
const module tooling.Pattern = `^[A-Za-z_]\w*(?:\.\w+)+$`

// placeOf returns the file or folder of the repository that a word names, or in which its glob starts.
func placeOf(folder tooling.Project, word string) (place string, glob bool) {
	word, _, _ = strings.Cut(strings.TrimSuffix(word, "/..."), "::")
	if at := strings.IndexAny(word, "*{"); at >= 0 {
		word, glob = path.Dir(word[:at]+"x"), word[at] == '*'
		if word == "." && !glob {
			return "", false
		}
	}
	if module.Match(word) && !folder.Has(word) {
		word = strings.ReplaceAll(word, ".", "/")
	}
	if strings.Contains(word, "/") && !folder.Has(word) {
		for _, extension := range folder.Set.Files.Code {
			word = cmp.Or(folder.First(word+extension), word)
		}
	}
	if path.IsAbs(word) || !folder.Has(word) {
		return "", false
	}
	return folder.Path(word), glob
}

// isSubcommand tells the "test" of "go test" from a folder of that name: without it, the call runs no tests.
func (r *repository) isSubcommand(words []string, i int, runner *tooling.Runner) bool {
	if runner.Name == "" {
		return words[i] == "test"
	}
	return !classify.RunsTests(r.top.Set, shell.Line(slices.Delete(slices.Clone(words), i, i+1)...))
}

func (r *repository) isManifest(file string) bool {
	return slices.ContainsFunc(r.top.Set.Ecosystems, func(kind tooling.Ecosystem) bool { return slices.Contains(kind.Manifests(), path.Base(file)) })
}

// opaque reports whether nothing is known of its tests but their folder.
func (s selection) opaque() bool { return s.runner == "" && s.paths == nil && s.filter == "" }

func (s selection) places() []string {
	if s.paths == nil {
		return []string{s.dir}
	}
	return s.paths
}

func within(file string, places ...string) bool {
	return slices.ContainsFunc(places, func(place string) bool { return place == "." || file == place || strings.HasPrefix(file, place+"/") })
}

func (s selection) reaches(file string) bool {
	return within(file, s.places()...) && !within(file, s.excluded...)
}

func (s selection) equal(other selection) bool {
	return s.language == other.language && s.runner == other.runner && s.dir == other.dir && s.filter == other.filter &&
		slices.Equal(s.places(), other.places()) && slices.Equal(s.excluded, other.excluded)
}

// covers reports whether none of some selections is seen to have a test that the run ones lack.
func (r *repository) covers(run, some []selection) bool {
	return !slices.ContainsFunc(some, func(s selection) bool { return !r.coversOne(run, s) })
}

func (r *repository) coversOne(run []selection, s selection) bool {
	if slices.ContainsFunc(run, s.equal) {
		return true
	}
	opaque := s.opaque()
	project, member := r.projectAt(s.dir)
	run = slices.DeleteFunc(slices.Clone(run), func(other selection) bool {
		return s.language != other.language && s.language != "" ||
			s.dir != other.dir && project && s.language != "" && (!member || !other.members) && !slices.ContainsFunc(other.paths, func(p string) bool { return within(p, s.dir) }) ||
			s.filter != other.filter && (s.task || other.task || !opaque && other.filter != "") ||
			s.runner != other.runner && s.runner != "" && other.runner != "" && s.paths != nil
	})
	reached := func(file string) bool {
		return slices.ContainsFunc(run, func(other selection) bool { return other.reaches(file) })
	}
	if opaque || len(run) == 0 {
		return len(run) > 0
	}
	// A folder that holds those which are run is no more than they, unless it has further tests of their kind.
	kinds, some := map[string]bool{}, false
	for _, file := range r.testFiles() {
		kinds[path.Ext(file)] = kinds[path.Ext(file)] || reached(file)
	}
	for _, file := range r.testFiles() {
		if s.reaches(file) && (kinds[path.Ext(file)] || s.paths != nil) {
			if some = true; !reached(file) {
				return false
			}
		}
	}
	return some || !slices.ContainsFunc(s.places(), func(place string) bool { return !reached(place) })
}

// testFiles lists the repository's source files that are named as tests are, outside examples and the like.
func (r *repository) testFiles() []string {
	if r.tests == nil {
		r.tests = []string{}
		_ = fs.WalkDir(r.top.FS, ".", func(name string, _ fs.DirEntry, _ error) error { // a folder that cannot be read has no tests
			if testFile.Match(name) && r.top.Set.IsCode(name) && !notProduct.Match(name) {
				r.tests = append(r.tests, name)
			}
			return nil
		})
	}
	return r.tests
}
