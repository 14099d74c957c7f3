package ledger

import "time"

// FormatVersion is the version of the format that this package writes.
const FormatVersion = 2

// Kind names a type of event.
type Kind string

// A Payload is the body of an event: a pointer to one of this package's event types, or *Unknown.
type Payload interface {
	Kind() Kind
}

// An Event is one line of a ledger.
type Event struct {
	// Sequence is the line's number, from 1.
	Sequence  int64
	Timestamp time.Time
	// Part names the part that the event belongs to, in a run that has several. Their events interleave.
	Part    string
	Payload Payload
	// Hash is the SHA-256 of the line, which the next line repeats.
	Hash string
}

// payloads makes an empty payload of each known kind.
var payloads = []func() Payload{
	empty[RunStarted], empty[RunResumed], empty[Checkout], empty[PlanDrafted], empty[PlanFrozen],
	empty[PlanAmended], empty[Provisioned], empty[PassStarted], empty[PhaseEntered], empty[GateGraded],
	empty[ToolCall], empty[ToolResult], empty[CommandStarted], empty[Receipt], empty[Repaired],
	empty[ModelRequest], empty[Advice], empty[Intervention], empty[Note], empty[RunEnded], empty[Seal],
	empty[ReportWritten], empty[ChangedOutside],
}

func empty[T any, P interface {
	*T
	Payload
}]() Payload {
	return P(new(T))
}

// Mode says what kind of run a ledger records.
type Mode string

// The modes of a run.
const (
	ModeProject Mode = "project"
	ModeReplay  Mode = "replay"
	// ModeTest tests changed sources in a fork of a run's snapshot.
	ModeTest Mode = "test"
	// ModeFollowUp is a free-text task in an existing workspace.
	ModeFollowUp Mode = "follow_up"
	// ModeRecord and ModeObserve record another agent's work.
	ModeRecord  Mode = "record"
	ModeObserve Mode = "observe"
)

// RunStarted is the first event of every ledger.
type RunStarted struct {
	Format int    `json:"format"`
	RunID  string `json:"run_id"`
	// Version is the version of SAG, and so of its judge.
	Version    string     `json:"version"`
	Mode       Mode       `json:"mode"`
	Repository Repository `json:"repository"`
	Workspace  string     `json:"workspace,omitempty"`
	Driver     string     `json:"driver,omitempty"`
	// Keeps is set if the workspaces are to outlast the run.
	Keeps bool `json:"keeps,omitempty"`
	// Actor is "auto", "planner", "model" or an embedder's name; Model is the acting model, if any.
	Actor    string `json:"actor,omitempty"`
	Model    string `json:"model,omitempty"`
	Coverage bool   `json:"coverage,omitempty"`
	// Goal is the text of a follow-up task.
	Goal string `json:"goal,omitempty"`
	// Parent is the ID of the run that this one replays, forks or follows up.
	Parent string `json:"parent,omitempty"`
	// Original is what a replay or a fork is compared with.
	Original *Original `json:"original,omitempty"`
	Fork     *Fork     `json:"fork,omitempty"`
	// Task, Target and Requirements are the input files, frozen before anything ran.
	Task         Blob `json:"task,omitzero"`
	Target       Blob `json:"target,omitzero"`
	Requirements Blob `json:"requirements,omitzero"`
	// Labels are the caller's own, such as a campaign's arm.
	Labels map[string]string `json:"labels,omitempty"`
}

// An Original is what a replay keeps of the run that it repeats.
type Original struct {
	// Sources digests the files that were copied in, and Outcomes holds the tests' results.
	Sources  string `json:"sources"`
	Outcomes Blob   `json:"outcomes,omitzero"`
	// Limits has a sentence for each flaw of the recipe that kept the original from success.
	Limits []string `json:"limits,omitempty"`
	// OldNames is set for an original of format 1, which has an outcome for each run of a test, and many under printed names.
	OldNames bool `json:"old_names,omitempty"`
}

// A Repository is the sources of a run, as the host has them.
type Repository struct {
	// Location is the URL, without credentials, or the absolute folder.
	Location string `json:"location"`
	// Name is the last part of the location; Slug is "owner/name" where that is known.
	Name string `json:"name"`
	Slug string `json:"slug,omitempty"`
	Ref  string `json:"ref,omitempty"`
	// Commit is empty for a folder outside git.
	Commit     string    `json:"commit,omitempty"`
	CommitTime time.Time `json:"commit_time,omitzero"`
	// Dirty is set when a folder was taken with changes that are in no commit.
	Dirty bool `json:"dirty,omitempty"`
}

