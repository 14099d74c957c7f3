package ci

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/sag/sag/ledger"
)

// ScoreFile is the name of the sidecar in a record's folder. It is a copy for readers: scoring never reads it.
const ScoreFile = "score.json"

// A Score is what one sealed record proves, in the terms of a benchmark.
type Score struct {
	RunID      string `json:"run_id"`
	Repository string `json:"repository"`
	Commit     string `json:"commit,omitempty"`
	// Origin says who ran the commands: SAG's engine ("step"), an agent that was watched
	// ("observed"), or the recorder after an agent had left ("independent_replay").
	Origin ledger.Origin `json:"execution_origin"`
	// Evaluator is the version of SAG that took the evidence.
	Evaluator string            `json:"evaluator_version"`
	Actor     string            `json:"actor,omitempty"`
	Model     string            `json:"model,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// TaskSHA256 is the task's digest; the other two hash the files as they were given.
	TaskSHA256         string `json:"task_sha256,omitempty"`
	TargetSHA256       string `json:"target_sha256,omitempty"`
	RequirementsSHA256 string `json:"requirements_sha256,omitempty"`
	Seal               string `json:"seal,omitempty"`
	Signer             string `json:"signer,omitempty"`

	// Verdict is empty if the record could not be scored.
	Verdict Verdict `json:"verdict,omitempty"`
	// Completion says whether every step passed, in order, on the commit's own sources.
	Completion Completion `json:"completion"`
	// Blockers has one sentence for each thing that keeps the verdict from Success.
	Blockers []string    `json:"blockers,omitempty"`
	Steps    []StepScore `json:"steps"`
	// Tests is nil when nothing was counted.
	Tests        *ledger.Counts `json:"tests"`
	LowerBound   bool           `json:"tests_lower_bound,omitempty"`
	Official     Comparison     `json:"official_ci"`
	Requirements *Fulfilment    `json:"requirements,omitempty"`

	Seconds float64 `json:"seconds"`
	// Tokens, AdvisorTokens and Interventions are nil where they are not known.
	Tokens        *Tokens `json:"tokens"`
	AdvisorTokens *Tokens `json:"advisor_tokens"`
	Interventions *int    `json:"interventions"`
}

// A StepScore is how one step ended.
type StepScore struct {
	ID      string    `json:"id"`
	Command string    `json:"command"`
	Status  StepState `json:"status"`
	// Exit is nil unless the command was seen to exit. Sequence is its receipt.
	Exit     *int   `json:"exit_code"`
	Sequence int64  `json:"sequence,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Errors are the lines of a failed step's output that name a cause.
	Errors []string `json:"errors,omitempty"`
}

// Tokens counts what one model read and wrote.
type Tokens struct {
	In  int `json:"in"`
	Out int `json:"out"`
}

// ScoreRecord verifies the record in dir and scores it, offline. If key is not nil, the seal must
// be signed with it. With an error it still returns a Score: one that is Unavailable, says why,
// and names the run as far as that could be read, so that the run keeps its place in a denominator.
func ScoreRecord(dir string, key note.Verifier) (Score, error) {
	e, spent := &Evidence{Blobs: ledger.Blobs(dir)}, &spending{}
	verified, err := ledger.Verify(dir, key)
	if readErr := ledger.Read(dir, e.Add, spent.add); err == nil {
		err = readErr
	}
	if err == nil && (verified.Seal == "" || verified.Seal != e.Seal) {
		err = errors.New("the record is not sealed: its run was cut off, or is still going")
	}
	s := identify(e)
	if err == nil && !e.Start.Task.IsZero() {
		var task *Task
		if task, err = frozen(e.Blobs, e.Start.Task, "the task", ParseTask); err == nil {
			s.TaskSHA256, err = task.Digest(), task.ranIn(e)
		}
	}
	if err == nil && slices.ContainsFunc(e.Pass.Receipts, func(r Receipt) bool {
		return r.Step != "" && (r.Origin == ledger.OriginObserved) != (s.Origin == ledger.OriginObserved)
	}) {
		err = errors.New("it mixes what an agent was seen to run with what SAG ran")
	}
	if err != nil {
		s.Blockers, s.Official.Reason = []string{sentence("The record cannot be scored: %v", err)}, "the record cannot be scored"
		return s, fmt.Errorf("cannot score %s: %w", dir, err)
	}
	s.Seal, s.Signer = verified.Seal, verified.Signer
	s.judge(e)
	spent.fill(&s, e.Start.Mode)
	return s, nil
}

