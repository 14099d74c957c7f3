package toolchain

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sag/sag/internal/builtin"
)

func majors(name string) []string {
	t, _ := builtin.Set().Toolchain(name)
	return t.StandIns
}

func TestNearest(t *testing.T) {
	available := map[string]string{
		"java":   "7.0.161 8.0.472 11.0.30 17.0.3 17.0.18 20.0.2 21.0.10 22.0.1 25.0.2",
		"gradle": "6.8.2 7.0.2 7.4.2 8.9.0 8.10.0 8.10.2 8.11.1 9.0.0",
		"node":   "18.20.5 20.20.2 22.3.0 22.22.3",
		"python": "2.7.15 3.9.23 3.10.22 3.14.8 3.15.0rc2",
	}
	for _, c := range []struct{ name, want, first string }{
		{"java", "6", "8"}, {"java", "19", "21"}, {"java", "17.0.2", "17.0.3"}, {"java", "28", "25"},
		{"gradle", "8.5", "8.9"}, {"gradle", "8.10.1", "8.10.2"}, {"gradle", "8.14.3", "8.11.1"}, {"gradle", "7.6", "7.4"}, {"gradle", "4.10", "6.8"},
		{"node", "21", "22"}, {"python", "3.1", "3.9"}, {"python", "3.15", "3.14"},
	} {
		if got := nearest(majors(c.name), c.want, strings.Fields(available[c.name])); got[0] != c.first {
			t.Errorf("nearest to %s %s = %v, want %s first", c.name, c.want, got, c.first)
		}
	}
	for name, want := range map[string]string{"java": "99", "python": "3.99", "gradle": "80.1"} {
		if got := nearest(majors(name), want, strings.Fields(available[name])); got != nil {
			t.Errorf("%v may stand in for %s %s", got, name, want)
		}
	}
	if diff := cmp.Diff([]string{"9.15", "9"}, shorter("9.15.99")); diff != "" {
		t.Error(diff)
	}
}

func TestNearestIgnoresTheListingsOrder(t *testing.T) {
	version := rapid.StringMatching(`[1-3](\.(0|1|2|10)){2}`)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringMatching(`[1-3](\.(0|1|2|10)){0,2}`).Draw(t, "want")
		available := rapid.SliceOf(version).Draw(t, "available")
		got := nearest(nil, want, available)
		if again := nearest(nil, want, rapid.Permutation(available).Draw(t, "shuffled")); !slices.Equal(got, again) || slices.Contains(got, want) {
			t.Fatalf("nearest = %v, then %v", got, again)
		}
	})
}

func TestVersionIn(t *testing.T) {
	for output, want := range map[string]string{
		`openjdk version "1.8.0_472"`: "1.8.0_472",
		"Picked up JAVA_TOOL_OPTIONS: -Dx=1.2\nOpenJDK 64-Bit Server VM warning\nopenjdk version \"17.0.18-internal\" 2026-01-20": "17.0.18",
		`openjdk version "20-internal" 2023-03-21`:       "20",
		"\x1b[1mApache Maven 3.6.3 (cecedd3)\x1b[m":      "3.6.3",
		"\n-----\nGradle 8.9\n-----\nKotlin:    1.9.23":  "8.9",
		"go version go1.24.13 linux/amd64":               "1.24.13",
		"Python 3.15.0rc2":                               "3.15.0rc2",
		"v22.22.3":                                       "22.22.3",
		"1.22.22":                                        "1.22.22",
		"Poetry (version 1.8.5)":                         "1.8.5",
		"java: error while loading libz.so.1.2: no file": "",
	} {
		if got := versionIn(output); got != want {
			t.Errorf("versionIn(%q) = %q, want %q", output, got, want)
		}
	}
}
