package aggregate

import (
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// An Owner is who would have to change something for a run to succeed.
type Owner string

// The owners of a miss.
const (
	// OwnerProject is the repository: it is not available, has no tests, or fails by itself.
	OwnerProject Owner = "project"
	// OwnerAgent is the arm: SAG's planner, a model or another agent.
	OwnerAgent Owner = "agent"
	// OwnerHarness is SAG: it could not provide something, or take the evidence.
	OwnerHarness Owner = "harness"
	// OwnerInfrastructure is the machine, the cluster, the network or a provider.
	OwnerInfrastructure Owner = "infrastructure"
)

// Owners lists the owners in the order that summaries show them.
func Owners() []Owner { return []Owner{OwnerProject, OwnerAgent, OwnerHarness, OwnerInfrastructure} }

// A Miss says why a run is no success. It is a reading of the Score, and changes no count.
type Miss struct {
	Owner  Owner  `json:"owner"`
	Reason string `json:"reason"`
}

const outage = `(?i:could not be reached|could not resolve host|unable to access|connection (refused|reset|timed out)|disk .*is full|no space left|` +
	`hung up|early EOF|the Pod \S+ (was|did not|failed))`

// ownerRules are tried in order, each against every blocker.
var ownerRules = []struct {
	owner   Owner
	blocker lazy.Regexp
}{
	{OwnerAgent, lazy.Compile(`^An Actor |^Tests that were red before|^The run was cut off: the budget`)},
	{OwnerInfrastructure, lazy.Compile(`^(The run did not start|Could not provide|The .* could not be started).*` + outage)},
	{OwnerProject, lazy.Compile(`^The run did not start: (cannot use .*(: it |no such|not found)|.*environment\.yaml|.* is not the name of a branch)|^The run was cut off: .*OOMKilled`)},
	{OwnerHarness, lazy.Compile(`^The run did not start: (a fault in SAG|.*\.json: )`)},
	{OwnerInfrastructure, lazy.Compile(`^The run (did not start|was cut off)|^The record cannot be scored: the record is not sealed`)},
	{OwnerHarness, lazy.Compile(`^The record cannot be scored|^Could not provide|^The .* could not be started|^Evidence of |^The outcomes of |^\d+ test reports? could not`)},
}

// stepOutage matches what build tools print when the machine or the network fails them.
var stepOutage = lazy.Compile(`(?i)no space left on device|temporary failure in name resolution|EAI_AGAIN|ETIMEDOUT|ECONNRESET|` +
	`(could not (transfer|get)|dial tcp|HTTPSConnectionPool).*(timed out|timeout|connection reset|\b(429|50[234])\b)`)

// MissOf returns the zero Miss for a success. Otherwise what stopped the run from outside comes
// first, and then the official CI decides between the project and the agent.
func MissOf(s ci.Score) Miss {
	if s.Verdict == ci.Success {
		return Miss{}
	}
	for _, rule := range ownerRules {
		if i := slices.IndexFunc(s.Blockers, rule.blocker.MatchString); i >= 0 {
			return Miss{rule.owner, s.Blockers[i]}
		}
	}
	if len(s.Blockers) == 0 {
		return Miss{OwnerInfrastructure, "It left no record."}
	}
	miss, tests := Miss{OwnerAgent, s.Blockers[0]}, ledger.Counts{}
	if s.Tests != nil {
		tests = *s.Tests
	}
	for _, step := range s.Steps {
		// Once tests have run, such words are more likely their own.
		if i := slices.IndexFunc(step.Errors, stepOutage.MatchString); i >= 0 && tests.Total() == 0 {
			return Miss{OwnerInfrastructure, step.Reason + " " + step.Errors[i]}
		}
	}
	complete := len(s.Steps) > 0 && !slices.ContainsFunc(s.Steps, func(step ci.StepScore) bool { return step.Status != ci.StepComplete })
	if official := s.Official.CI; official != nil {
		if (official.Build == "failed" || official.Red > 0) && s.Official.NewlyRedCount == 0 {
			miss.Owner = OwnerProject
		}
	} else if tests.Red() > 0 && tests.Passed > 0 || complete && tests.Red() == 0 {
		// The set-up was good enough for tests to pass, or for every step.
		miss.Owner = OwnerProject
	}
	return miss
}