// Title returns the shortest name that people know the repository by.
func (r Repository) Title() string {
	if r.Slug != "" {
		return r.Slug
	}
	return r.Name
}

// RunResumed marks where a later process took the run up again.
type RunResumed struct {
	Version string `json:"version"`
}

// Checkout records that the host's sources were copied into the workspace.
type Checkout struct {
	Commit string `json:"commit,omitempty"`
	Path   string `json:"path"`
	Files  int    `json:"files"`
	// Workspace is set when a fresh workspace could not have the name of the one before.
	Workspace string `json:"workspace,omitempty"`
	// Sources digests the files; Manifest lists them.
	Sources  string `json:"sources"`
	Manifest Blob   `json:"manifest,omitzero"`
	// Notes has one sentence for each part of the commit that the host could not get.
	Notes []string `json:"notes,omitempty"`
	// Reuse is set if the workspace is a fork of a snapshot.
	Reuse *Reuse `json:"reuse,omitempty"`
}

// PlanDrafted records what the planner read, before anything is provisioned.
type PlanDrafted struct {
	// Plans has the best plan first, then other cells of the same CI.
	Plans []Plan `json:"plans,omitempty"`
	// Problem says why there is no plan.
	Problem string `json:"problem,omitempty"`
}

// PlanFrozen fixes the plan. Nothing is built before it.
type PlanFrozen struct {
	Plan Plan `json:"plan"`
}

// PlanAmended replaces the frozen plan.
type PlanAmended struct {
	Plan Plan `json:"plan"`
	// What describes the change in words; Reason is the Actor's.
	What   string `json:"what"`
	Reason string `json:"reason"`
	// Weakens is set when a build or test step was removed or rewritten.
	Weakens bool `json:"weakens,omitempty"`
}

// Provisioned records an attempt to provide one toolchain, set of packages, service or terminal.
type Provisioned struct {
	Toolchain *Installation `json:"toolchain,omitempty"`
	Packages  []Package     `json:"packages,omitempty"`
	Service   *Service      `json:"service,omitempty"`
	Terminal  *Terminal     `json:"terminal,omitempty"`
	// Server names the program and version of a Service that ran without its image. StandIn says how that differed.
	Server  string `json:"server,omitempty"`
	StandIn string `json:"stand_in,omitempty"`
	// Problem says why it failed. A failed Toolchain has only Wanted and Refused.
	Problem string `json:"problem,omitempty"`
}

// PassStarted begins a pass through the plan, in a workspace that has been emptied. What was
// copied in, provisioned and run before it no longer counts. The first pass has no such event.
type PassStarted struct {
	Reason string `json:"reason"`
	// Clean is set for the pass that free-form repairs call for.
	Clean bool `json:"clean,omitempty"`
}

// Phase is a stage of a run.
type Phase string

// The phases, in order.
const (
	PhaseProvision Phase = "provision"
	PhaseAnalyze   Phase = "analyze"
	PhaseBuild     Phase = "build"
	PhaseTest      Phase = "test"
	PhaseReport    Phase = "report"
)

// PhaseEntered begins a phase.
type PhaseEntered struct {
	Phase Phase `json:"phase"`
}

// Grade is a gate's answer.
type Grade string

// The grades of a gate.
const (
	GradeAdvanced Grade = "advanced"
	// GradeRefused answers a claim of "done" that the evidence does not support.
	GradeRefused Grade = "refused"
	// GradeBlocked ends a phase whose gate was never satisfied.
	GradeBlocked Grade = "blocked"
)

// GateGraded records a gate's answer.
type GateGraded struct {
	Phase Phase `json:"phase"`
	Grade Grade `json:"grade"`
	// Missing has one sentence for each thing that the gate still needs.
	Missing []string `json:"missing,omitempty"`
}

// ToolCall begins a turn. The events up to its ToolResult belong to that turn.
type ToolCall struct {
	Turn  int    `json:"turn"`
	Actor string `json:"actor"`
	// ID is the Actor's own name for the call, if it has one.
	ID   string `json:"id,omitempty"`
	Tool string `json:"tool"`
	// Arguments is the text that the Actor sent, which need not be valid JSON.
	Arguments string `json:"arguments"`
	// Summary says in a few words what is asked, such as "provision java 17".
	Summary string `json:"summary"`
	// Planned is set for a call that only follows the plan.
	Planned bool `json:"planned,omitempty"`
}

