package campaign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/harvest"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/setup"
)

// FrozenFile is the name of the manifest that Freeze writes.
const FrozenFile = "campaign.json"

// Status says how far a project is fit for an experiment.
type Status string

// The statuses. Each includes those before it, from Candidate on.
const (
	// Excluded has no commit to pin, or inputs that do not agree.
	Excluded Status = "excluded"
	// Candidate has a pinned commit.
	Candidate Status = "candidate"
	// Admitted has a green cell of its official CI on that commit, with tests or modules to compare.
	Admitted Status = "admitted"
	// Ready has a task, and requirements that are no draft.
	Ready Status = "ready"
)

var statuses = []Status{Excluded, Candidate, Admitted, Ready}

// A Selection is what Freeze made of one project.
type Selection struct {
	Project string `json:"project"`
	Status  Status `json:"status"`
	Reason  string `json:"reason"`
	Commit  string `json:"commit,omitempty"`
	Cell    string `json:"cell,omitempty"`
	// Kept is set if the project is in the frozen manifest.
	Kept bool `json:"kept"`
}

// FreezeConfig says where and how a campaign is frozen. Only Out is required.
type FreezeConfig struct {
	// Setup fetches the sources, and has the limits and the arm that the manifest leaves open.
	Setup setup.Config
	// Out gets FrozenFile, selection.json and a copy of every input.
	Out string
	// GitHub is asked about each of its own repositories that has no target.
	GitHub harvest.GitHub
	// Keep is the least status of the projects in the frozen manifest (Candidate).
	Keep Status
	// Progress, if set, is called for one project at a time.
	Progress func(Selection)
}

