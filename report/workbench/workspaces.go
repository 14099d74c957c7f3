package workbench

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
)

// hosted reports whether a run that names the workspace worked in this one. Another, earlier or on
// another driver, may have had the same name.
func (w Workspace) hosted(run summary) bool {
	switch {
	case w.Driver != "" && run.Driver != "" && w.Driver != run.Driver:
		return false
	case w.Record == "":
		return run.State == running || !run.Ended.Before(w.Created)
	}
	return filepath.Base(w.Record) == run.ID || run.Mode != ledger.ModeProject && !run.Started.Before(w.Created)
}

// existing lists the workspaces, if this Workbench knows any. It may return some together with an error about others.
func (h *Handler) existing(ctx context.Context, patience time.Duration) ([]Workspace, error) {
	if h.config.Workspaces == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return h.config.Workspaces(ctx)
}

// workspacesOf names those of a run's workspaces that are known to be still there.
func (h *Handler) workspacesOf(ctx context.Context, run summary) (names []string) {
	// A record can be read while its sandbox does not answer.
	all, _ := h.existing(ctx, 2*time.Second)
	for _, workspace := range all {
		if slices.Contains(run.Workspaces, workspace.Name) && workspace.hosted(run) {
			names = append(names, workspace.Name)
		}
	}
	return names
}

// A place is a workspace with its runs, the latest first.
type place struct {
	Workspace
	Runs []summary
}

// Busy reports whether a run is going on in the workspace, even one of another log folder.
func (p place) Busy() bool {
	return p.Record != "" && ledger.Active(p.Record) || slices.ContainsFunc(p.Runs, func(run summary) bool { return run.State == running })
}

// Use says what is going on in the workspace.
func (p place) Use() string {
	switch {
	case p.Busy():
		return "in use"
	case len(p.Apps) > 0:
		return "app running"
	}
	return "idle"
}

// SetUp returns the run that gives the workspace its state: the latest that was no follow-up task.
func (p place) SetUp() summary {
	if i := p.setUpIndex(); i >= 0 {
		return p.Runs[i]
	}
	return summary{State: "no record"}
}

func (p place) setUpIndex() int {
	return slices.IndexFunc(p.Runs, func(run summary) bool { return run.Task == "" })
}

// places may return some workspaces together with an error about others.
func (h *Handler) places(ctx context.Context) ([]place, error) {
	runs, err := h.store.list()
	if err != nil {
		return nil, err
	}
	workspaces, err := h.existing(ctx, 10*time.Second)
	byWorkspace := map[string][]summary{}
	for _, run := range runs {
		for _, name := range run.Workspaces {
			byWorkspace[name] = append(byWorkspace[name], run)
		}
	}
	places := make([]place, len(workspaces))
	for i, workspace := range workspaces {
		places[i].Workspace = workspace
		for _, run := range byWorkspace[workspace.Name] {
			if workspace.hosted(run) {
				places[i].Runs = append(places[i].Runs, run)
			}
		}
	}
	slices.SortFunc(places, func(a, b place) int { return b.Created.Compare(a.Created) })
	return places, err
}

func (h *Handler) workspaces(w http.ResponseWriter, r *http.Request) error {
	p := h.page(r, "workspaces", "Workspaces")
	p.Live = h.config.Workspaces != nil
	places, err := h.places(r.Context())
	matches := p.matcher()
	places = slices.DeleteFunc(places, func(p place) bool {
		return !matches(p.Name, p.Driver, p.Use(), p.SetUp().Repository.Title(), p.SetUp().State)
	})
	shown := paginate(p, places, p.number("page"), 50)
	for _, one := range shown.Items {
		if i := one.setUpIndex(); i >= 0 {
			h.store.checkAll(one.Runs[i : i+1])
		}
	}
	return h.render(w, http.StatusOK, "workspaces", struct {
		page
		Places  paged[place]
		Problem error
	}{p, shown, err})
}

// place finds the workspace that the path names.
func (h *Handler) place(r *http.Request) (place, error) {
	places, err := h.places(r.Context())
	if i := slices.IndexFunc(places, func(p place) bool { return p.Name == r.PathValue("name") }); i >= 0 {
		return places[i], nil
	}
	if err != nil {
		return place{}, err
	}
	return place{}, notFound("There is no workspace called " + r.PathValue("name") + ". If it was removed, the records of its runs are still under Runs.")
}

// idlePlace is like place, and refuses a workspace in which a run is going on.
func (h *Handler) idlePlace(r *http.Request) (place, error) {
	found, err := h.place(r)
	if err == nil && found.Busy() {
		err = Refusal{http.StatusConflict, "The workspace is in use", "A run is going on in " + found.Name + ". Wait for it, or cancel it first."}
	}
	return found, err
}

func (h *Handler) workspacePage(name string) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := h.place(r)
		if err != nil {
			return err
		}
		p := h.page(r, "workspaces", found.Name)
		p.Live = name == "workspace"
		if name == "terminal" {
			// The emulator styles its cells itself. Script stays as strict as elsewhere.
			w.Header().Set("Content-Security-Policy", strings.Replace(policy, "style-src 'self'", "style-src 'self' 'unsafe-inline'", 1))
		}
		runs := paginate(p, found.Runs, p.number("page"), 50)
		h.store.checkAll(runs.Items)
		return h.render(w, http.StatusOK, name, struct {
			page
			Place place
			Runs  paged[summary]
		}{p, found, runs})
	}
}

func (h *Handler) remove(w http.ResponseWriter, r *http.Request) error {
	found, err := h.idlePlace(r)
	if err != nil {
		return err
	}
	if r.PostFormValue("confirm") != found.Name {
		return h.redirect(w, r, r.URL.EscapedPath())
	}
	// A closed tab must not leave half a workspace.
	if err := h.config.Control.Remove(context.WithoutCancel(r.Context()), found.Name); err != nil {
		return err
	}
	return h.redirect(w, r, "/workspaces")
}
