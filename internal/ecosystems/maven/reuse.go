package maven

import (
	"cmp"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger/tooling"
)

// Nothing of target is kept: Maven leaves the classes and resources of deleted sources there, and misses a changed constant.
var reuse = tooling.Reuse{
	Offline: map[string]string{"MAVEN_ARGS": "--offline"},
	Select:  []func([]tooling.Selected) map[string]string{selectTests},
}

// integrationTest matches the classes that are Failsafe's by default. Either plug-in runs whatever it is asked for.
const integrationTest tooling.Pattern = `(?:^|\.)IT[A-Z]\w*(?:[#$]|$)|IT(?:Case)?(?:[#$]|$)`

func selectTests(tests []tooling.Selected) map[string]string {
	all := tooling.Narrow("", ",", tests, func(test tooling.Selected) []string { return jvm.Selectors(test, "#") })
	if all == nil {
		return nil
	}
	byPlugin := map[bool][]string{}
	for name := range strings.SplitSeq(all[""], ",") {
		byPlugin[integrationTest.Match(name)] = append(byPlugin[integrationTest.Match(name)], name)
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ","), "NoTestSelected") }
	return map[string]string{"MAVEN_OPTS": "-Dtest=" + list(byPlugin[false]) + " -Dit.test=" + list(byPlugin[true]) +
		" -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dfailsafe.failIfNoSpecifiedTests=false -Dit.failIfNoSpecifiedTests=false"}
}
