package c

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const digits = "0123456789"

// frameworks returns the libraries that test programs are linked with. They are known only by what they print.
func frameworks() []tooling.Runner {
	framework := func(name string, variables tooling.Pattern, d tooling.Dialect) tooling.Runner {
		return tooling.Runner{Name: name, Variables: variables, Dialect: d, Alike: []string{"ctest", "meson", "automake"}}
	}
	const took = `(?: \(\d+ ?[mnu]?s\))?$`
	const googleTest = `(?:(?P<class>\S+?)\.)?(?P<name>[^\s,]+)(?:, where .*?)?`
	return []tooling.Runner{
		// cmocka and utest.h print as it does.
		framework("googletest", `GTEST_|TESTBRIDGE_|CMOCKA_`, tooling.Dialect{Settle: countOthers, Phrases: []tooling.Phrase{
			{Starts: "[", Means: tooling.Begin, Pattern: `^\[=+\] (?:\S+: )?Running \d+ test`},
			{Starts: "[", Status: ledger.Failed, Pattern: `^\[  ERROR   \] (?P<name>\w+)$`},
			{Starts: "[", Pattern: `^\[ +(?P<status>OK|FAILED|SKIPPED) +\] ` + googleTest + took},
			{Starts: "[", Means: tooling.Totals, Pattern: `^\[=+\] (?:\S+: )?(?P<total>\d+) test.* r[au]n\.`},
			{Starts: "[", Means: tooling.More, Pattern: `^\[ +(?:PASSED|FAILED|SKIPPED) +\] `},
		}}),
		framework("catch2", `CATCH_|TEST_(?:TOTAL_SHARDS|SHARD_INDEX)|BAZEL_TEST`, tooling.Dialect{Phrases: []tooling.Phrase{
			{Starts: "A", Means: tooling.Totals, Pattern: `^All tests passed \(\d+ assertions? in (?P<total>\d+) test cases?\)$`},
			{Starts: "t", Means: tooling.Totals, Pattern: `^test cases: +\d+(?: \| +\d+ (?:passed|failed|skipped))+$`},
		}}),
		framework("doctest-cpp", `DOCTEST_`, tooling.Dialect{Phrases: []tooling.Phrase{
			{Starts: "[", Means: tooling.Totals, Pattern: `^\[doctest\] test cases: +\d+ \| +\d+ passed \| +\d+ failed \| +\d+ skipped$`},
		}}),
		framework("unity", `UNITY_`, tooling.Dialect{Phrases: []tooling.Phrase{
			{Starts: letters, Pattern: unityLine + `(?P<status>PASS|FAIL)\b`},
			{Starts: letters, Status: ledger.Skipped, Pattern: unityLine + `IGNORE\b`},
			{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) Tests \d+ Failures \d+ Ignored *$`},
		}}),
		framework("check", `CK_`, tooling.Dialect{WordFirst: true, Phrases: []tooling.Phrase{
			{Starts: digits, Means: tooling.Totals, Pattern: `^\d+%: Checks: (?P<total>\d+), Failures: \d+, Errors: \d+$`},
		}}),
		framework("greatest", `GREATEST_`, tooling.Dialect{WordFirst: true, Phrases: []tooling.Phrase{
			{Starts: "*", Means: tooling.Heading, Pattern: `^\* Suite (?P<class>\w+):$`},
			{Starts: "PFS", Pattern: `^(?P<status>PASS|FAIL|SKIP) (?P<name>\w+):`},
			{Starts: "P", Means: tooling.Totals, Pattern: `^Pass: \d+, fail: \d+, skip: \d+\.$`},
		}}),
		framework("minunit", `MINUNIT_`, tooling.Dialect{Phrases: []tooling.Phrase{
			{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) tests, \d+ assertions, \d+ failures$`},
		}}),
	}
}

const (
	letters   = "./abcdefghijklmnopqrstuvwxyzT"
	unityLine = `^(?P<class>[\w./-]+\.c(?:pp)?):\d+:(?P<name>\w+):`
)

// countNamed takes a summary's counts from the results before it, where a red one may be repeated.
func countNamed(s *tooling.Summary) bool {
	clear(s.Counts)
	seen := map[ledger.Outcome]bool{}
	for _, o := range s.Named {
		if !seen[o] {
			seen[o] = o.Status.Red()
			s.Counts[o.Status]++
		}
	}
	return len(s.Named) > 0
}

// countOthers is countNamed for a summary with a total, before which the tests that pass may go unnamed.
func countOthers(s *tooling.Summary) bool {
	countNamed(s)
	return true
}