// Freeze pins a manifest's commits, inputs, arms and limits, and returns a Selection for each
// project. It replaces no input that is in config.Out already, so what was harvested or reviewed
// there stays, and a frozen manifest can be frozen again in its own folder.
func Freeze(ctx context.Context, manifest *Manifest, config FreezeConfig) ([]Selection, error) {
	keep := slices.Index(statuses, cmp.Or(config.Keep, Candidate))
	if keep < 1 {
		return nil, fmt.Errorf("the least status to keep is candidate, admitted or ready, not %q", config.Keep)
	}
	if config.Out == "" {
		return nil, errors.New("freezing needs a folder to write to")
	}
	m, err := manifest.named()
	if err != nil {
		return nil, err
	}
	f := freezer{FreezeConfig: config, from: m, to: &Manifest{SchemaVersion: 1, Repeats: m.Repeats, Limits: m.Limits}}
	if f.to.Dir, err = filepath.Abs(config.Out); err != nil {
		return nil, err
	}
	if _, err := os.Stat(f.to.path(FrozenFile)); err == nil && (m.Frozen == nil || f.to.Dir != m.Dir) {
		return nil, fmt.Errorf("%s is there already: freeze that file again, or use another folder", f.to.path(FrozenFile))
	}
	unlock, err := lockFolder(f.to.Dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := f.pinArms(); err != nil {
		return nil, err
	}

	selections := make([]Selection, len(m.Projects))
	var group errgroup.Group
	var reporting sync.Mutex
	group.SetLimit(4)
	for i := range m.Projects {
		group.Go(func() error {
			s, err := f.pin(ctx, &m.Projects[i])
			if err != nil {
				s = Selection{Status: Excluded, Reason: err.Error()}
			}
			s.Project, s.Kept = m.Projects[i].Name, slices.Index(statuses, s.Status) >= keep
			reporting.Lock()
			defer reporting.Unlock()
			if selections[i] = s; f.Progress != nil && ctx.Err() == nil {
				f.Progress(s)
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, s := range selections {
		if s.Kept {
			f.to.Projects = append(f.to.Projects, m.Projects[i])
		}
	}
	return selections, errors.Join(writeJSON(f.to.path("selection.json"), selections), f.write(statuses[keep]))
}

type freezer struct {
	FreezeConfig
	from, to *Manifest
}

func (f freezer) write(least Status) error {
	if len(f.to.Projects) == 0 {
		return fmt.Errorf("no project is at least %s, so no manifest was written", least)
	}
	files, err := f.to.hashFiles()
	if err != nil {
		return err
	}
	f.to.Frozen = f.to.seal(files)
	return writeJSON(f.to.path(FrozenFile), f.to)
}

func (f freezer) pinArms() (err error) {
	if f.from.Frozen == nil {
		f.to.Limits = f.to.Limits.or(limitsOf(f.Setup))
	}
	f.to.Limits = f.to.Limits.or(frozenLimits)
	if f.to.Arms = slices.Clone(f.from.Arms); len(f.to.Arms) == 0 {
		f.to.Arms = []Arm{armOf(f.Setup)}
	}
	for i := range f.to.Arms {
		arm := &f.to.Arms[i]
		arm.Agent.Files = slices.Clone(arm.Agent.Files)
		for j, name := range arm.Agent.Files {
			arm.Agent.Files[j] = path.Join("arms", folderName(arm.Name), filepath.Base(name))
			err = errors.Join(err, f.copy(name, arm.Agent.Files[j]))
		}
		err = errors.Join(err, arm.check())
	}
	return err
}

func (f freezer) copy(from, to string) error {
	content, err := os.ReadFile(f.from.path(from))
	if err != nil {
		return err
	}
	if there, err := os.ReadFile(f.to.path(to)); err != nil {
		return writeFile(f.to.path(to), content)
	} else if !bytes.Equal(there, content) {
		return fmt.Errorf("%s is there already, and differs from %s: remove it", f.to.path(to), from)
	}
	return nil
}

// pin rewrites a project for the frozen manifest, and grades it.
func (f freezer) pin(ctx context.Context, p *Project) (s Selection, err error) {
	folder := path.Join("projects", folderName(p.Name))
	files := map[string]*string{"task.json": &p.Task, "target.json": &p.Target, "requirements.json": &p.Requirements}
	read := func() (*ci.Inputs, error) {
		for name, field := range files {
			if _, err := os.Stat(f.to.path(path.Join(folder, name))); err == nil {
				*field = path.Join(folder, name)
			}
		}
		return ci.ReadInputs(f.to.inputFiles(*p, true))
	}
	for name, field := range files {
		if *field != "" {
			err = errors.Join(err, f.copy(*field, path.Join(folder, name)))
		}
	}
	if err != nil {
		return s, err
	}
	in, err := read()
	if err != nil {
		return s, err
	}
	if in.Task != nil {
		p.Ref = cmp.Or(p.Ref, in.Task.SHA)
	} else if in.Target != nil {
		p.Ref = cmp.Or(p.Ref, in.Target.SHA)
	}
	location, isFolder := f.from.locate(p.Location)
	repo, err := f.commit(ctx, location, p.Ref)
	if err != nil {
		return s, err
	}
	var unharvested error
	if in.Target == nil {
		if repo, unharvested = f.harvest(ctx, location, *p, repo, folder); unharvested == nil {
			if in, err = read(); err != nil {
				return s, err
			}
		}
	}
	if p.Location, p.Ref = repo.Location, repo.Commit; isFolder {
		// The frozen folder can then move together with its projects.
		if relative, err := filepath.Rel(f.to.Dir, location); err == nil {
			p.Location = filepath.ToSlash(relative)
		}
	}
	s = grade(in, repo, unharvested)
	p.Cell = s.Cell
	return s, in.Check(repo)
}

func (f freezer) commit(ctx context.Context, location, ref string) (ledger.Repository, error) {
	source, err := f.Setup.Fetch(ctx, location, ref)
	if err != nil {
		return ledger.Repository{}, err
	}
	defer source.Close()
	repo := source.Repository()
	if repo.Commit == "" || repo.Dirty {
		err = errors.New("its files are in no commit: commit them, or give it a ref")
	}
	return repo, err
}

// harvest writes the inputs that a project lacks, and returns the repository at their commit.
func (f freezer) harvest(ctx context.Context, location string, p Project, repo ledger.Repository, folder string) (ledger.Repository, error) {
	api, err := url.Parse(cmp.Or(f.GitHub.API, "https://api.github.com"))
	if err != nil {
		return repo, err
	}
	server := strings.TrimPrefix(api.Hostname(), "api.")
	if _, host, _, _ := git.Locate(repo.Location); !strings.EqualFold(host, server) {
		return repo, fmt.Errorf("it is not on %s, and the manifest gives it no target", server)
	}
	request := harvest.Request{Repo: repo.Slug, Cell: p.Cell}
	if p.Ref != "" {
		request.Commit = repo.Commit
	}
	result, err := f.GitHub.Harvest(ctx, request)
	if err != nil {
		return repo, err
	}
	harvested, err := f.commit(ctx, location, result.Target.SHA)
	if err != nil {
		return repo, err
	}
	if p.Task == "" && result.Task != nil {
		err = writeJSON(f.to.path(folder+"/task.json"), result.Task)
	}
	if p.Task == "" && result.Requirements != nil {
		err = errors.Join(err, writeJSON(f.to.path(folder+"/requirements.json"), result.Requirements))
	}
	if err != nil {
		return repo, err
	}
	// The target comes last: once it is there, the project is not harvested again.
	return harvested, writeJSON(f.to.path(folder+"/target.json"), result.Target)
}

// grade applies the selection rules. None looks at how any arm does on the project.
func grade(in *ci.Inputs, repo ledger.Repository, unharvested error) Selection {
	if in.Target == nil {
		return Selection{Status: Candidate, Commit: repo.Commit, Reason: "no official CI: " + unharvested.Error()}
	}
	s, cell := Selection{Status: Candidate, Commit: repo.Commit, Cell: in.Target.MatchedCell}, in.Target.Matched()
	switch {
	case !strings.HasPrefix(repo.Commit, in.Target.SHA):
		s.Reason = "its target is for another commit"
	case cell == nil:
		s.Reason = "its target matches no CI job"
	case cell.Build != "ok" || cell.Red > 0:
		s.Reason = "its official CI was not green on this commit"
	case cell.Executed+len(cell.Modules) == 0:
		s.Reason = "its official CI shows no test and no module to compare with"
	case in.Task == nil:
		s.Status, s.Reason = Admitted, "it has no task"
	case in.Requirements == nil:
		s.Status, s.Reason = Admitted, "it has no requirements"
	case in.Requirements.Draft():
		s.Status, s.Reason = Admitted, "its requirements are a draft that needs review"
	default:
		s.Status, s.Reason = Ready, fmt.Sprintf("a green CI with %s, a task and reviewed requirements", text.Plural(cell.Executed, "test"))
	}
	return s
}
