package recipe

import (
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// passedOver matches the manifests of fixtures, and names that a COPY could not take as they are.
var passedOver = lazy.Compile(`(^|/)(src|tests?|testdata)/|[^\w./-]`)

// maxManifestFolders keeps the Dockerfile short: each folder needs a COPY of its own.
const maxManifestFolders = 12

// pins writes a layer with the packages that the run installed, and reports whether its output named any.
func (r *Recipe) pins(d *dockerfile) bool {
	for _, manager := range r.set().Managers {
		if manager.Pins == nil {
			continue
		}
		if pins := manager.Pins(r.outputs); len(pins) > 0 {
			d.section("Dependencies, at the versions that the run installed")
			d.line("RUN %s %s", manager.Command, wrapped(pins))
			return true
		}
	}
	return false
}

// prefetch writes a layer that a change of sources leaves alone, where the recipe's tools allow one.
func (r *Recipe) prefetch(d *dockerfile) {
	for _, prefetch := range r.set().Prefetches {
		byFolder := map[string][]string{}
		var rooted bool
		for _, name := range r.files {
			matches := func(pattern string) bool { ok, _ := path.Match(pattern, path.Base(name)); return ok }
			if slices.ContainsFunc(prefetch.Files, matches) && !passedOver.MatchString(name) {
				byFolder[path.Dir(name)] = append(byFolder[path.Dir(name)], name)
				rooted = rooted || path.Dir(name) == "." && matches(prefetch.Files[0])
			}
		}
		has := slices.ContainsFunc(r.Installed, func(got ledger.Installation) bool { return got.Wanted.Name == prefetch.Toolchain })
		if prefetch.Program != "" {
			has = has && slices.ContainsFunc(r.needs.Steps, func(step ledger.Step) bool { return slices.Contains(strings.Fields(step.Command), prefetch.Program) })
		}
		if !has || !rooted || len(byFolder) > maxManifestFolders {
			continue
		}
		d.section("Dependencies, in a layer that a change of sources leaves alone")
		for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
			d.line("COPY --chown=sag:sag %s %s/", strings.Join(byFolder[folder], " "), folder)
		}
		d.line("RUN %s", prefetch.Command)
		return
	}
}

// outputs yields the script and the output of each step that is no test.
func (r *Recipe) outputs(yield func(string, io.Reader) bool) {
	for _, step := range r.steps {
		if step.Receipt == nil || step.Role == ledger.RoleTest {
			continue
		}
		// What is not pinned, the step itself installs.
		if output, err := r.Blobs.Open(step.Receipt.Output); err == nil {
			more := yield(step.Command, output)
			if output.Close(); !more {
				return
			}
		}
	}
}

// wrapped joins words into continued lines of about 100 characters.
func wrapped(words []string) string {
	var text string
	for _, word := range words {
		if len(text)-strings.LastIndex(text, "\n")+len(word) > 100 {
			text += "\\\n    "
		}
		text += word + " "
	}
	return strings.TrimSpace(text)
}
