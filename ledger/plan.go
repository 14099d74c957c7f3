package ledger

import (
	"maps"
	"slices"
	"strings"
)

// Role is what a step is for. A command that both builds and tests has RoleTest.
type Role string

// The roles of a step.
const (
	RoleInstall Role = "install"
	RoleBuild   Role = "build"
	RoleTest    Role = "test"
)

// Basis says where a plan's steps were read.
type Basis string

// The bases of a plan. A plan on BasisTask is pinned: nobody may amend it.
const (
	BasisWorkflow    Basis = "workflow"
	BasisManifests   Basis = "manifests"
	BasisEnvironment Basis = "environment_file"
	BasisTask        Basis = "task"
)

// A Plan says how a repository is set up, built and tested. Its steps run in order.
type Plan struct {
	Basis Basis `json:"basis"`
	// Part names the set of tests that the plan is for, where a repository has several. Of a list
	// of plans, those of one part stand together, the best first.
	Part string `json:"part,omitempty"`
	// Cell names the CI job and matrix cell that the plan follows, if it follows one.
	Cell string `json:"cell,omitempty"`
	// Alternatives counts the other cells that run the same tests, as on other toolchains or systems.
	Alternatives int `json:"alternatives,omitempty"`
	// Ecosystems names the ecosystems involved, such as "maven" or "python".
	Ecosystems []string    `json:"ecosystems,omitempty"`
	Toolchains []Toolchain `json:"toolchains" jsonschema:"nullable"`
	Packages   []Package   `json:"packages,omitempty"`
	Services   []Service   `json:"services,omitempty"`
	Terminals  []Terminal  `json:"terminals,omitempty"`
	// Env is added to every step's environment. Values are literal.
	Env     map[string]string `json:"env,omitempty"`
	Steps   []Step            `json:"steps" jsonschema:"nullable"`
	LeftOut []Omission        `json:"left_out,omitempty"`
	// Departures has one sentence for each way in which the steps differ from what the
	// repository's own CI runs. The card discloses them.
	Departures []string `json:"departures,omitempty"`
	// Notes has one sentence for each thing that the planner could not read or had to assume.
	Notes []string `json:"notes,omitempty"`
}

// Pinned reports whether the steps were fixed by an acceptance task.
func (p *Plan) Pinned() bool { return p.Basis == BasisTask }

// OwnEnv returns Env without the variables that only stand in for GitHub's runner, unless a step names them.
func (p *Plan) OwnEnv() map[string]string {
	env := maps.Clone(p.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return (strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "RUNNER_")) &&
			!slices.ContainsFunc(p.Steps, func(step Step) bool { return strings.Contains(step.Command, name) })
	})
	return env
}

// Step returns the step with the given ID.
func (p *Plan) Step(id string) (Step, bool) {
	for _, step := range p.Steps {
		if step.ID == id {
			return step, true
		}
	}
	return Step{}, false
}

// A Step is one command of a plan.
type Step struct {
	// ID is unique in its plan and matches [A-Za-z0-9_-]{1,64}.
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Role Role   `json:"role"`
	// Command is a bash script, run with -e. A task's literal words are quoted into it.
	// Like a step of GitHub Actions, it may write to $GITHUB_ENV, $GITHUB_PATH and
	// $GITHUB_OUTPUT; later steps see output NAME of step ID as the variable OutputVariable(ID, NAME).
	Command  string `json:"command"`
	Pipefail bool   `json:"pipefail,omitempty"`
	// Cwd is clean, slash-separated and relative to the checkout.
	Cwd string            `json:"cwd"`
	Env map[string]string `json:"env,omitempty"`
	// Source is where the step was read, as "file:line".
	Source string `json:"source"`
	// Runners names the known tools that the step starts, directly or through a script,
	// such as "maven" or "pytest".
	Runners []string `json:"runners,omitempty"`
	// Reports lists further places of JUnit reports, as patterns relative to the checkout.
	Reports []string `json:"reports,omitempty"`
	// Toolchains says which version is first on PATH where the plan has several of one name.
	// Without an entry, that is the last in the plan.
	Toolchains []Toolchain `json:"toolchains,omitempty"`
	// Testless is set when the step is known to run no tests.
	Testless bool `json:"testless,omitempty"`
	// Exporting is set when the variables that the script exports are handed on, as if it had written them to $GITHUB_ENV.
	Exporting bool `json:"exporting,omitempty"`
	// Added is set when an Actor wrote the step. What it changes counts as the Actor's doing.
	Added bool `json:"added,omitempty"`
}

