package receipt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/ledger"
)

// scripted has a pytest that writes a session with a test for each argument, "NAME" or "NAME=STATUS". A
// test that is "flaky" fails the first time.
const scripted = `
-- bin/pytest --
#!/bin/bash
exec >"$SAG_SESSIONS/$EPOCHREALTIME-$$.pytest.jsonl"
code=0
echo '{"event":"begin","retry":'$([ "$1" = --lf ] && echo true || echo false)'}'
for test; do
	[[ $test == -* ]] && continue
	[[ $test == *=* ]] || test=$test=${STATUS-passed}
	status=${test#*=}
	[ $status = flaky ] && { rm /tmp/tried 2>/dev/null && status=passed || { status=failed; : >/tmp/tried; }; }
	[ $status = failed ] && code=1
	[ $status = exit ] && exit 0
	echo '{"class":"c","name":"'${test%=*}'","status":"'$status'"}'
done
[ -z "$XML" ] || echo "$XML" >own.xml
printf '{"event":"end"}\n{"event":"exit","exit":%d}\n' $code
exit $code
-- bin/run-tests --
#!/bin/sh
exit 1
-- bin/serve --
#!/bin/sh
exit 1
-- fixture.xml --
<testsuite><testcase name="x"><failure/></testcase></testsuite>
`

func (p *project) outcomes(r *ledger.Receipt) (all []ledger.Outcome) {
	p.Helper()
	if err := ledger.ReadOutcomes(p.blobs, r.Outcomes, func(o ledger.Outcome) { all = append(all, o) }); err != nil {
		p.Fatal(err)
	}
	return all
}

func TestATestCountsOnce(t *testing.T) {
	p := newProject(t, scripted)
	r := p.expect(step("pytest a a b; pytest a a c"), "green 4/0/0/0")
	var got []string
	for _, o := range p.outcomes(r) {
		got = append(got, fmt.Sprint(o.Name, " ", o.Times()))
	}
	if got := strings.Join(got, ", "); got != "a 2, a [duplicate-name 2] 2, b 1, c 1" || r.Runs.Passed != 6 {
		t.Errorf("%s; %+v", got, r.Runs)
	}
	const ava, cargo = `printf '  ✔ %s\n  1 test passed\n\n' `, `printf '    Finished test in 1s\n'; printf '     Running tests/it.rs (t/it-%s)\nrunning 1 test\ntest a ... ok\ntest result: ok. 1 passed; 0 failed; 0 ignored\n' 1 2;`
	for script, want := range map[string]string{
		"pytest a=skipped; pytest a":                       "green 1/0/0/0",
		"pytest a=flaky || true; pytest a=flaky":           "red 0/1/0/0",
		"STATUS=failed pytest a || STATUS=passed pytest a": "red 0/1/0/0",
		"pytest a=flaky b || pytest a=flaky b":             "green 2/0/0/0 flaky",
		"pytest a=flaky b || pytest --lf a=flaky":          "green 2/0/0/0 flaky",
		"pytest a=flaky b=failed || pytest --lf a=flaky":   "red 1/1/0/0 flaky",
		"pytest a=flaky b=exit; pytest --lf a=flaky":       "green 1/0/0/0 flaky gap",
		"for i in 1 2 3; do pytest a=flaky && break; done": "green 1/0/0/0 flaky",
		"echo 'pytest a=failed | cat' >/tmp/s; sh /tmp/s":  "red 0/1/0/0",
		ava + "a a b":                                          "green 2/0/0/0 console",
		cargo + cargo:                                          "green 2/0/0/0 console",
		"bin/run-tests 2>&1 | tee /tmp/log":                    "red",
		"sh bin/run-tests >/dev/null || true":                  "red",
		"bin/serve | cat; bin/run-tests & ! bin/run-tests":     "green",
		"if bin/run-tests; then false; fi; cat tests.txt | wc": "green",
	} {
		p.expect(step(script), want)
	}
}

func TestUndeclaredReports(t *testing.T) {
	p := newProject(t, scripted)
	const junit = `echo "<?xml version='1.0'?><testsuite><testcase name='%s'/></testsuite>" >out.xml`
	for script, want := range map[string]string{
		fmt.Sprintf(junit, "a"):                                                  "green 1/0/0/0",
		"pytest a; sleep 0.02; " + fmt.Sprintf(junit, "a"):                       "green 1/0/0/0 aside",
		"pytest a; sleep 0.02; " + fmt.Sprintf(junit, "other"):                   "green 2/0/0/0",
		`XML="$(sed s/x/y/ fixture.xml)" pytest a`:                               "green 1/0/0/0 aside",
		"pytest x; sleep 0.02; sed s/$/\\ / fixture.xml >red.xml":                "green 1/1/0/0",
		"cp fixture.xml copy.xml; echo '<project/>' >other.xml":                  "green aside",
		"echo '<testsuite><testcase' >cut.xml":                                   "green unreadable",
		`printf '1..2\nok 1 a\nnot ok 2 b\n' | tee out.tap`:                      "green 1/1/0/0",
		`pytest a; sh -c "$(printf 'echo 1..1; echo ok 1 b')"`:                   "green 2/0/0/0 console",
		`printf '1..2\nok 1 a\n'`:                                                "green 1/0/0/0 console gap",
		`printf 'ok 1 a\n1..1\n# tests 1\n# pass  1\n'`:                          "green 1/0/0/0 console",
		`sh -c "$(echo pytest a)"; printf 'ok 1 a\n# tests 1\n# pass 1\n1..1\n'`: "green 1/0/0/0",
		"echo ok": "green",
	} {
		cmd := step(script)
		cmd.Tests = true
		p.expect(cmd, want)
	}
	p.expect(step(fmt.Sprintf(junit, "a")), "green")
}

func TestGradlesShortenedReportsCount(t *testing.T) {
	p := newProject(t, "-- build.gradle --\n-- bin/gradle --\n#!/bin/sh\nmkdir -p build/test-results/test\n"+
		"echo '<testsuite><testcase classname=\"A\" name=\"b(int)[1]\"/></testsuite>' >build/test-results/test/__TEST-A-1f.xml\n")
	if all := p.outcomes(p.expect(step("gradle test"), "green 1/0/0/0")); len(all) != 1 || all[0].Selector != "A.b" {
		t.Errorf("%+v", all)
	}
}

func TestAReportOfSbtsIsNotTakenForMavens(t *testing.T) {
	p := newProject(t, "-- build.sbt --\n-- bin/sbt --\n#!/bin/sh\nmkdir -p target/test-reports\n"+
		"echo '<testsuite><testcase classname=\"A\" name=\"b\"/></testsuite>' >target/test-reports/TEST-A.xml\n")
	p.expect(step("sbt test"), "green 1/0/0/0")
}
