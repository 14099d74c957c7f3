package envsetup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/sandbox"
)

// A draft is what a set-up submits, and what became of it.
type draft struct {
	// files are what the commit writes.
	files map[string]string
	// works has the IDs of further commands that are said to work, and mocks the stand-ins that were reported.
	works []string
	mocks []mock
	// faithful is set when SAG wrote the file from the planner's plan with nothing left out. Its
	// install and verify then are the goal's planned commands, with the repairs that they needed.
	faithful bool
	// beyond is set when it has something that the planner added beyond the tests' needs. leftOut is the attempt's.
	beyond  bool
	leftOut []string
	// substance is all of it that bears on validation.
	substance string

	source     *git.Source
	validation *Validation
}

// A mock is a stand-in as an Actor reports it.
type mock struct {
	recipe.Mock
	Files []string `json:"files,omitempty" jsonschema:"maxItems=20" jsonschema_description:"new files in the checkout that it needs; they are committed"`
}

// derive writes the environment file of a run. One that the run followed and left as it was keeps its text.
func (a *attempt) derive(e *ci.Evidence, mocks []mock) (string, error) {
	kept, err := recipe.Of(e)
	if err != nil {
		return "", err
	}
	kept.Ecosystems = ecosystem.NewSet(a.config.Setup.Ecosystems)
	derived, err := kept.Environment()
	if err != nil {
		return "", err
	}
	file, _ := a.config.Setup.Environment(a.source.FS())
	file = cmp.Or(file, &recipe.Environment{})
	before := file.YAML()
	if len(file.Verify) == 0 || len(kept.Repairs)+len(e.Amendments) > 0 {
		file.Install, file.Start, file.Verify, file.VerifyReports = derived.Install, derived.Start, derived.Verify, derived.VerifyReports
		file.Extends, file.Services, file.Lockfiles = cmp.Or(file.Extends, derived.Extends), derived.Services, derived.Lockfiles
	}
	for _, c := range a.result.Goal.Commands {
		if last := a.last(); last != nil && !c.Core && last.validation.refutes(c) {
			file.Terminals = slices.DeleteFunc(file.Terminals, func(t recipe.Terminal) bool { return t.Name == c.ID })
			file.Ports = slices.DeleteFunc(file.Ports, func(port int) bool { return port == c.Port })
		}
		if c.Kind == kindStart && c.app == nil && (c.Core || a.tried[c.ID]) && !slices.ContainsFunc(file.Terminals, c.startedBy) {
			file.Terminals = append(file.Terminals, recipe.Terminal{Name: c.ID, Command: c.Command, Port: c.Port, Restart: "on-failure"})
			if c.Port != 0 {
				file.Ports = append(file.Ports, c.Port)
			}
		}
	}
	a.addBeyondTests(file, e)
	for _, request := range a.result.Secrets {
		if !slices.Contains(file.BuildSecrets, request.Name) {
			file.BuildSecrets = append(file.BuildSecrets, request.Name)
		}
	}
	if !slices.Equal(before, file.YAML()) {
		mocks = append(placeholders(file), mocks...)
	}
	for _, m := range mocks {
		if !slices.ContainsFunc(file.Mocks, m.listedAs) {
			file.Mocks = append(file.Mocks, m.Mock)
		}
	}
	if after := file.YAML(); !slices.Equal(before, after) {
		return string(after), nil
	}
	content, err := fs.ReadFile(a.source.FS(), recipe.EnvironmentFile)
	return string(content), err
}

func (m mock) listedAs(listed recipe.Mock) bool {
	return strings.EqualFold(text.Line(listed.What), text.Line(m.What))
}

// startedBy reports whether a terminal does what a start command is for.
func (c Command) startedBy(t recipe.Terminal) bool {
	return (t.Autostart == nil || *t.Autostart) && (c.Port != 0 && t.Port == c.Port || strings.TrimSpace(t.Command) == c.Command)
}

