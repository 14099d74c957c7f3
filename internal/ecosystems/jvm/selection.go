package jvm

import (
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

const testName tooling.Pattern = `^((?:[\w$]+\.)*?[A-Z][\w$]*)(?:(?:#|\.|::)([a-z_][\w$]*)(?:[(\[].*)?)?$`

// Selectors returns the classes, or the methods after separator, that hold the tests which were asked for.
func Selectors(test tooling.Selected, separator string) (names []string) {
	if found := testName.Regexp().FindStringSubmatch(test.ID); found != nil && (found[2] == "" || len(test.Known) == 0) {
		return []string{strings.TrimSuffix(found[1]+separator+found[2], separator)}
	}
	for _, known := range test.Known {
		name := Selector(separator)(known)
		if !testName.Match(name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}
