// Package gitlab is the [pipeline.Reader] of GitLab CI/CD. It merges local includes, resolves extends and
// !reference, decides rules, only and except, and expands parallel jobs.
package gitlab

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger/tooling"
)

const file = ".gitlab-ci.yml"

// Reader reads .gitlab-ci.yml.
type Reader struct{}

// System implements [pipeline.Reader].
func (Reader) System() pipeline.System {
	return pipeline.System{Name: "GitLab CI", Noun: "GitLab pipeline", Paths: []string{file}}
}

type reader struct {
	*cifile.Reading
	// root has all files merged.
	root *cifile.Node
	// partial is set when an include was not read, which may define what is missing.
	partial  bool
	included map[string]bool
	extended map[string]*cifile.Node
	// paths lists the repository's files, once a pattern has needed them.
	paths []string
}

// globals are the keys at the top that are no jobs.
var globals = strings.Fields("default include stages types variables workflow spec image services cache before_script after_script")

// Read implements [pipeline.Reader].
func (Reader) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	r := &reader{Reading: cifile.New(checkout), included: map[string]bool{}, extended: map[string]*cifile.Node{}}
	root := r.Open(file)
	if root == nil {
		return nil, r.Notes
	}
	r.root = r.withIncludes(root, []string{file})
	for _, key := range []string{"default", "variables", "workflow", "before_script"} {
		r.root.Set(key, r.resolve(r.root.Get(key), nil))
	}
	if r.Note(file) {
		return nil, r.Notes
	}
	definitions := map[string]*cifile.Node{}
	for name, own := range r.root.All() {
		if !strings.HasPrefix(name, ".") && !slices.Contains(globals, name) && own.Is(cifile.Mapping) {
			definitions[name] = r.withDefaults(r.resolve(r.extend(name, nil), nil))
			job := r.job(name, definitions[name])
			job.Source = own.Source()
			r.Add(job)
		}
	}
	r.link(definitions)
	return r.Jobs, r.Notes
}

// scanner matches those of GitLab's own templates that hold no job with tests.
const scanner tooling.Pattern = `^(?:Security|Workflows)/|SAST|Scanning|Secret-Detection|Code-Quality`

// withIncludes returns a file merged over those that it includes.
func (r *reader) withIncludes(own *cifile.Node, chain []string) *cifile.Node {
	all := own.New(cifile.Mapping)
	for _, include := range r.Items(own.Get("include")) {
		if rules := include.Get("rules"); rules != nil && !slices.ContainsFunc(cifile.Events(), func(e cifile.Event) bool { return runs(r.firstRule(rules, r.predefined(e))) }) {
			continue
		}
		local := include.Or("local").String()
		if local == "" || strings.Contains(local, "://") {
			if !scanner.Match(include.Get("template").String()) {
				r.partial = true
				r.Failf("it is not in this repository")
			}
		} else {
			for _, name := range r.matching(strings.TrimPrefix(path.Clean(local), "/")) {
				if !r.included[name] {
					r.included[name] = true
					all = r.merge(all, r.withIncludes(r.Include(chain, name), append(slices.Clip(chain), name)))
				}
			}
		}
		r.partial = r.Note("The include at "+include.Source()) || r.partial
	}
	return r.merge(all, own)
}

// matching returns the files that a pattern matches, or a plain name itself.
func (r *reader) matching(pattern string) (names []string) {
	if !strings.ContainsAny(pattern, "*?[{") {
		return []string{pattern}
	}
	if r.paths == nil {
		_ = fs.WalkDir(r.FS, ".", func(name string, _ fs.DirEntry, _ error) error { r.paths = append(r.paths, name); return nil })
	}
	if strings.Count(pattern, "*")+strings.Count(pattern, ",") > cifile.MaxNesting || !r.Spend(16*len(r.paths)) {
		return nil
	}
	pattern = strings.ReplaceAll(pattern, "**.", "**/*.")
	return slices.DeleteFunc(slices.Clone(r.paths), func(name string) bool { return !doublestar.MatchUnvalidated(pattern, name) })
}

// merge merges mappings at every depth. Any other value replaces the one before.
func (r *reader) merge(base, over *cifile.Node) *cifile.Node {
	if !base.Is(cifile.Mapping) || !over.Is(cifile.Mapping) || !r.SpendOn(base, over) {
		return cmp.Or(over, base)
	}
	all := cifile.Overlay(base, over)
	for key, value := range over.All() {
		all.Set(key, r.merge(base.Get(key), value))
	}
	return all
}

