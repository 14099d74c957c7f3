package workbench

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/sag/sag/ledger"
)

// An action is a button that repeats a run.
type action struct {
	Repeat      Repeat
	Label, Hint string
}

var repeatWords = map[Repeat]struct{ label, hint string }{
	Resume:    {"Resume", "Carry on where this run stopped"},
	TestAgain: {"Test again", "Test the files as they are now, without setting up again"},
	RunAgain:  {"Run again", "Set the repository up again, in a new workspace"},
}

// Title says what the order is about.
func (o order) Title() string {
	if o.Repeat != "" {
		return repeatWords[o.Repeat].label + ": " + o.Of
	}
	return o.Location + o.Workspace
}

// Actions lists what can be done with the run now, the likeliest first.
func (p runPage) Actions() (list []action) {
	offer := func(how Repeat) {
		list = append(list, action{how, repeatWords[how].label, repeatWords[how].hint})
	}
	start := p.Evidence.Start
	// A run with labels belongs to a campaign, a job or an app, which start their own.
	if !p.canRepeat || p.Running || p.Launch != nil || p.Damage != nil || len(start.Labels) > 0 {
		return nil
	}
	if start.Mode == ledger.ModeProject && p.Card.Seal == "" {
		offer(Resume)
	}
	if start.Fork != nil && len(start.Fork.Patches) == 0 || p.Card.Seal != "" && len(p.Card.Assessment.Steps) > 0 && len(p.Workspaces) > 0 {
		offer(TestAgain)
	}
	if start.Mode == ledger.ModeProject {
		offer(RunAgain)
	}
	return list
}

// Reachable reports whether a workspace of the run is still there, and has not given its name to another.
func (p runPage) Reachable(workspace string) bool { return slices.Contains(p.Workspaces, workspace) }

func (h *Handler) checkRepeat(asked order) error {
	_, able := h.config.Control.(Repeater)
	if _, known := repeatWords[asked.Repeat]; !able || !known {
		return notFound("This cannot be done with a run here.")
	}
	_, err := h.store.locate(asked.Of)
	return err
}

func (h *Handler) repeat(w http.ResponseWriter, r *http.Request) error {
	asked := order{Repeat: Repeat(r.PostFormValue("how")), Of: r.PathValue("id")}
	if err := h.checkRepeat(asked); err != nil {
		return err
	}
	return h.startAndShow(w, r, asked)
}

// jobOf returns the job that a run belongs to, or nil.
func (h *Handler) jobOf(id string) (*Job, error) {
	if h.config.JobOf == nil {
		return nil, nil
	}
	return h.config.JobOf(id)
}

func (h *Handler) cancelRun(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	dir, err := h.store.locate(id)
	if err != nil {
		return err
	}
	job, err := h.jobOf(id)
	if mine := h.launches.working(id); mine != nil {
		h.launches.change(mine.Number, (*launch).stop)
	} else if job != nil {
		err = job.Cancel()
	} else if err == nil && ledger.Active(dir) {
		err = Refusal{http.StatusConflict, "The run cannot be cancelled here", "It was started elsewhere: Ctrl-C there stops it."}
	}
	if err != nil {
		return err
	}
	return h.redirect(w, r, "/runs/"+url.PathEscape(id))
}
