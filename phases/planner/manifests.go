package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// Limits of the search for projects in subfolders.
const (
	maxDepth    = 3
	maxFolders  = 500
	maxProjects = 8
)

// asides are folders whose manifests belong to something other than the product.
var asides = strings.Fields(`node_modules vendor third_party third-party target build dist venv site-packages
	doc docs website site example examples sample samples demo demos bench benches benchmark benchmarks
	test tests testdata fixtures fuzz src`)

// A project is a folder with the manifest of an ecosystem.
type project struct {
	ecosystem.Project
	kind     ecosystem.Ecosystem
	manifest string
}

func (p project) omit(reason string) ledger.Omission {
	what := "the " + p.kind.Name() + " project in " + p.Dir
	if p.Dir == "." {
		what = "the " + p.kind.Name() + " project at the top"
	}
	return ledger.Omission{What: what, Source: p.Path(p.manifest) + ":1", Reason: reason}
}

// hasModule reports whether other is built as a part of p, which is taken to be so when p's manifests name its folder.
func (p project) hasModule(other project) bool {
	if p.kind.Name() != other.kind.Name() || p.Dir != "." && !strings.HasPrefix(other.Dir, p.Dir+"/") {
		return false
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(other.Dir, p.Dir+"/"), "/")
	return slices.ContainsFunc(slices.Concat(p.kind.Manifests(), p.Set.Files.Workspaces), func(name string) bool {
		return name != "go.mod" && strings.Contains(p.Read(name), first)
	})
}

// findProjects lists the repository's projects, the shallowest first, without their modules.
func findProjects(top ecosystem.Project, ecosystems []ecosystem.Ecosystem) []project {
	var found []project
	queue := []string{"."}
	for i := 0; i < len(queue) && i < maxFolders; i++ {
		folder := top
		folder.Dir = queue[i]
		entries, _ := fs.ReadDir(top.FS, folder.Dir)
		files := map[string]bool{}
		for _, entry := range entries {
			name := entry.Name()
			files[name] = !entry.IsDir()
			// A src folder holds a project only where nothing above it does.
			aside := slices.Contains(asides, name) && (name != "src" || folder.Dir != ".")
			if entry.IsDir() && !aside && !strings.ContainsAny(name[:1], "._") && strings.Count(path.Join(folder.Dir, name), "/") < maxDepth {
				queue = append(queue, path.Join(folder.Dir, name))
			}
		}
		for _, kind := range ecosystems {
			if at := slices.IndexFunc(kind.Manifests(), func(name string) bool { return files[name] }); at >= 0 {
				next := project{folder, kind, kind.Manifests()[at]}
				if !slices.ContainsFunc(found, func(p project) bool { return p.hasModule(next) }) {
					found = append(found, next)
				}
			}
		}
	}
	return found
}

// fromManifests plans each outermost project that shows tests, and names the others.
func (r *repository) fromManifests() (ledger.Plan, error) {
	plan := ledger.Plan{Basis: ledger.BasisManifests}
	if len(r.projects) == 0 {
		if !r.makeTest(&plan) {
			return plan, r.unknownBuildSystem()
		}
		return plan, nil
	}
	var planned []project
	for _, p := range r.projects {
		at := slices.IndexFunc(planned, func(outer project) bool { return outer.Dir == "." || strings.HasPrefix(p.Dir+"/", outer.Dir+"/") })
		if at >= 0 && planned[at].Dir != p.Dir {
			plan.LeftOut = append(plan.LeftOut, p.omit("it lies inside another project; give its folder to SAG to set it up"))
			continue
		}
		own := p.kind.Plan(p.Project)
		switch {
		case at >= 0 && sameLanguage(own, planned[at].kind.Plan(planned[at].Project)):
			plan.LeftOut = append(plan.LeftOut, p.omit("the same sources are built with "+planned[at].kind.Name()))
		case !runsTests(own):
			plan.LeftOut, plan.Notes = append(plan.LeftOut, p.omit("it shows no tests")), append(plan.Notes, own.Notes...)
		case len(planned) == maxProjects:
			omission := p.omit(fmt.Sprintf("at most %d projects are set up in one run; give its folder to SAG", maxProjects))
			omission.Tests = true
			plan.LeftOut = append(plan.LeftOut, omission)
		default:
			planned = append(planned, p)
			r.merge(&plan, own, p)
		}
	}
	if len(planned) == 0 {
		first := r.projects[0]
		plan.LeftOut = plan.LeftOut[1:]
		if r.merge(&plan, first.kind.Plan(first.Project), first); !r.makeTest(&plan) {
			if len(plan.Steps) == 0 {
				problem := first.Path(first.manifest) + " names nothing to install, and no tests were found"
				return plan, errors.New(strings.Join(append([]string{problem}, plan.Notes...), "\n"))
			}
			plan.Notes = append(plan.Notes, "No tests were found, so the plan only installs and builds.")
		}
	}
	return plan, nil
}

