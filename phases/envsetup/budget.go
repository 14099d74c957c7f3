package envsetup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/model"
	"github.com/sag/sag/phases/setup"
)

// Spending says which model a job had, and what its requests cost.
type Spending struct {
	// Model is empty if there was none. Why says how it was chosen.
	Model   string  `json:"model,omitempty"`
	Why     string  `json:"why,omitempty"`
	Turns   int     `json:"turns"`
	Dollars float64 `json:"dollars"`
	// Unpriced is set when a request had no price or no usage, so that only turns bound the job.
	Unpriced bool `json:"unpriced,omitempty"`
}

func (s Spending) cost() string {
	if s.Unpriced {
		return fmt.Sprintf("unknown: the model has no price or reported no usage, so the job was bounded by turns, and took %d", s.Turns)
	}
	return fmt.Sprintf("$%.2f, in %s", s.Dollars, text.Plural(s.Turns, "model turn"))
}

// A meter holds all the runs of a job to one budget.
type meter struct {
	Spending
	// before is what earlier starts of the job spent.
	before Spending
	budget Budget
	models setup.Models
	// acting has no Model if the job has none.
	acting model.Config
}

// newMeter chooses the job's model.
func (c Config) newMeter(ctx context.Context, job Job) (m *meter, err error) {
	dollars, turns := cmp.Or(c.MaxDollars, 30), cmp.Or(c.Setup.Budgets.Iterations, 100)
	m = &meter{models: c.Setup.Models, budget: Budget{
		Dollars: min(cmp.Or(job.Budget.Dollars, dollars), dollars), Turns: min(cmp.Or(job.Budget.Turns, turns), turns),
	}}
	switch {
	case job.Harness == "planner":
		m.models = setup.Models{}
	case job.Model != "":
		m.models.Name, m.Why = job.Model, "the job names it"
	case m.models.Name != "" || m.models.Model != nil:
		m.Why = "the settings name it"
	case m.models.Provider != "":
		m.Why = "it is the newest of the top tier among the models that " + m.models.Provider + " lists, by the local catalog"
		if m.models.Name, err = m.models.Newest(ctx); err != nil {
			return nil, err
		}
	case job.Harness == "model":
		return nil, errors.New("the harness is model, and there is none: set SAG_ACTION_MODEL or SAG_ACTION_PROVIDER")
	}
	for _, record := range job.Earlier {
		// A killed run may have left no ledger, or an empty one. It counts as far as it reads.
		_ = ledger.Read(record, m.observe)
	}
	m.Model, m.before = m.models.Name, m.Spending
	m.acting, err = m.models.Acting()
	return m, err
}

func (m *meter) hasModel() bool { return m != nil && m.acting.Model != nil }

// observe counts the requests of a run, the advisor's too.
func (m *meter) observe(event ledger.Event) {
	request, ok := event.Payload.(*ledger.ModelRequest)
	if !ok || request.Problem != "" && request.Usage == nil {
		return
	}
	if !request.Advisor {
		m.Turns++
	}
	named := m.models
	named.Name = request.Model
	if price := named.Entry().Price; price != nil && request.Usage != nil {
		m.Dollars += price.Dollars(*request.Usage)
	} else {
		m.Unpriced = true
	}
}

// spent returns an error if a share of the budget that this start of the job had is gone.
func (m *meter) spent(share float64) error {
	stop := &phases.Stop{End: ledger.EndBudget, Next: "Raise the job's budget and run again."}
	dollars := min(m.before.Dollars+(m.budget.Dollars-m.before.Dollars)*share, m.budget.Dollars)
	turns := min(m.before.Turns+max(int(float64(m.budget.Turns-m.before.Turns)*share), 1), m.budget.Turns)
	switch {
	case m.Dollars >= dollars:
		stop.Reason = fmt.Sprintf("the budget of $%.2f is spent", dollars)
	case m.Turns >= turns:
		stop.Reason = fmt.Sprintf("the budget of %s is spent", text.Plural(turns, "model turn"))
	default:
		return nil
	}
	return stop
}

// actor returns a fresh Actor that may spend until a share of the job's budget is gone.
func (m *meter) actor(instructions string, share float64) phases.Actor {
	config, metered := m.acting, &metered{Model: m.acting.Model, spent: func() error { return m.spent(share) }}
	config.Instructions, config.Model = instructions, metered
	metered.Actor = model.NewActor(config)
	return metered
}

// metered stands on both sides of a model's Actor. The calls of a reply that is paid for are all
// made, and the first request past the budget stops the run.
type metered struct {
	phases.Actor
	llms.Model
	spent func() error
	stop  context.CancelCauseFunc
}

func (a *metered) Next(ctx context.Context, run *phases.Run, results []phases.Result) (phases.Move, error) {
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	move, err := a.Actor.Next(ctx, run, results)
	return move, cmp.Or(context.Cause(ctx), err)
}

// Window implements llm.Sizer.
func (a *metered) Window(ctx context.Context, known int) int { return llm.Window(ctx, a.Model, known) }

func (a *metered) GenerateContent(ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption) (*llms.ContentResponse, error) {
	if err := a.spent(); err != nil {
		a.stop(err)
		return nil, err
	}
	return a.Model.GenerateContent(ctx, messages, options...)
}
