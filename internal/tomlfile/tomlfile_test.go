package tomlfile_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"pgregory.net/rapid"

	"github.com/sag/sag/internal/tomlfile"
)

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

var dots = strings.Repeat("a.", 20_000) + "a"

func TestAFileThatWouldTakeGigabytesIsRefused(t *testing.T) {
	for name, text := range map[string]string{
		"key":             dots + " = 1",
		"quoted key":      strings.Repeat(`"a" . `, 20_000) + "a = 1",
		"header":          "[" + dots + "]",
		"array of tables": "[[" + dots + "]]",
		"inline key":      "x = [{b = 1, " + dots + " = 1}]",
		"arrays":          "x = " + strings.Repeat("[", 500_000),
		"tables":          "x = " + strings.Repeat("{a=", 100_000),
		"wide and long":   "[" + strings.Repeat("a", 400_000) + "]\n" + numbered("k%d=1\n", 50_000),
		"wide and deep":   numbered("k%d"+strings.Repeat(".a", 90)+"=1\n", 5000),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := tomlfile.Decode(text, new(any))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "nested more than") || used > 1<<20 {
			t.Errorf("%s: %.100v, with %d bytes", name, err, used)
		}
	}
}

func TestALargeOrdinaryFileIsRead(t *testing.T) {
	text := numbered("[[package]]\nname = \"p%d\" # a.b [\nwheels = [\n  { url = \"https://example.test/a.b\", size = 1.5 },\n]\n[package.extras]\na.b = '''[[{'''\n", 8000)
	var lock struct{ Package []map[string]any }
	if err := tomlfile.Decode("\ufeff"+text, &lock); err != nil || len(lock.Package) != 8000 {
		t.Error(len(lock.Package), err)
	}
}

func TestNoValidTextHidesALongKey(t *testing.T) {
	pieces := []string{`"`, `'`, `"""`, `'''`, `\`, `\"`, "#", "\n", "[", "]", "{", "}", ",", "a", "1.5", "b="}
	rapid.Check(t, func(t *rapid.T) {
		quote := rapid.SampledFrom([]string{`"`, `'`, `"""`, `'''`, ""}).Draw(t, "quote")
		text := "x = " + quote + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "value"), "") + quote + "\n"
		if _, err := toml.Decode(text, new(any)); err != nil {
			return
		}
		if tomlfile.Decode(text, new(any)) != nil || tomlfile.Decode(text+dots[:301]+"=1", new(any)) == nil {
			t.Fatalf("misread %q", text)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add("[a]\nb.c = [{d = \"\"\"x\"\"\"\"}] # e\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := toml.Decode(text, new(any)); err == nil && len(text) < 100 && tomlfile.Decode(text+"\n"+dots[:301]+"=1", new(any)) == nil {
			t.Errorf("%q hides a long key", text)
		}
	})
}