// extend returns a job merged over those that it extends.
func (r *reader) extend(name string, chain []string) *cifile.Node {
	own := r.root.Get(name)
	if done, ok := r.extended[name]; ok {
		return done
	} else if own == nil && !r.partial {
		r.Failf("it refers to %s, which is not defined", name)
	}
	if own.Get("extends") == nil || !r.Enter(chain, name) {
		return own
	}
	all := own.New(cifile.Mapping)
	for _, parent := range r.Items(own.Get("extends")) {
		all = r.merge(all, r.extend(parent.Text, append(slices.Clip(chain), name)))
	}
	if all = r.merge(all, own); r.Spend(0) {
		r.extended[name] = all
	}
	return all
}

// resolve returns a value with what each !reference names in its place.
func (r *reader) resolve(n *cifile.Node, chain []string) *cifile.Node {
	switch {
	case n == nil || !r.Spend(len(n.Text)):
		return nil
	case n.Tag == "!reference" && len(n.List) > 0:
		keys := n.Strings()
		name := "[" + strings.Join(keys, ", ") + "]"
		if len(keys) == 0 || !r.Spend(len(name)) || !r.Enter(chain, name) {
			return nil
		}
		target := r.extend(keys[0], nil).Get(keys[1:]...)
		if target == nil {
			r.Failf("it refers to %s, which is not defined", name)
		}
		return r.resolve(target, append(slices.Clip(chain), name))
	case n.Len() == 0:
		return n
	}
	resolved := n.New(n.Kind)
	for _, item := range n.List {
		resolved.List = append(resolved.List, r.resolve(item, chain))
	}
	for key, value := range n.All() {
		resolved.Set(key, r.resolve(value, chain))
	}
	return resolved
}

func (r *reader) withDefaults(job *cifile.Node) *cifile.Node {
	defaults := job.New(cifile.Mapping)
	for _, key := range []string{"image", "services", "before_script", "after_script", "tags", "artifacts", "cache"} {
		if inherits(job, "default", key) {
			defaults.Set(key, cmp.Or(r.root.Get("default", key), r.root.Get(key)))
		}
	}
	return cifile.Overlay(defaults, job)
}

// inherits reports whether a job takes one of the defaults, or of the global variables.
func inherits(job *cifile.Node, kind, name string) bool {
	choice := job.Get("inherit", kind)
	return choice == nil || choice.True() || slices.ContainsFunc(choice.List, func(n *cifile.Node) bool { return n.String() == name })
}

// link says which jobs' files each job starts with: the artifacts of those that it depends on, or else of
// all earlier stages, and a cache that it only pulls.
func (r *reader) link(definitions map[string]*cifile.Node) {
	stages := slices.Concat([]string{".pre"}, r.root.Get("stages").Strings(), []string{"build", "test", "deploy", ".post"})
	stage := map[string]int{}
	var givers []pipeline.Job
	for _, job := range r.Jobs {
		own := definitions[job.Name]
		if !r.Spend(len(stages)) {
			break
		}
		stage[job.Name] = slices.Index(stages, cmp.Or(own.Get("stage").String(), "test"))
		artifacts := own.Get("artifacts")
		if (artifacts.Get("paths") != nil || artifacts.Get("untracked").True()) && artifacts.Get("when").String() != "on_failure" || cachePolicy(own, "push") {
			givers = append(givers, job)
		}
	}
	slices.SortStableFunc(givers, func(a, b pipeline.Job) int { return stage[a.Name] - stage[b.Name] })
	for i, job := range r.Jobs {
		own := definitions[job.Name]
		for _, need := range r.Items(own.Get("needs")) {
			r.Jobs[i].Needs = append(r.Jobs[i].Needs, need.Or("job").String())
		}
		named := cmp.Or(own.Get("dependencies"), own.Get("needs"))
		for _, giver := range givers {
			if !r.SpendOn(own.Get("cache"), definitions[giver.Name].Get("cache")) {
				break
			}
			earlier, other := stage[giver.Name] < stage[job.Name], definitions[giver.Name]
			asked := slices.ContainsFunc(r.Items(named), func(n *cifile.Node) bool { return n.Or("job").String() == giver.Name && !n.Get("artifacts").False() })
			if asked || earlier && (named == nil && other.Get("artifacts") != nil || cachePolicy(own, "pull") && cachePolicy(other, "push") && !cachePolicy(own, "push")) {
				r.Jobs[i].Inherits = append(r.Jobs[i].Inherits, giver.Name)
			}
		}
	}
	r.Note(file)
}

func cachePolicy(job *cifile.Node, action string) bool {
	return slices.ContainsFunc(job.Get("cache").Items(), func(cache *cifile.Node) bool {
		return cache.Get("paths") != nil && strings.Contains(cmp.Or(cache.Get("policy").String(), "pull-push"), action)
	})
}
