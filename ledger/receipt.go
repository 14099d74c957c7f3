package ledger

import "time"

// Origin says on whose behalf a command ran.
type Origin string

// The origins of a receipt.
const (
	// OriginStep is a step of the plan, dispatched by the engine.
	OriginStep Origin = "step"
	// OriginActor is an Actor's own command or file write, first time or replayed.
	OriginActor Origin = "actor"
	// OriginReplay is a task's step, run after another agent has left.
	OriginReplay Origin = "independent_replay"
	// OriginObserved is a command that another agent launched while SAG watched.
	OriginObserved Origin = "observed"
)

// Ending says how a command came to an end.
type Ending string

// The endings of a command. Only EndingExited has a meaningful exit status.
const (
	EndingExited    Ending = "exited"
	EndingDeadline  Ending = "deadline"
	EndingStalled   Ending = "stalled"
	EndingCancelled Ending = "cancelled"
	// EndingUnseen means that nobody saw the command end.
	EndingUnseen Ending = "unseen"
)

// A Receipt is the evidence of one command, taken from outside it.
type Receipt struct {
	// Step is the ID of the step that the command is, if it is one.
	Step   string `json:"step,omitempty"`
	Origin Origin `json:"origin"`
	// Replayed is set when an Actor's command ran as a part of the recipe, not on the Actor's call.
	Replayed bool `json:"replayed,omitempty"`
	// Reused is set in a fork for the receipt that a step got before the snapshot, and did not run again.
	Reused  bool   `json:"reused,omitempty"`
	Command string `json:"command"`
	// Cwd is relative to the checkout. Env is what was added to the sandbox's environment.
	Cwd     string            `json:"cwd"`
	Env     map[string]string `json:"env,omitempty"`
	Ending  Ending            `json:"ending"`
	Exit    int               `json:"exit"`
	Started time.Time         `json:"started"`
	Ended   time.Time         `json:"ended"`
	// Programs maps each toolchain program and runner to the file that PATH led to at dispatch.
	Programs map[string]string `json:"programs,omitempty"`
	// Toolchains maps a toolchain's name to the version that was in front at dispatch.
	Toolchains map[string]string `json:"toolchains,omitempty"`
	// Output is standard output and standard error, interleaved and complete.
	Output Blob `json:"output"`
	// Errors are the first lines of a failed command's output that name a cause.
	Errors []string `json:"errors,omitempty"`

	// Invocations lists the calls of known runners.
	Invocations []Invocation `json:"invocations,omitempty"`
	Reports     []Report     `json:"reports,omitempty"`
	// Tests counts Outcomes; it is nil when no runner reported anything.
	Tests *Counts `json:"tests,omitempty"`
	// Runs counts every run of those tests. It is nil if each ran once.
	Runs *Counts `json:"runs,omitempty"`
	// StoppedEarly is set when a runner left tests unrun.
	StoppedEarly bool `json:"stopped_early,omitempty"`
	// OwnNames is set when some tests are of a runner whose reporters each name them in another way.
	OwnNames bool `json:"own_names,omitempty"`
	// Uncounted is how many more tests the runner said that it ran than its reports hold.
	Uncounted int `json:"uncounted,omitempty"`
	// Outcomes holds one JSON Outcome a line; see ReadOutcomes.
	Outcomes Blob `json:"outcomes,omitzero"`
	// Red lists the first red outcomes, so that a card needs no blob.
	Red []Outcome `json:"red,omitempty"`
	// FromConsole is set when some counts come from a runner's printed text.
	FromConsole bool       `json:"from_console,omitempty"`
	Modules     []Module   `json:"modules,omitempty"`
	Artifacts   []Artifact `json:"artifacts,omitempty"`
	Coverage    []Coverage `json:"coverage,omitempty"`

	// SourcesBefore and SourcesAfter digest the files that the host copied in.
	SourcesBefore string `json:"sources_before"`
	SourcesAfter  string `json:"sources_after"`
	// Changes lists what the command did to sources and to files that steer a runner.
	Changes []Change `json:"changes,omitempty"`
	// Created has the other files that a step without tests wrote in the checkout, each ended by a
	// zero byte. Those in the folders that hold neither sources nor reports are left out.
	Created Blob `json:"created,omitzero"`
	// Wrote is set when an Actor's command changed any file in the sandbox.
	Wrote bool `json:"wrote,omitempty"`
	// Background is set when a process that this or an earlier command started was still running at its end.
	Background bool `json:"background,omitempty"`
	// Exports and ExportedPath are what the command handed to later steps.
	Exports      map[string]string `json:"exports,omitempty"`
	ExportedPath []string          `json:"exported_path,omitempty"`
	// Gaps has one sentence for each piece of evidence that could not be collected.
	Gaps []string `json:"gaps,omitempty"`
}

