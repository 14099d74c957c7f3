package grading

import (
	"maps"
	"slices"
)

// A Report is the grades of some predictions.
type Report struct {
	Summary
	// Models has the summary of each model, if there are several.
	Models  map[string]Summary `json:"models,omitempty"`
	Results []Result           `json:"results"`
}

// A Summary sorts instances by their grades, under the keys of SWE-bench's report. One with
// several predictions counts by the best: resolved, then unresolved, then error.
type Summary struct {
	Total      int `json:"total_instances"`
	Submitted  int `json:"submitted_instances"`
	Resolved   int `json:"resolved_instances"`
	Unresolved int `json:"unresolved_instances"`
	Errors     int `json:"error_instances"`

	ResolvedIDs   []string `json:"resolved_ids"`
	UnresolvedIDs []string `json:"unresolved_ids"`
	ErrorIDs      []string `json:"error_ids"`
	// EmptyPatchIDs has those whose predictions are all empty. They are in one of the lists above too.
	EmptyPatchIDs []string `json:"empty_patch_ids"`
	// IncompleteIDs has those without a graded prediction.
	IncompleteIDs []string `json:"incomplete_ids"`
}

func newReport(instances []Instance, results []Result) Report {
	report := Report{Summary: summarise(instances, results), Results: results}
	byModel := map[string][]Result{}
	for _, r := range results {
		byModel[r.Model] = append(byModel[r.Model], r)
	}
	if len(byModel) > 1 {
		report.Models = map[string]Summary{}
		for model, own := range byModel {
			report.Models[model] = summarise(instances, own)
		}
	}
	return report
}

func summarise(instances []Instance, results []Result) Summary {
	rank := map[Status]int{Error: 1, Unresolved: 2, Resolved: 3}
	best, patched := map[string]Status{}, map[string]bool{}
	for _, r := range results {
		if rank[r.Status] > rank[best[r.InstanceID]] {
			best[r.InstanceID] = r.Status
		}
		patched[r.InstanceID] = patched[r.InstanceID] || !r.Empty
	}
	s := Summary{
		Total: len(instances), Submitted: len(best),
		ResolvedIDs: []string{}, UnresolvedIDs: []string{}, ErrorIDs: []string{}, EmptyPatchIDs: []string{}, IncompleteIDs: []string{},
	}
	lists := map[Status]*[]string{Resolved: &s.ResolvedIDs, Unresolved: &s.UnresolvedIDs, Error: &s.ErrorIDs}
	for _, id := range slices.Sorted(maps.Keys(best)) {
		if *lists[best[id]] = append(*lists[best[id]], id); !patched[id] {
			s.EmptyPatchIDs = append(s.EmptyPatchIDs, id)
		}
	}
	for _, in := range instances {
		if best[in.ID] == "" {
			s.IncompleteIDs = append(s.IncompleteIDs, in.ID)
		}
	}
	slices.Sort(s.IncompleteIDs)
	s.Resolved, s.Unresolved, s.Errors = len(s.ResolvedIDs), len(s.UnresolvedIDs), len(s.ErrorIDs)
	return s
}
