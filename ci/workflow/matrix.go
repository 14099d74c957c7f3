package workflow

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/internal/cifile"
)

// maxCells is GitHub's own limit on a matrix. Before exclusions, it may be maxProduct.
const (
	maxCells   = cifile.MaxCells
	maxProduct = 16 * maxCells
)

var errMatrix = fmt.Errorf("its matrix has more than %d entries", maxCells)

// combinations expands a job's matrix. A job without one has a single empty combination, and a
// matrix that another job computes has a single vague one.
func (s *scope) combinations(f *file, strategy *actionlint.Strategy) []any {
	if strategy == nil || strategy.Matrix == nil {
		return []any{object{}}
	}
	matrix, keys := s.matrix(f, strategy.Matrix)
	if vague(matrix) {
		return []any{matrix}
	}
	rows, _ := matrix.(object)
	var cells []object
	for i, key := range keys {
		if i == 0 {
			cells = []object{{}}
		}
		values := list(rows[key])
		if len(cells)*len(values) > maxProduct || rows["exclude"] == nil && len(cells)*len(values) > maxCells || i == maxCells {
			s.fail(errMatrix)
			return nil
		}
		var product []object
		for _, cell := range cells {
			for _, v := range values {
				next := maps.Clone(cell)
				next[key], product = v, append(product, next)
			}
		}
		cells = product
	}
	if max(len(list(rows["exclude"])), len(list(rows["include"]))) > maxProduct {
		s.fail(errMatrix)
		return nil
	}
	for _, exclusion := range list(rows["exclude"]) {
		cells = slices.DeleteFunc(cells, func(cell object) bool { return covers(cell, exclusion) })
	}
	if len(cells) <= maxCells {
		cells = include(cells, keys, list(rows["include"]))
	}
	if len(cells) > maxCells {
		s.fail(errMatrix)
		return nil
	}
	all := make([]any, len(cells))
	for i, cell := range cells {
		all[i] = cell
	}
	if len(all) == 0 && vague(rows["include"]) {
		return []any{rows["include"]}
	}
	return all
}

// include adds each entry to the original cells whose own values it does not contradict, or else as a new cell.
func include(cells []object, keys []string, entries []any) []object {
	original := len(cells)
	for _, entry := range entries {
		added, ok := lowerKeys(entry).(object)
		placed := !ok
		for _, cell := range cells[:original] {
			if ok && !slices.ContainsFunc(keys, func(key string) bool {
				v, has := added[key]
				return has && !covers(cell[key], v)
			}) {
				for key, v := range added {
					if !slices.Contains(keys, key) {
						cell[key] = v
					}
				}
				placed = true
			}
		}
		if !placed {
			cells = append(cells, added)
		}
	}
	return cells
}

// covers reports whether whole has everything that part has.
func covers(whole, part any) bool {
	switch part := part.(type) {
	case object:
		for key, v := range part {
			if !covers(property(whole, key), v) {
				return false
			}
		}
		return true
	case []any:
		return slices.EqualFunc(list(whole), part, covers)
	}
	return !vague(part) && equal(whole, part)
}

func list(v any) []any {
	if items, ok := v.([]any); ok || v == nil {
		return items
	}
	return []any{v}
}

// matrix evaluates a matrix into one object, and lists its rows in the order written.
func (s *scope) matrix(f *file, m *actionlint.Matrix) (matrix any, keys []string) {
	if m.Expression != nil {
		matrix = lowerKeys(s.expand(m.Expression.Value))
		rows, _ := matrix.(object)
		return matrix, slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(key string) bool { return key == "include" || key == "exclude" })
	}
	rows := object{"include": s.entries(f, m.Include), "exclude": s.entries(f, m.Exclude)}
	for key, row := range m.Rows {
		keys, rows[key] = append(keys, key), s.raw(f, &actionlint.RawYAMLArray{Elems: row.Values})
		if row.Expression != nil {
			rows[key] = s.expand(row.Expression.Value)
		}
	}
	// The parser keeps no name, and so no position, for a row that is an expression.
	position := func(key string) *actionlint.Pos {
		for _, field := range []*actionlint.String{m.Rows[key].Name, m.Rows[key].Expression} {
			if field != nil {
				return field.Pos
			}
		}
		return m.Pos
	}
	slices.SortFunc(keys, func(a, b string) int { return before(position(a), position(b)) })
	return rows, keys
}

func (s *scope) entries(f *file, section *actionlint.MatrixCombinations) any {
	if section == nil {
		return nil
	}
	if section.Expression != nil {
		return s.expand(section.Expression.Value)
	}
	var entries []any
	for _, combination := range section.Combinations {
		if combination.Expression != nil {
			entries = append(entries, s.expand(combination.Expression.Value))
			continue
		}
		entry := object{}
		for key, assign := range combination.Assigns {
			entry[key] = s.raw(f, assign.Value)
		}
		entries = append(entries, entry)
	}
	return entries
}

func (s *scope) raw(f *file, raw actionlint.RawYAMLValue) any {
	switch raw := raw.(type) {
	case *actionlint.RawYAMLObject:
		fields := object{}
		written := f.fields(raw.Pos())
		for key, v := range raw.Props {
			key, _ = spelling(written, key)
			fields[key] = s.raw(f, v)
		}
		return fields
	case *actionlint.RawYAMLArray:
		items := make([]any, len(raw.Elems))
		for i, v := range raw.Elems {
			items[i] = s.raw(f, v)
		}
		return items
	case *actionlint.RawYAMLString:
		if v := scalar(raw.Value); v != raw.Value && !f.quoted(raw.Pos()) {
			return v
		}
		return s.expand(raw.Value)
	}
	return nil
}

// flatten writes a combination's values as text, those of nested objects under "outer.inner".
func flatten(into map[string]string, key string, v any) {
	switch v := v.(type) {
	case object:
		for inner, item := range v {
			flatten(into, strings.TrimPrefix(key+"."+strings.ToLower(inner), "."), item)
		}
	case []any:
		var texts []string
		for _, item := range v {
			texts = append(texts, plain(toText(item)))
		}
		into[key] = strings.Join(texts, " ")
	default:
		if text := plain(toText(v)); key != "" && text != "" {
			into[key] = text
		}
	}
}
