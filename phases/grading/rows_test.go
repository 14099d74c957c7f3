package grading

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func save(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestEveryFormGivesTheSamePredictions(t *testing.T) {
	name := save(t, "")
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Prediction {
			return Prediction{rapid.StringMatching(`\w[\w-]{0,9}`).Draw(t, "id"), strings.TrimSpace(rapid.String().Draw(t, "model")), rapid.String().Draw(t, "patch")}
		}), 1, 4).Draw(t, "predictions")
		var rows, keyed []string
		for _, p := range want {
			row, _ := json.MarshalIndent(p, "", rapid.SampledFrom([]string{"", "\t"}).Draw(t, "indent"))
			rows, keyed = append(rows, string(row)), append(keyed, `"`+p.InstanceID+`": `+string(row))
		}
		content := rapid.SampledFrom([]string{
			strings.Join(rows, "\n"), strings.Join(rows, "\n\n") + "\n", " [" + strings.Join(rows, ",\n") + "]", "{" + strings.Join(keyed, ",") + "}\n",
		}).Draw(t, "form")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
		content = rapid.SampledFrom([]string{content, "\ufeff" + content, strings.ReplaceAll(content, "\n", "\r\n"), wide}).Draw(t, "saved")
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadPredictions(name); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q: %v", got, err)
		}
	})
}

func TestBadRowsNameTheirLine(t *testing.T) {
	const good = `{"instance_id":"a","repo":"r","base_commit":"c"}` + "\n"
	for content, want := range map[string]string{
		"\n":                         "it has no rows",
		"[]":                         "it has no rows",
		"\xe9":                       "not UTF-8",
		good + good:                  `line 2: line 1 has the instance_id "a" too`,
		good + "\n{\"a\":\n\n oops}": "line 5: not valid JSON",
		good + `{"instance_id":"b"`:  "line 2: not valid JSON",
		good + "{}":                  "line 2: the row has no instance_id",
		"[\n" + good + ",\n7]":       "line 4: a row must be an object",
		`{"instance_id":7}`:          "line 1: instance_id must be text",
		`{"instance_id":"a"}`:        `"a" has no repo`,
		`{"FAIL_TO_PASS":"a, b"}`:    "must be lists of names",
	} {
		if _, err := ReadInstances(save(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
	if _, err := ReadPredictions(save(t, good)); err == nil || !strings.Contains(err.Error(), "has no model_patch") {
		t.Error(err)
	}
	if got, err := ReadPredictions(save(t, `{"instance_id":"a","model_patch":null}`)); err != nil || got[0].Patch != "" {
		t.Error(got, err)
	}
}

func TestARowKeepsItsOtherMembers(t *testing.T) {
	const start = `{"version":3.10,"instance_id":"a","repo":"r","base_commit":"c","patch":"p","test_patch":"","hints":{"b":[1]},`
	instances, err := ReadInstances(save(t, start+`"FAIL_TO_PASS":"[\"x\"]","PASS_TO_PASS":["y"],"flaky_tests":["z"]}`))
	if err != nil || !slices.Equal(instances[0].FailToPass, Names{"x"}) || !slices.Equal(instances[0].PassToPass, Names{"y"}) {
		t.Fatal(instances, err)
	}
	instances[0].PassToPass, instances[0].Flaky = nil, nil
	if got, err := json.Marshal(instances[0]); string(got) != start+`"FAIL_TO_PASS":["x"],"PASS_TO_PASS":[]}` {
		t.Errorf("%s: %v", got, err)
	}
}

func FuzzRows(f *testing.F) {
	for _, seed := range []string{`{"a":{"instance_id":"a"}}`, "[{},\n1]", "{}\n{", `"a" 1`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = parseRows(data, func(row json.RawMessage, line int) error {
			if lines := strings.Split(string(data), "\n"); !json.Valid(row) || !strings.Contains(strings.Join(lines[line-1:], "\n"), string(row)) {
				t.Errorf("%q is not at line %d", row, line)
			}
			return nil
		})
	})
}
