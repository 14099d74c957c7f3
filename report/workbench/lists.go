package workbench

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (h *Handler) runs(w http.ResponseWriter, r *http.Request) error {
	all, err := h.store.list()
	if err != nil {
		return err
	}
	p := h.page(r, "runs", "Runs")
	p.Live = true
	matches, state := p.matcher(), p.Query.Get("state")
	var shown []summary
	counts, found := map[string]int{}, 0
	for _, run := range all {
		if matches(run.ID, run.Repository.Title(), run.Repository.Location, run.Repository.Commit, strings.Join(run.Workspaces, " "), run.State, run.Goal) {
			found++
			if counts[run.State]++; state == "" || state == run.State {
				shown = append(shown, run)
			}
		}
	}
	return h.render(w, http.StatusOK, "runs", struct {
		page
		Recorded int
		LogDir   string
		Launches []launch
		Filters  []filter
		Runs     paged[summary]
	}{
		p, len(all), h.config.LogDir, h.launches.waiting(),
		p.filters("state", found, counts, "running", "success", "partial", "failed", "damaged"), paginate(p, shown, p.number("page"), 50),
	})
}

// A place is a workspace with its runs, the latest first.
type place struct {
	Workspace
	Runs []summary
}

// Busy reports whether a run is going on in the workspace.
func (p place) Busy() bool {
	return slices.ContainsFunc(p.Runs, func(run summary) bool { return run.State == "running" })
}

// places may return some workspaces together with an error about others.
func (h *Handler) places(ctx context.Context) ([]place, error) {
	if h.config.Control == nil {
		return nil, nil
	}
	runs, err := h.store.list()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	workspaces, err := h.config.Control.Workspaces(ctx)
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
			// An earlier workspace may have had the same name.
			if run.State == "running" || !run.Ended.Before(workspace.Created) {
				places[i].Runs = append(places[i].Runs, run)
			}
		}
	}
	slices.SortFunc(places, func(a, b place) int { return b.Created.Compare(a.Created) })
	return places, err
}

func (h *Handler) workspaces(w http.ResponseWriter, r *http.Request) error {
	p := h.page(r, "workspaces", "Workspaces")
	p.Live = p.CanControl
	places, err := h.places(r.Context())
	matches := p.matcher()
	places = slices.DeleteFunc(places, func(p place) bool {
		return !matches(p.Name, p.Driver) && (len(p.Runs) == 0 || !matches(p.Name, p.Runs[0].Repository.Title(), p.Runs[0].State))
	})
	return h.render(w, http.StatusOK, "workspaces", struct {
		page
		Places  paged[place]
		Problem error
	}{p, paginate(p, places, p.number("page"), 50), err})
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
		err = problem{http.StatusConflict, "The workspace is in use", "A run is going on in " + found.Name + ". Wait for it, or cancel it first."}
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
		return h.render(w, http.StatusOK, name, struct {
			page
			Place place
			Runs  paged[summary]
		}{p, found, paginate(p, found.Runs, p.number("page"), 50)})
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
