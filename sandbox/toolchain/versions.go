package toolchain

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

// numeric matches the versions that may enter a command and a folder's name.
var numeric = regexp.MustCompile(`^\d{1,6}(\.\d{1,6}){0,3}`)

// release returns a version as conda-forge numbers it.
func release(t tooling.Toolchain, version string) string {
	if t.Release != nil {
		return t.Release(version)
	}
	return version
}

func components(version string) []int {
	var numbers []int
	for part := range strings.SplitSeq(numeric.FindString(version), ".") {
		if n, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// nearest orders the versions that could stand in for want, each cut to want's length. Those that
// share more leading components come first; among them the newer ones, the closest first.
// Majors, if set, are the only major versions that may stand in for another. For an empty want,
// they are the series of two components, newest first.
func nearest(majors []string, want string, available []string) []string {
	wanted := components(want)
	shared := func(version string) int {
		numbers, n := components(version), 0
		for n < min(len(numbers), len(wanted)) && numbers[n] == wanted[n] {
			n++
		}
		return n
	}
	var near []string
	for _, version := range available {
		if numeric.FindString(version) != version { // a pre-release
			continue
		}
		parts := strings.Split(version, ".")
		version = strings.Join(parts[:min(len(parts), cmp.Or(len(wanted), 2))], ".")
		if version != want && (shared(version) > 0 || majors == nil || slices.Contains(majors, parts[0])) {
			near = append(near, version)
		}
	}
	if beyond(wanted, available) {
		return nil
	}
	slices.SortFunc(near, func(a, b string) int {
		if want == "" {
			return slices.Compare(components(b), components(a))
		}
		side := slices.Compare(components(a), wanted) // 1 for newer
		return cmp.Or(shared(b)-shared(a), slices.Compare(components(b), wanted)-side, side*slices.Compare(components(a), components(b)))
	})
	return slices.Compact(near)
}

// beyond reports whether a version lies too far past the newest one for a source's lag to explain it.
func beyond(wanted []int, available []string) bool {
	var newest []int
	for _, version := range available {
		if numbers := components(version); slices.Compare(numbers, newest) > 0 {
			newest = numbers
		}
	}
	for i := range min(len(wanted), len(newest), 2) {
		if wanted[i] != newest[i] {
			return wanted[i] > newest[i]+newest[i]/4+1
		}
	}
	return false
}

// shorter returns what stands in where versions cannot be listed: 1.8 and 1 for 1.8.9.
func shorter(want string) []string {
	var near []string
	for i := len(want) - 1; i > 0; i-- {
		if want[i] == '.' {
			near = append(near, want[:i])
		}
	}
	return near
}

// printed finds the version in a probe's output: "openjdk version "17.0.18-internal"", "go version go1.24.3".
var printed = regexp.MustCompile(`(?m)^(?:\x1b\[1m)?(?:[A-Za-z][^\d:\n]*)?(\d+(?:\.\d+)+(?:_\d+|(?:a|b|rc)\d+)?)|^openjdk version "(\d+)`)

func versionIn(output string) string {
	m := printed.FindStringSubmatch(output)
	if m == nil {
		return ""
	}
	return cmp.Or(m[1], m[2])
}