// makeTest adds the Makefile's test target, and reports whether there is one that starts a known runner.
func (r *repository) makeTest(plan *ledger.Plan) bool {
	makefile := r.top.First("GNUmakefile", "Makefile", "makefile")
	target, source := r.top.Find(`(?m)^(tests?) *:`, makefile)
	if source == "" { // beside a test target, check tends to add lint
		target, source = r.top.Find(`(?m)^(check) *:`, makefile)
	}
	e := r.commands.Rewrite("make "+target, ".", nil)
	if source == "" || e.Purpose != tooling.Tests || e.Uploads || len(e.Runners) < 2 {
		return false
	}
	plan.Steps = append(plan.Steps, r.top.Step(ledger.RoleTest, e.Text, source, e.Runners...))
	for _, kind := range r.top.Set.Ecosystems {
		for _, program := range e.Programs {
			if needs, ok := kind.Needs(r.top, program); ok {
				plan.Ecosystems = lists.AppendNew(plan.Ecosystems, kind.Name())
				ecosystem.Require(plan, needs)
			}
		}
	}
	return true
}

func runsTests(plan ledger.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(s ledger.Step) bool { return s.Role == ledger.RoleTest })
}

func sameLanguage(a, b ledger.Plan) bool {
	return len(a.Toolchains) > 0 && len(b.Toolchains) > 0 && a.Toolchains[0].Name == b.Toolchains[0].Name
}

// merge appends one project's plan. Each of its steps keeps its own toolchains.
func (r *repository) merge(plan *ledger.Plan, own ledger.Plan, p project) {
	for _, want := range own.Toolchains {
		addToolchain(plan, want)
	}
	ecosystem.Require(plan, own)
	for _, step := range own.Steps {
		e := r.commands.Rewrite(step.Command, step.Cwd, nil)
		if e.Uploads || e.Text == "" && slices.ContainsFunc(e.Removed, func(c classify.Statement) bool { return c.Uploads }) {
			plan.LeftOut = append(plan.LeftOut, ledger.Omission{What: step.Command, Source: step.Source, Reason: tooling.Publishes.Reason(), Tests: step.Role == ledger.RoleTest})
			continue
		}
		step.Toolchains, step.Runners = own.Toolchains, lists.AppendNew(step.Runners, e.Runners...)
		if len(own.Env) > 0 && step.Env == nil {
			step.Env = own.Env
		}
		plan.Steps = append(plan.Steps, step)
	}
	plan.Ecosystems = lists.AppendNew(plan.Ecosystems, p.kind.Name())
	plan.Services = append(plan.Services, own.Services...)
	plan.LeftOut = append(plan.LeftOut, own.LeftOut...)
	plan.Notes = lists.AppendNew(plan.Notes, own.Notes...)
}

func (r *repository) unknownBuildSystem() error {
	entries, err := fs.ReadDir(r.top.FS, ".")
	if err != nil {
		return fmt.Errorf("read the repository: %w", err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" }) {
		return errors.New("the repository is empty, so there is nothing to set up")
	}
	var systems, sought []string
	for _, reader := range r.readers {
		systems = append(systems, reader.System().Name+" "+reader.System().Noun)
	}
	for _, kind := range r.top.Set.Ecosystems {
		sought = append(sought, fmt.Sprintf("%s (%s)", kind.Name(), strings.Join(kind.Manifests(), ", ")))
	}
	return fmt.Errorf("no known build system was found: no %s runs tests, and no folder down to depth %d has a manifest of %s, nor is there a Makefile whose test target starts a known runner",
		strings.Join(systems, " or "), maxDepth, strings.Join(sought, ", "))
}
