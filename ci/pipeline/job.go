package pipeline

import "github.com/sag/sag/ledger"

// A Job is a list of steps that CI runs on a fresh machine, once for each cell.
type Job struct {
	// Name is unique among the jobs of its File. Source is "file:line".
	File, Name, Source string
	// Needs names the jobs of the same File that must end before this one starts.
	Needs []string
	// Inherits names the jobs of the same File whose files this one starts with, each at its own place.
	Inherits []string
	// Cells has those that run on Linux. A job without a matrix has one.
	Cells []Cell
	// Skipped says why the job has no cells, as in "it runs only on Windows or macOS". Sample then shows what it would run.
	Skipped string
	Sample  *Cell
}

// A Cell is one job under one combination of its matrix.
type Cell struct {
	// Name is "file: job (key=value, ...)", Job is its part before the matrix, and Source is the job's. [Read] sets them.
	Name, Job, Source string
	// Matrix has the combination's values as text.
	Matrix map[string]string
	// RunsOn has the runner's labels, joined by commas. Container is the job's image, if it has one;
	// the planner provides the toolchains that the ecosystems know it to bring.
	RunsOn, Container string
	// Optional is set when CI passes even if this cell fails.
	Optional bool
	// Remote names the file of another repository that holds the job. Such a cell has no steps.
	Remote string
	// Wants lists the toolchains that are there before the first step, besides those of the image.
	Wants    []Want
	Services []ledger.Service
	// Env has the variables of every step, with those that the runner sets.
	Env map[string]string
	// Secrets names the variables, of the cell or of a step, to which CI gives a secret.
	Secrets []string
	// Departures has a sentence for each thing that the reader could not carry over.
	Departures []string
	Steps      []Step
}

// A Step is one step of a cell: a script, or an action, which is a step that someone else has packaged.
type Step struct {
	// ID is unique in the cell. It is set only where later steps can refer to the step's outputs.
	ID, Name, Source string
	// Skipped has the condition, if it is false. Assumed has one that only a real run could
	// decide, and that is taken to be true.
	Skipped, Assumed string
	// OnOtherEvent is set where Skipped would hold for a push to the default branch, or for a pull request.
	OnOtherEvent bool
	// Guard, where Assumed only compares what an earlier step wrote, is a line of bash that exits 0 unless it holds.
	Guard string
	// Optional is set when the job goes on after this step fails.
	Optional bool
	// Secret is set when its script or its own variables use a secret.
	Secret bool

	// Uses is the action as "name" or "owner/name", in lower case and without its version; With has its inputs.
	Uses string
	With map[string]string
	// Known is set when Wants, Packages and Run do all of the action's work. Otherwise Purpose says what it is for.
	Known    bool
	Purpose  Purpose
	Wants    []Want
	Packages []ledger.Package
	// Artifact is set for an action that hands files to a later job, or takes them from an earlier one.
	Artifact *Artifact

	// Run is a script for "bash -e". Shell is set when it was written for a shell that bash only stands in for.
	Run, Shell string
	Pipefail   bool
	// Cwd is relative to the checkout, and may lead out of it.
	Cwd string
	// Env has the step's own variables. Scope has all whose values are known before running; the default is the cell's and these.
	Env, Scope map[string]string
	// Unknown lists the expressions in Run whose values only a real run has. They were left empty.
	Unknown []string
}

// An Artifact is a set of files that jobs share.
type Artifact struct {
	// Name, for a download, may be a pattern of path.Match.
	Name string
	// Path is relative to the checkout. For an upload it is a folder, whose content is meant, or a glob of files; for a download, a folder.
	Path string
}

// A Purpose is what an action that SAG cannot run is for.
type Purpose int

// The purposes. An action that is Unclear is disclosed, and counts against its cell.
const (
	Unclear Purpose = iota
	Caches
	Publishes
	Lints
	Reports
	// Epilogue is for what CI runs once the job's result stands.
	Epilogue
	// ServesRunner is for what tends the CI's own machine, such as freeing its disk.
	ServesRunner
	Tests
	// ChecksOut is for another repository than the one that is read.
	ChecksOut
	// DownloadsArtifact is for what another job built.
	DownloadsArtifact
	// Unreadable is for a step of a kind that the reader does not know. It may run tests.
	Unreadable
)

// A Want is a toolchain as CI asks for it: by Spec, such as "17", "3.x" or "lts/*", or by
// the File that holds the spec. With neither, any version will do.
type Want struct {
	Name, Spec, File string
	// Unknown is set when the version is one that only a real run has.
	Unknown bool
}
