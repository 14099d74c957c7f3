package workflow

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/sag/sag/ci/pipeline"
)

func testScope() *scope {
	return &scope{
		reader: newReader(pipeline.Checkout{FS: fstest.MapFS{"lib/pom.xml": {}}}),
		contexts: object{
			"matrix": object{"python": json.Number("3.10"), "os": "Ubuntu", "off": false, "pair": []any{object{"a": "x"}, object{"a": "y"}}},
			"needs":  object{"first": object{"outputs": outputs(func(name string) any { return unknown(name) })}},
		},
	}
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		"matrix.python":                                    "3.10",
		"MATRIX['OS']":                                     "Ubuntu",
		"matrix.absent.deeper":                             "",
		"matrix.os == 'ubuntu'":                            "true",
		"matrix.python == '3.10'":                          "true",
		"matrix.off == 'false'":                            "false",
		"matrix.absent == ''":                              "true",
		"matrix.os != 0":                                   "true",
		"9 < 10 && '9' > '10'":                             "true",
		"matrix.off && 'a' || 'b'":                         "b",
		"matrix.absent || 'it''s }}'":                      "it's }}",
		"!matrix.absent":                                   "true",
		"format('{{{0}}}-{1}', matrix.python, true)":       "{3.10}-true",
		"contains(fromJSON('[\"ubuntu\"]'), matrix.os)":    "true",
		"contains(fromJSON('[\"ubuntu2\"]'), matrix.os)":   "false",
		"startsWith(matrix.os, 'UB') && endsWith(1, 1)":    "true",
		"join(matrix.pair.*.a, '+')":                       "x+y",
		"matrix.pair[1].a":                                 "y",
		"fromJSON(toJSON(matrix)).python":                  "3.10",
		"case(false, 'a', matrix.os == 'ubuntu', 'b', 1)":  "b",
		"case(false, 'a', 'z')":                            "z",
		"hashFiles('**/pom.xml') != '' && !hashFiles('x')": "true",
		"always() && !cancelled() && !failure()":           "true",
		"needs.first.outputs.go == 'yes' && false":         "false",
		"needs.first.outputs.go == 'yes' || true":          "true",
		"!needs.first.outputs.go":                          unknown("go"),
		"needs.first.outputs.go || 'fallback'":             unknown("go"),
	} {
		s := testScope()
		if got := toText(s.expand("${{ " + source + " }}")); got != want || s.err != nil {
			t.Errorf("%s = %q, %v; want %q", source, got, s.err, want)
		}
	}
}

func TestBadExpressionsSayWhy(t *testing.T) {
	for source, want := range map[string]string{
		"${{ a ==":                                "not closed",
		"${{ a == }}":                             "malformed",
		"${{ nothing(1) }}":                       "no function nothing",
		"${{ contains(1) }}":                      "no function contains of 1",
		"${{ format('{3}', 1) }}":                 "no argument for {3}",
		"${{ fromJSON('{') }}":                    "fromJSON cannot read",
		"${{" + strings.Repeat("(", 30000) + "}}": "longer than",
		"${{" + strings.Repeat("format('{0}{0}{0}{0}',", 40) + "'x'" + strings.Repeat(")", 40) + "}}": "more than 1 MiB",
	} {
		s := testScope()
		if s.expand(source); s.err == nil || !strings.Contains(s.err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", source, s.err, want)
		}
	}
}

func TestAnyTextSurvivesAsALiteral(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ -~é\n]{0,30}`).Draw(t, "text")
		literal := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		s := testScope()
		if got := s.expand("<${{ fromJSON(toJSON(format('{0}', " + literal + "))) }}>"); got != "<"+text+">" {
			t.Fatalf("got %q, %v", got, s.err)
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"${{ matrix.pair.*.a[0] }}", "a ${{ format('{0}', !needs.first.outputs.x) }} b", "${{ case(1, 2, 3) == toJSON(needs) }}", "${{ fromJSON('[[1]]').*.* }}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := testScope()
		got := toText(s.expand(text))
		if len(got) > maxValue {
			t.Fatalf("%d bytes", len(got))
		}
		if !strings.Contains(text, "${{") && s.err == nil && got != text {
			t.Fatalf("plain text became %q", got)
		}
	})
}