// ToolResult ends a turn.
type ToolResult struct {
	Turn int  `json:"turn"`
	OK   bool `json:"ok"`
	// Summary says in a few words what came of it, such as "java 17.0.18".
	Summary string `json:"summary"`
	// Text is what the Actor was shown. Full is the whole result where Text is a part of it.
	Text string `json:"text,omitempty"`
	Full Blob   `json:"full,omitzero"`
}

// CommandStarted is written before a command is dispatched. Its Receipt follows when it ends.
type CommandStarted struct {
	Step    string `json:"step,omitempty"`
	Origin  Origin `json:"origin"`
	Command string `json:"command"`
	// Live is the file, relative to the record's folder, that its output grows in meanwhile.
	Live string `json:"live,omitempty"`
}

// ChangedOutside records changes to the checkout that no command of the run accounts for.
type ChangedOutside struct {
	// Step is set if they came while that step ran and someone else was in the workspace, so that
	// either may have made them. Otherwise they came between two commands.
	Step    string   `json:"step,omitempty"`
	Changes []Change `json:"changes"`
}

// Repaired records a repair that was applied.
type Repaired struct {
	Repair Repair `json:"repair"`
}

// ModelRequest records one request to a model, answered or not.
type ModelRequest struct {
	// Advisor is set for the advisor's requests, whose tokens are kept apart.
	Advisor  bool   `json:"advisor,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model"`
	// Usage is nil when the provider reported none.
	Usage   *Usage  `json:"usage,omitempty"`
	Seconds float64 `json:"seconds"`
	// Text is the prose of the reply; Problem says why there was no reply.
	Text     string `json:"text,omitempty"`
	Problem  string `json:"problem,omitempty"`
	Request  Blob   `json:"request,omitzero"`
	Response Blob   `json:"response,omitzero"`
}

// Usage counts tokens. Cached and CacheWritten are among In; Reasoning is among Out.
type Usage struct {
	In           int `json:"in"`
	Out          int `json:"out"`
	Cached       int `json:"cached,omitempty"`
	CacheWritten int `json:"cache_written,omitempty"`
	Reasoning    int `json:"reasoning,omitempty"`
}

// Advice records one consultation of the advisor.
type Advice struct {
	Trigger  string `json:"trigger"`
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Sources maps the name of each source in its catalog to the source's SHA-256.
	Sources map[string]string `json:"sources,omitempty"`
	// Compressed has one sentence for each source that it did not see whole.
	Compressed []string `json:"compressed,omitempty"`
}

// Intervention records how often a person stepped into another agent's work. Without it, that is unknown.
type Intervention struct {
	Count int    `json:"count"`
	Text  string `json:"text,omitempty"`
}

// Note is a remark. It is no evidence.
type Note struct {
	Author string `json:"author"`
	Text   string `json:"text"`
}

// AuthorFirewall is the Author of a Note that says which host the sandbox was kept from, and how to open it.
const AuthorFirewall = "firewall"

// End says why a run ended.
type End string

// The ends of a run.
const (
	// EndCompleted means that every phase was passed.
	EndCompleted End = "completed"
	// EndBlocked means that no Actor had a move left.
	EndBlocked End = "blocked"
	// EndBudget means that a budget was spent.
	EndBudget End = "budget"
	// EndInterrupted and EndOutage leave the ledger unsealed, so that the run can resume.
	EndInterrupted End = "interrupted"
	EndOutage      End = "outage"
)

// CutOff reports whether the run was stopped from outside its work.
func (e End) CutOff() bool { return e != EndCompleted && e != EndBlocked }

// Resumable reports whether a run that ended so can be taken up again.
func (e End) Resumable() bool { return e == EndInterrupted || e == EndOutage }

// RunEnded records why the run stopped.
type RunEnded struct {
	End End `json:"end"`
	// Reason says what stopped it, and Next what a user might try, each in a sentence.
	Reason string `json:"reason,omitempty"`
	Next   string `json:"next,omitempty"`
}

// Seal closes the evidence. Only ReportWritten may follow it.
type Seal struct {
	// Signature is a signed note, in the format of golang.org/x/mod/sumdb/note, over the hash of the line before.
	Signature string `json:"signature,omitempty"`
}

// ReportWritten says where the report is.
type ReportWritten struct {
	// Path is relative to the record's folder.
	Path string `json:"path"`
}

// Unknown is an event of a kind that this version does not know. It passes through unchanged.
type Unknown struct {
	Name Kind
	JSON []byte
}

// MarshalJSON returns the payload as it was read.
func (u *Unknown) MarshalJSON() ([]byte, error) { return u.JSON, nil }