// Finished reports whether the command was seen to exit by itself.
func (r *Receipt) Finished() bool { return r.Ending == EndingExited }

// Passed reports whether the command exited 0 and so did every runner whose exit it would hide.
func (r *Receipt) Passed() bool {
	for _, call := range r.Invocations {
		if call.Hidden && call.Exit != nil && *call.Exit != 0 {
			return false
		}
	}
	return r.Finished() && r.Exit == 0
}

// An Invocation is one call of a known runner inside a command.
type Invocation struct {
	Runner string   `json:"runner"`
	Argv   []string `json:"argv,omitempty"`
	// Hidden is set when the shell would not pass the runner's failure on, as after "|| true".
	Hidden bool `json:"hidden,omitempty"`
	// Exit is the runner's own exit status, where it was seen apart from the command's.
	Exit *int `json:"exit,omitempty"`
	// Retried is set when the call failed and the script tried it again. It is not Hidden if its red tests then passed.
	Retried bool `json:"retried,omitempty"`
	// IgnoresFailures is set when the runner was told to exit 0 on red tests.
	IgnoresFailures bool `json:"ignores_failures,omitempty"`
}

// A Report is a test report that was found after a command.
type Report struct {
	Path   string `json:"path"`
	Module string `json:"module,omitempty"`
	Format string `json:"format,omitempty"`
	// Copy is the host's copy; a report that was set aside has none.
	Copy Blob `json:"copy,omitzero"`
	// SetAside says why the report does not count, such as that the command did not write it.
	SetAside string `json:"set_aside,omitempty"`
	// Unreadable says why a report that should count could not be read.
	Unreadable string `json:"unreadable,omitempty"`
	Tests      Counts `json:"tests,omitzero"`
}

// A Module is a part of the project that a build tool reported on.
type Module struct {
	// Name is the build tool's own; Path is relative to the checkout, where it is known.
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	// Status is "success", "failure" or "skipped".
	Status string `json:"status"`
	Goals  []Goal `json:"goals,omitempty"`
}

// A Goal is a Maven goal ("compiler:compile") or Gradle task ("compileJava") of a module.
type Goal struct {
	Name string `json:"name"`
	// Status is "ran", "failed", "skipped", "no-source", "up-to-date" or "from-cache".
	Status string `json:"status"`
}

// An Artifact is an archive that a command wrote in a build tool's output folder.
type Artifact struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

// Coverage is what one coverage report says.
type Coverage struct {
	Path     string   `json:"path"`
	Format   string   `json:"format"`
	Copy     Blob     `json:"copy,omitzero"`
	Lines    Fraction `json:"lines"`
	Branches Fraction `json:"branches,omitzero"`
}

// A Fraction is an integer pair. A zero Of means that nothing was measured.
type Fraction struct {
	Count int `json:"count"`
	Of    int `json:"of"`
}

// ChangeKind says what happened to a file.
type ChangeKind string

// The kinds of change.
const (
	// ChangeModified and ChangeDeleted mean that a source now differs from the host's copy.
	ChangeModified ChangeKind = "modified"
	ChangeDeleted  ChangeKind = "deleted"
	// ChangeRestored undoes an earlier change of the same path.
	ChangeRestored ChangeKind = "restored"
	// ChangeAdded is a new file that a runner would compile or collect as a source.
	ChangeAdded ChangeKind = "added"
	// ChangeConfiguration is a new file that a runner reads as configuration.
	ChangeConfiguration ChangeKind = "configuration"
	// ChangeShadow is a file that would run in place of a runner or a toolchain's program.
	ChangeShadow ChangeKind = "shadow"
	// ChangeReport is a test report that no runner wrote.
	ChangeReport ChangeKind = "report"
	// ChangeUnknown is any other new file in the checkout that is not known to be harmless.
	ChangeUnknown ChangeKind = "unknown"
)

// A Change is one file that a command changed. Path is relative to the checkout, or absolute outside it.
type Change struct {
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
}
