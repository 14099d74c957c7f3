package tooling

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"deps.dev/util/semver"
)

// Releases is a language's release calendar. Release number n is the version Prefix+n.
type Releases struct {
	Prefix string
	// Release number First came out on the Date, such as "2019-10-25", and another follows every so many Days.
	First int
	Date  string
	Days  float64
	// Yearly, if set, is the release after which only every second of those days has one.
	Yearly int
	// Available lists the releases that can be installed, the ones most builds work on first.
	// Where it is nil, all from Oldest on can, and the newer the better. None before Oldest is chosen unasked.
	Available []int
	Oldest    int

	// Ranges is the syntax of its ranges. What that cannot read is read as npm's.
	Ranges semver.System
	// Named, if set, returns the release that a name such as "lts/*" means on a date, or 0.
	Named func(name string, r Releases, date time.Time) int
	// Channels is set if any word names a channel, and so the newest release.
	Channels bool
	// Significant, if set, finds the part of a version that builds care for.
	Significant Pattern
}

// NoLimit is above any release's number.
const NoLimit = math.MaxInt32

func (r Releases) start() time.Time {
	start, _ := time.Parse(time.DateOnly, r.Date)
	return start
}

// At returns the number of the newest release on a date.
func (r Releases) At(date time.Time) int {
	n := r.First + int(math.Floor(date.Sub(r.start()).Hours()/24/r.Days))
	if r.Yearly > 0 && n > r.Yearly {
		return r.Yearly + (n-r.Yearly)/2
	}
	return n
}

// Released returns about when a release came out.
func (r Releases) Released(n int) time.Time {
	if r.Yearly > 0 && n > r.Yearly {
		n += n - r.Yearly
	}
	return r.start().AddDate(0, 0, int(float64(n-r.First)*r.Days))
}

// Version returns the version of a release.
func (r Releases) Version(n int) string { return r.Prefix + strconv.Itoa(n) }

// Number returns the release that a version belongs to, or 0.
func (r Releases) Number(version string) int {
	if rest, ok := strings.CutPrefix(version, r.Prefix); ok {
		return Pattern(`^\d+`).Number(rest)
	}
	return 0
}

// Rank orders versions by how likely a commit of the date is to build on them in a sandbox, the
// best lowest. It reports false for one that cannot be installed as it stands.
func (r Releases) Rank(version string, date time.Time) (rank int, available bool) {
	if r.Days == 0 || version == "" {
		return 0, true
	}
	n := r.Number(version)
	if r.Available == nil {
		return max(r.At(date)-n, 0), n >= r.Oldest
	}
	if rank = slices.Index(r.Available, n); rank < 0 {
		return len(r.Available), false
	}
	if version != r.Version(n) {
		rank += len(r.Available) // a pinned patch release is seldom there
	}
	return rank, true
}

// Best returns the best available release in a range that is no newer than the one numbered limit, or "".
func (r Releases) Best(spec string, limit int) string {
	for _, n := range r.Available {
		if n <= limit && r.allows(spec, n) {
			return r.Version(n)
		}
	}
	return ""
}

// Resolve turns what a workflow or a version file asks for ("3.x", "lts/*", ">=18", "temurin-17",
// "stable") into a plain version prefix, as of a date. Plain is false when spec asks for a variant
// that is not installed (a nightly, a prerelease, PyPy, free threading) or names no version;
// version is then the nearest ordinary release.
func (r Releases) Resolve(spec string, date time.Time) (version string, plain bool) {
	spec = strings.ToLower(strings.Trim(spec, " \t\n\"'"))
	plain = !Pattern(`nightly|beta|alpha|miri|canary|pypy|graal|jython|debug|tip|-ea|dev|\drc|-rc|\d[ab]\d|\dt$`).Match(spec)
	if r.Days == 0 {
		return Pattern(`^v?(\d+(?:\.\d+)*)(?:$|[-.+])`).Find(spec), plain
	}
	newest := r.At(date)
	switch {
	case r.Named != nil && r.Named(spec, r, date) != 0:
		return r.Version(r.Named(spec, r, date)), plain
	case spec == "oldstable":
		return r.Version(newest - 1), plain
	case strings.HasPrefix(spec, "stable"):
		return r.Version(newest - Pattern(`minus (\d+)`).Number(spec)), plain
	case Pattern(`^\^|[<>|~]`).Match(spec):
		for n := newest + 1; n > 0; n-- {
			// A release that is not out yet counts only if no older one would do.
			if r.allows(spec, n) && (n <= newest || !r.allows(spec, newest)) {
				return r.Version(n), plain
			}
		}
	}
	version = Pattern(`^(?:[a-z]+(?:64-)?[-@]?|[~^>= ]+)*(\d+(?:\.\d+){0,2})`).Find(spec)
	if r.Significant != "" {
		version = r.Significant.Find(version)
	}
	if version == "" && spec != "" && !r.Channels && !Pattern(`latest|current|^[x*]$`).Match(spec) {
		plain = false
	}
	if version == "" || version+"." == r.Prefix {
		version = r.Version(newest)
	}
	return version, plain
}

// maxRange is the length of the longest range that is read.
const maxRange = 256

// allows reports whether some version of release n lies in a range. One that cannot be read allows all.
func (r Releases) allows(spec string, n int) bool {
	if len(spec) > maxRange {
		return true
	}
	allowed, err := r.Ranges.ParseConstraint(spec)
	if err != nil || !strings.ContainsAny(spec, "<>=") {
		if allowed, err = semver.NPM.ParseConstraint(strings.ReplaceAll(spec, ",", " ")); err != nil {
			return true
		}
	}
	// A range that reaches into a release has its first version, its last, or one that the range names.
	versions := append(Pattern(`\d+(?:\.\d+)+`).Regexp().FindAllString(spec, -1), r.Version(n)+".0", r.Version(n)+".999")
	return slices.ContainsFunc(versions, func(version string) bool {
		if strings.Count(version, ".") == 1 {
			version += ".0"
		}
		return r.Number(version) == n && allowed.Match(version)
	})
}