// OutputVariable names the variable that holds an output of an earlier step.
func OutputVariable(step, name string) string {
	variable := []byte("SAG_OUTPUT_" + step + "_" + name)
	for i, c := range variable {
		if (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') {
			variable[i] = '_'
		}
	}
	return string(variable)
}

// An Omission is something of the repository's that a plan leaves out.
type Omission struct {
	What   string `json:"what"`
	Source string `json:"source,omitempty"`
	Reason string `json:"reason"`
	// Tests is set when what is left out would have run tests, which rules out success.
	Tests bool `json:"tests,omitempty"`
	// Aside is set instead for tests that success does not need, such as a scheduled job's. The card names them.
	Aside bool `json:"aside,omitempty"`
	// Part is set, beside one of those two, when it is a whole part of the repository.
	Part string `json:"part,omitempty"`
	// Folder is set, beside Aside, for a project that a script may yet test. If tests ran there, it was not left out.
	Folder string `json:"folder,omitempty"`
}

// A Toolchain is a request for a compiler, interpreter or build tool.
type Toolchain struct {
	// Name is that of a toolchain which an ecosystem describes, such as "java" or "python".
	Name string `json:"name"`
	// Version is text: a prefix of whole components ("17", "3.10", "3.9.9"), or empty for any.
	Version string `json:"version"`
	// Exact forbids a near version in place of this one.
	Exact  bool   `json:"exact,omitempty"`
	Source string `json:"source,omitempty"`
}

// String returns the name and, if there is one, the version.
func (t Toolchain) String() string {
	if t.Version == "" {
		return t.Name
	}
	return t.Name + " " + t.Version
}

// Same reports whether both ask for the same thing, wherever they were read.
func (t Toolchain) Same(other Toolchain) bool {
	return t.Name == other.Name && t.Version == other.Version
}

// Accepts reports whether a version, as the program prints it, is one that t asks for.
func (t Toolchain) Accepts(version string) bool {
	want := t.Version
	if t.Name == "java" {
		want, version = strings.TrimPrefix(want, "1."), strings.TrimPrefix(version, "1.")
	}
	rest, ok := strings.CutPrefix(version, want)
	return ok && version != "" && (want == "" || rest == "" || strings.ContainsRune(".-+_", rune(rest[0])))
}

// An Installation is a toolchain that was seen running in a workspace.
type Installation struct {
	Wanted Toolchain `json:"wanted"`
	// Version is what the program itself printed.
	Version string `json:"version"`
	// Home is the installation's folder in the sandbox; Path lists the folders that it adds to PATH.
	Home string            `json:"home"`
	Path []string          `json:"path,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
	// Substituted is set when Version does not satisfy Wanted; Refused then says why.
	Substituted bool      `json:"substituted,omitempty"`
	Refused     []Refusal `json:"refused,omitempty"`
	Cached      bool      `json:"cached,omitempty"`
	// Unreachable is set when it could not be provided because a source did not answer.
	Unreachable bool `json:"unreachable,omitempty"`
}

// A Refusal is a candidate that could not be used.
type Refusal struct {
	Candidate string `json:"candidate"`
	Reason    string `json:"reason"`
}

// A Package is installed inside one workspace, never in the shared cache.
type Package struct {
	// Manager is "apt", "conda", or one that an ecosystem describes, such as "pip".
	Manager string `json:"manager"`
	// Name may carry a version in the manager's own syntax.
	Name   string `json:"name"`
	Source string `json:"source,omitempty"`
}

// A Service is a server that an image describes. The workspace reaches it by its name and on localhost.
type Service struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Port is the port that the service listens on; LocalPort, if set, is another port of
	// the workspace's localhost that leads to it.
	Port      int               `json:"port,omitempty"`
	LocalPort int               `json:"local_port,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Volumes   []string          `json:"volumes,omitempty"`
	// Aliases are further names for it.
	Aliases []string `json:"aliases,omitempty"`
	// Command replaces the image's arguments.
	Command []string `json:"command,omitempty"`
	// Mounts maps paths in the image to the files and folders of the checkout that it finds there, such as init scripts.
	Mounts map[string]string `json:"mounts,omitempty"`
	// Entered is set when steps run commands in it, as with "docker exec".
	Entered bool   `json:"entered,omitempty"`
	Source  string `json:"source,omitempty"`
}

