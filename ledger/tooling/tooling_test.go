package tooling_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"deps.dev/util/semver"

	"github.com/sag/sag/ledger/tooling"
)

func ExampleSet_Check() {
	set := tooling.NewSet(nil, tooling.Description{
		Toolchains: []tooling.Toolchain{tooling.Tool("lua", "lua", "lua")},
		Runners:    []tooling.Runner{{Name: "busted", Calls: []tooling.Rule{{Program: `busted`, Tests: tooling.Always}}}},
	})
	fmt.Println(set.Check())
	// Output: the runner "busted" needs the files (Configuration) and the Variables that can steer it
}

func TestADescriptionThatNamesAMissingRowIsRefused(t *testing.T) {
	for want, d := range map[string]tooling.Description{
		`toolchain "protoc"`:    {Actions: []tooling.Action{{Names: "a/b", Tool: "protoc"}}},
		`toolchain "beam"`:      {Toolchains: []tooling.Toolchain{{Name: "mix", RunsOn: "beam"}}},
		`toolchain "ruby"`:      {Managers: []tooling.Manager{{Name: "gem", Toolchain: "ruby"}}},
		`package manager "gem"`: {Packages: map[string]string{"rake": "gem:rake"}},
		`runner "tap"`:          {Runners: []tooling.Runner{{Name: "prove", Prints: []string{"tap"}}}},
		"Conda or a Source":     {Toolchains: []tooling.Toolchain{{Name: "lua", Programs: []string{"lua"}, Probe: "lua -v"}}},
		"missing closing ]":     {Runners: []tooling.Runner{{Name: "a", Calls: []tooling.Rule{{Only: `[`}}}}},
	} {
		if err := tooling.NewSet(nil, d).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRanges(t *testing.T) {
	python := tooling.Releases{Prefix: "3.", Available: []int{12, 13, 11, 10, 9, 8}, Ranges: semver.PyPI}
	for spec, want := range map[string]string{
		"": "3.12", ">=3.8": "3.12", ">=3.13": "3.13", ">=3.8,<3.12": "3.11", "<3.12.1": "3.12", "<=3.10": "3.10", "~=3.9": "3.12", "~=3.9.2": "3.9", "==3.10.*": "3.10",
		">=2.7, !=3.0.*, !=3.12.*, <4": "3.13", "!=3.12.1": "3.12", ">3.12": "3.12", "^3.8": "3.12", "~3.9": "3.9", "3.9": "3.9", "3": "3.12", "3.10.*": "3.10",
		"~2.7 || ^3.5": "3.12", ">=3.8 <3.11": "3.10", "^3.8,<3.11": "3.10", ">=3.6.*": "3.12", "<3": "", "2.7": "", "whatever": "3.12",
	} {
		if got := python.Best(spec, tooling.NoLimit); got != want {
			t.Errorf("Python %q: got %q, want %q", spec, got, want)
		}
	}
	node := tooling.Releases{Available: []int{22, 24, 20, 18, 16}, Ranges: semver.NPM}
	for spec, want := range map[string]string{
		">= 0.8": "22", ">22": "24", "^18.18.0 || ^20.9.0": "20", "16 - 18": "18", "18.x": "18", "20.11.1": "20", "*": "22", ">=16 <21": "20", ">=v18": "22",
		"^24 || ^16 || ^22.12": "22", "^18.14 || >=23": "24", "<16": "",
	} {
		if got := node.Best(spec, tooling.NoLimit); got != want {
			t.Errorf("Node %q: got %q, want %q", spec, got, want)
		}
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(">=3.8, !=3.9.*")
	f.Add("^16 || 18 - 20")
	f.Fuzz(func(t *testing.T, spec string) {
		for _, system := range []semver.System{semver.PyPI, semver.NPM} {
			r := tooling.Releases{Prefix: "3.", First: 8, Date: "2019-10-25", Days: 365, Ranges: system}
			if version, _ := r.Resolve(spec, time.Now()); version == "" {
				t.Errorf("%q has no version", spec)
			}
		}
	})
}