func identify(e *Evidence) Score {
	start := e.Start
	s := Score{
		RunID: start.RunID, Repository: start.Repository.Title(), Commit: start.Repository.Commit,
		Evaluator: start.Version, Actor: start.Actor, Model: start.Model, Labels: start.Labels,
		TargetSHA256: start.Target.SHA256, RequirementsSHA256: start.Requirements.SHA256,
		Completion: Unavailable, Steps: []StepScore{}, Official: Comparison{Status: "unavailable"},
	}
	switch start.Mode {
	case "":
	case ledger.ModeObserve:
		s.Origin = ledger.OriginObserved
	case ledger.ModeRecord, ledger.ModeReplay:
		s.Origin = ledger.OriginReplay
	default:
		s.Origin = ledger.OriginStep
	}
	return s
}

// ranIn returns an error unless the record is of the task's commit, and its plan is the task.
func (t *Task) ranIn(e *Evidence) error {
	if err := sameRevision(t.Repo, t.SHA, e.Start.Repository); err != nil {
		return fmt.Errorf("its task is for another revision (%w)", err)
	}
	if e.Plan == nil {
		return nil
	}
	same := e.Plan.Pinned() && len(e.Plan.Steps) == len(t.Steps)
	for i := 0; same && i < len(t.Steps); i++ {
		ran, asked := e.Plan.Steps[i], t.Steps[i]
		same = ran.ID == asked.ID && ran.Command == asked.Command() && ran.Cwd == asked.Cwd
	}
	if !same {
		return errors.New("its plan is not its task")
	}
	return nil
}

func (s *Score) judge(e *Evidence) {
	a := Assess(e)
	s.Verdict, s.Blockers, s.Tests, s.LowerBound, s.Official = a.Verdict, a.Blockers, a.Tests, a.LowerBound, a.Official
	s.Completion, s.Requirements = completion(stepsFinding(e, &a)), Fulfil(e, &a)
	for _, step := range a.Steps {
		score := StepScore{ID: step.ID, Command: step.Command, Status: step.State, Reason: step.Problem}
		if r := step.Receipt; r != nil {
			if score.Sequence, score.Errors = r.Sequence, r.Errors; r.Finished() {
				score.Exit = &r.Exit
			}
		}
		s.Steps = append(s.Steps, score)
	}
}

// spending folds what a run cost. Index 0 is the acting model, and 1 the advisor.
type spending struct {
	tokens        [2]Tokens
	requests      [2]int
	unreported    [2]bool
	interventions *int
	// last is the time of the latest event of the run, and zero once that has ended.
	last    time.Time
	elapsed time.Duration
}

func (s *spending) add(event ledger.Event) {
	// A run that was killed has no end, so each stretch lasts until its latest event.
	if _, resumed := event.Payload.(*ledger.RunResumed); !resumed && !s.last.IsZero() {
		s.elapsed, s.last = s.elapsed+event.Timestamp.Sub(s.last), event.Timestamp
	}
	switch p := event.Payload.(type) {
	case *ledger.RunStarted, *ledger.RunResumed:
		s.last = event.Timestamp
	case *ledger.RunEnded:
		s.last = time.Time{}
	case *ledger.Intervention:
		total := p.Count
		if s.interventions != nil {
			total += *s.interventions
		}
		s.interventions = &total
	case *ledger.ModelRequest:
		who := 0
		if p.Advisor {
			who = 1
		}
		if p.Usage != nil {
			s.requests[who]++
			s.tokens[who].In += p.Usage.In
			s.tokens[who].Out += p.Usage.Out
		} else if p.Problem == "" {
			s.unreported[who] = true
		}
	}
}

func (s *spending) fill(score *Score, mode ledger.Mode) {
	score.Seconds, score.Interventions = s.elapsed.Seconds(), s.interventions
	// Another agent may have used a model that SAG never saw.
	foreign := mode == ledger.ModeObserve || mode == ledger.ModeRecord
	for who, field := range []**Tokens{&score.Tokens, &score.AdvisorTokens} {
		if !s.unreported[who] && (!foreign || s.requests[who] > 0) {
			*field = &s.tokens[who]
		}
	}
}

// WriteScore scores the sealed record in dir, and leaves the result there as ScoreFile.
func WriteScore(dir string) (Score, error) {
	score, err := ScoreRecord(dir, nil)
	if err != nil {
		return score, err
	}
	data, err := json.MarshalIndent(score, "", "  ")
	if err != nil {
		return score, err
	}
	return score, os.WriteFile(filepath.Join(dir, ScoreFile), append(data, '\n'), 0o600)
}
