package workbench

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/sag/sag/resultcard"
)

// The API serves as JSON what the pages show, and takes the same queries.

func isAPI(path string) bool { return strings.HasPrefix(path, "/api/") }

type apiError struct {
	Error string `json:"error"`
}

// An apiPage is one page of a list.
type apiPage[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
	Page  int `json:"page"`
	Pages int `json:"pages"`
}

func pageOf[T any](list paged[T]) apiPage[T] {
	return apiPage[T]{append([]T{}, list.Items...), list.Total, list.Number, list.Pages}
}

func writeJSON(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n'))
	return nil
}

func (h *Handler) apiRuns(w http.ResponseWriter, r *http.Request) error {
	list, err := h.listing(h.page(r, "", ""))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, pageOf(list.Runs))
}

// apiRun serves a part of a run whose record is undamaged.
func (h *Handler) apiRun(part func(runPage) (any, error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		p, err := h.openRun(r)
		if err != nil {
			return err
		}
		if p.Damage != nil {
			return damage(p.Damage)
		}
		value, err := part(p)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, value)
	}
}

func apiCard(p runPage) (any, error) {
	return struct {
		State  string `json:"state"`
		Answer string `json:"answer,omitempty"`
		resultcard.Card
	}{p.State(), p.Answer(), p.Card}, nil
}

func apiTurns(p runPage) (any, error) {
	return pageOf(paginate(p.page, p.Trajectory.Turns, p.number("page"), 50)), nil
}

func apiTests(p runPage) (any, error) {
	v := p.Tests()
	return pageOf(v.Tests), v.Problem
}
