package workbench

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// mostAsked is how many set-ups one form takes.
const mostAsked = 50

type formPage struct {
	page
	Form    url.Values
	Problem string
}

func (h *Handler) form(w http.ResponseWriter, r *http.Request) error {
	return h.render(w, http.StatusOK, "new", formPage{page: h.page(r, "new", "New set-up"), Form: r.URL.Query()})
}

func (h *Handler) setUp(w http.ResponseWriter, r *http.Request) error {
	again := func(why string) error {
		return h.render(w, http.StatusBadRequest, "new", formPage{h.page(r, "new", "New set-up"), r.PostForm, why})
	}
	if err := r.ParseForm(); err != nil {
		return again("The form could not be read: " + err.Error())
	}
	var orders []order
	for line := range strings.Lines(r.PostForm.Get("locations")) {
		if line = strings.TrimSpace(line); line != "" {
			request := Request{Location: resolve(line), Ref: strings.TrimSpace(r.PostForm.Get("ref")), Coverage: r.PostForm.Has("coverage")}
			orders = append(orders, order{Request: request})
		}
	}
	switch {
	case len(orders) == 0 || len(orders) > mostAsked:
		return again(fmt.Sprintf("Name between 1 and %d repositories, one a line.", mostAsked))
	case len(orders) == 1:
		return h.startAndShow(w, r, orders[0])
	}
	for _, asked := range orders {
		if _, err := h.start(asked); err != nil {
			return err
		}
	}
	return h.redirect(w, r, "/")
}

// resolve reads "~" as a shell would, and makes a folder's path absolute, so that it means the same to a later Workbench.
func resolve(location string) string {
	if rest, ok := strings.CutPrefix(location, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if _, err := os.Stat(location); err == nil {
		if whole, err := filepath.Abs(location); err == nil {
			return whole
		}
	}
	return location
}

func (h *Handler) startAndShow(w http.ResponseWriter, r *http.Request, asked order) error {
	number, err := h.start(asked)
	if err != nil {
		return err
	}
	return h.redirect(w, r, fmt.Sprint("/launches/", number))
}

func (h *Handler) followUp(w http.ResponseWriter, r *http.Request) error {
	asked := order{Request: Request{Workspace: r.PathValue("name"), Task: strings.TrimSpace(r.PostFormValue("task"))}}
	if asked.Task == "" {
		return Refusal{http.StatusBadRequest, "There is no task", fmt.Sprintf("Say what is to be done, in at most %d KiB.", maxForm>>10)}
	}
	_, err := h.idlePlace(r)
	// The workspace may be in use by this very task, if its form was sent twice.
	if err != nil && len(h.launches.where(func(one launch) bool { return one.order == asked && one.underWay() })) == 0 {
		return err
	}
	return h.startAndShow(w, r, asked)
}