// A Terminal is a supervised long-running process in the workspace.
type Terminal struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	Cwd     string `json:"cwd,omitempty"`
	// It is ready when Port accepts a connection and the command Ready exits 0, where each is set.
	Port  int    `json:"port,omitempty"`
	Ready string `json:"ready,omitempty"`
	// Manual keeps it from starting by itself, before the first test step.
	Manual bool `json:"manual,omitempty"`
	// Restart is "always", "on-failure" (the default) or "never".
	Restart string `json:"restart,omitempty"`
}

// RepairKind says what a repair does.
type RepairKind string

// The kinds of repair. RepairShell and RepairFile are free-form; the others are typed. A RepairShell
// has a Command, or the Env of variables that are not listed.
const (
	RepairToolchain RepairKind = "toolchain"
	RepairPackage   RepairKind = "package"
	RepairService   RepairKind = "service"
	RepairVariable  RepairKind = "variable"
	RepairRetry     RepairKind = "retry"
	RepairWrapper   RepairKind = "wrapper"
	RepairCell      RepairKind = "cell"
	RepairStep      RepairKind = "step"
	RepairShell     RepairKind = "shell"
	RepairFile      RepairKind = "file"
)

// A Repair is a change to the workspace that the plan did not ask for.
type Repair struct {
	Kind RepairKind `json:"kind"`
	// Reason is one sentence: what was seen, and what is done about it.
	Reason string `json:"reason"`
	// Signature names the known failure that called for it, if one did.
	Signature string `json:"signature,omitempty"`
	// Part names the part that it is for, among the repairs that a run starts with.
	Part string `json:"part,omitempty"`
	// Before is the ID of the step that was next to run.
	Before string `json:"before,omitempty"`
	// Departs is set when it makes the run differ from the repository's own CI.
	Departs bool `json:"departs,omitempty"`
	// Unknown is set when it sets variables that are not known to be harmless, which rules out success.
	Unknown bool `json:"unknown,omitempty"`
	// Problem says why it could not be applied. Such a repair was tried, and is not in force.
	// A repair in force that is recorded again with a Problem is withdrawn.
	Problem string `json:"problem,omitempty"`

	// Toolchain goes on PATH before others of its name, or with Beside is only registered next
	// to them. For RepairWrapper it is what stands in for the repository's wrapper script.
	Toolchain *Toolchain        `json:"toolchain,omitempty"`
	Beside    bool              `json:"beside,omitempty"`
	Packages  []Package         `json:"packages,omitempty"`
	Service   *Service          `json:"service,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	// Step is added to the plan, before the step that failed.
	Step *Step `json:"step,omitempty"`
	// Cell names the alternative plan to follow.
	Cell    string `json:"cell,omitempty"`
	Command string `json:"command,omitempty"`
	Path    string `json:"path,omitempty"`
	Content Blob   `json:"content,omitzero"`
}

// FreeForm reports whether the repair is an Actor's own command, file or unlisted variable.
func (r Repair) FreeForm() bool { return r.Kind == RepairShell || r.Kind == RepairFile }
