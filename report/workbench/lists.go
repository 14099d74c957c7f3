package workbench

import "net/http"

// A listing is the runs that a query asks for.
type listing struct {
	// Recorded counts every run, whatever the query.
	Recorded int
	Filters  []filter
	Runs     paged[summary]
}

func (h *Handler) listing(p page) (listing, error) {
	all, err := h.store.list()
	matches, state := p.matcher(), p.Query.Get("state")
	var shown []summary
	counts, found := map[string]int{}, 0
	for _, run := range all {
		if !p.Query.Has("q") || matches(run.texts()...) {
			found++
			if counts[run.State]++; state == "" || state == run.State {
				shown = append(shown, run)
			}
		}
	}
	runs := paginate(p, shown, p.number("page"), 50)
	h.store.checkAll(runs.Items)
	return listing{len(all), p.filters("state", found, counts, states...), runs}, err
}

func (h *Handler) runs(w http.ResponseWriter, r *http.Request) error {
	p := h.page(r, "runs", "Runs")
	p.Live = true
	list, err := h.listing(p)
	if err != nil {
		return err
	}
	return h.render(w, http.StatusOK, "runs", struct {
		page
		listing
		LogDir   string
		Launches []launch
		Paused   int
	}{p, list, h.config.LogDir, h.launches.waiting(), len(h.launches.where(launch.isPaused))})
}
