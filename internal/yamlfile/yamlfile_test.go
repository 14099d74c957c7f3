package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/internal/yamlfile"
)

type settings struct{ Name, Script string }

func decode(text string) (s settings, err error) {
	document, err := yamlfile.Read(strings.NewReader(text), 2<<10)
	if err == nil {
		err = document.DecodeStrict(&s)
	}
	return s, err
}

func TestAFileAsEditorsSaveItReadsTheSame(t *testing.T) {
	const text = "name: a\nscript: |\n  x\n  y\n"
	for _, variant := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n# nothing\n", text + "...\n"} {
		if got, err := decode(variant); err != nil || got != (settings{"a", "x\ny\n"}) {
			t.Errorf("%q gives %q, %v", variant, got, err)
		}
	}
	for _, empty := range []string{"", "\ufeff", "# a comment\n", "---\n"} {
		if got, err := decode(empty); err != nil || got != (settings{}) {
			t.Errorf("%q gives %q, %v", empty, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	bomb := "x0: &x0 [1, 1, 1, 1, 1, 1, 1, 1]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("x%d: &x%[1]d [%s1]\n", i, strings.Repeat(fmt.Sprintf("*x%d, ", i-1), 8))
	}
	for text, want := range map[string]string{
		strings.Repeat("#", 2<<10+1): "it is larger than 2 KiB",
		"name: a\n\tscript: b":       "it is not valid YAML: line 2",
		"name: a\n---\nname: b":      "it holds more than one YAML document",
		bomb:                         "it has more than 200000 values",
		"name: &a [*a]":              "it has more than 200000 values",
		"name: a\nname: b":           `line 2: mapping key "name" already defined`,
		"nome: a":                    "line 1: field nome not found",
	} {
		if _, err := decode(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"name: a", "a: &a [*a]", "---\n---\n", "? [\n", "<<: {name: a}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if document, err := yamlfile.Read(strings.NewReader(text), 64<<10); err == nil {
			_ = document.Decode(new(any))
		} else if !strings.HasPrefix(err.Error(), "it ") {
			t.Errorf("the error %q is no sentence about the file", err)
		}
	})
}