// draft gathers the files of a hand-in. They leave the workspace as content; its git state is never read.
func (a *attempt) draft(ctx context.Context, run *phases.Run, args handIn) (d *draft, err error) {
	e, earlier := run.Evidence(), cmp.Or(a.last(), &draft{faithful: true})
	d = &draft{files: map[string]string{}, works: args.Works, mocks: args.Mocks, leftOut: a.leftOut}
	derived := args.File == ""
	if derived {
		// A file that SAG writes builds on the one before.
		d.works = append(d.works, earlier.works...)
		if len(d.mocks) == 0 {
			d.mocks = earlier.mocks
		}
		d.faithful = earlier.faithful && !slices.ContainsFunc(e.Amendments, func(a ledger.PlanAmended) bool { return a.Weakens })
		for _, check := range ci.Assess(e).Unconfirmed {
			if check.Key == "red_tests_gone" || check.Key == "actor_changed_sources" && len(d.mocks) == 0 && slices.ContainsFunc(e.Kept(), func(r ci.Repair) bool { return r.FreeForm() }) {
				return nil, errors.New(check.Text + " Undo that, or report it as a mock.")
			}
		}
		if args.File, err = a.derive(e, d.mocks); err != nil {
			return nil, err
		}
	}
	var also []Command
	for _, id := range d.works {
		if _, ok := a.result.Goal.command(id); !ok {
			return nil, fmt.Errorf("the goal has no command %q", id)
		}
	}
	claimed := d.works
	d.works = nil
	for _, c := range a.result.Goal.Commands {
		// The planner takes back a command that validation has refuted.
		works := slices.Contains(args.Works, c.ID) || a.tried[c.ID] && (derived || !c.beyond) || slices.Contains(claimed, c.ID) && !c.beyond && !earlier.validation.refutes(c)
		if works {
			d.works, d.beyond = append(d.works, c.ID), d.beyond || c.beyond && derived
		}
		if (works || c.Core) && !c.planned && (!c.beyond || c.Kind == kindSmoke) {
			also = append(also, c)
		}
	}
	if err := a.gatherMocks(ctx, run, d); err != nil {
		return nil, err
	}
	d.files[recipe.EnvironmentFile] = args.File
	if content, ok := editable(a.source.FS(), versionsFile); ok {
		if content = pinVersions(run.Ecosystems(), content, a.source.FS(), e); content != "" {
			d.files[versionsFile] = content
		}
	}
	// A file that cannot be read is validation's to report.
	file, _ := recipe.ParseEnvironment(recipe.EnvironmentFile, strings.NewReader(args.File))
	if content, ok := editable(a.start.FS(), agentsFile); ok && file != nil {
		committed, _ := editable(a.start.FS(), recipe.EnvironmentFile)
		if d.files[agentsFile] = content; args.Notes != "" || committed != args.File || !strings.Contains(content, sectionStart) {
			d.files[agentsFile] = withSection(content, file, also, args.Notes)
		}
	}
	// To validate the same thing until it passes would hide a fault.
	tested := maps.Clone(d.files)
	delete(tested, agentsFile)
	d.substance = fmt.Sprint(tested, d.works, d.mocks, a.result.secretLines())
	if slices.ContainsFunc(a.failed, func(old *draft) bool { return old.substance == d.substance }) {
		return nil, errors.New("this very file has failed validation already")
	}
	return d, nil
}

// maxMockFile is the size of the largest file of a mock, in bytes.
const maxMockFile = 256 << 10

// gatherMocks reads the mocks' files. None may replace a file of the repository, or steer git or GitHub.
func (a *attempt) gatherMocks(ctx context.Context, run *phases.Run, d *draft) error {
	for _, m := range d.mocks {
		for _, name := range m.Files {
			name = path.Clean(name)
			_, err := fs.Lstat(a.base.FS(), name)
			if !fs.ValidPath(name) || !errors.Is(err, fs.ErrNotExist) || strings.Contains("/"+strings.ToLower(name), "/.git") || strings.Contains(name, `\`) {
				return fmt.Errorf("%s cannot be a mock's file: it must be new, inside the checkout, and no file of git's or GitHub's", name)
			}
			if err := run.CheckOut(ctx); err != nil {
				return err
			}
			content, err := sandbox.ReadFile(ctx, run.Workspace(), path.Join(phases.CheckoutPath(a.source.Repository()), name))
			if err != nil {
				return err
			} else if len(content) > maxMockFile {
				return fmt.Errorf("%s is larger than %d KiB", name, maxMockFile>>10)
			}
			d.files[name] = string(content)
		}
	}
	return nil
}
