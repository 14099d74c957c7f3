package receipt

import (
	"archive/tar"
	"context"
	"io"
	"path"

	"github.com/sag/sag/internal/templates"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

const (
	placeholder tooling.Pattern = `(?:^|/)\.(?:git)?keep$`
	// userSettings matches where any tool may look for its user's options.
	userSettings     tooling.Pattern = `^` + sandbox.Home + `/\.(?:[^/]+$|config/)`
	harmlessSettings tooling.Pattern = `/\.(?:gitconfig|\w*_history|wget-hsts|lesshst)$|/go/telemetry/`
	// sourceTree matches where sources, tests and their data are kept.
	sourceTree tooling.Pattern = `(?:^|/)(?:src|lib|tests?|testing|testdata|__tests__|spec|fixtures|classes|test-classes|resources)/`
)

// harmless reports whether the name of a new file, relative to the checkout, shows that it cannot change what tests do.
func (t *Taker) harmless(file string) bool {
	return placeholder.Match(file) || t.set.Files.Harmless.Match(file) && !sourceTree.Match(file)
}

// copiedTemplates returns those of the new files that are a template of the repository's, such as
// .env.example, under the name that it is meant to get. One that cannot be read is none.
func (c *collection) copiedTemplates(now listing) map[string]bool {
	originals := map[string][]string{}
	for _, name := range c.sources.names {
		if templates.Is(name) {
			originals[path.Dir(name)] = append(originals[path.Dir(name)], name)
		}
	}
	copies, candidates, h := map[string]bool{}, requests{}, new(hasher)
	var where scope
	for name, file := range now {
		relative, _ := c.relative(name)
		if file == c.last[name] || file.size > maxNote || len(where) == maxChanges {
			continue
		}
		var fitting []string
		for _, original := range originals[path.Dir(relative)] {
			if templates.IsFor(original, relative) {
				fitting = append(fitting, original)
			}
		}
		if fitting == nil {
			continue
		}
		where, candidates[name] = append(where, name), func(header *tar.Header, content io.Reader) error {
			hash, err := h.hash(header, content)
			for _, original := range fitting {
				copies[name] = copies[name] || err == nil && (hash == c.sources.files[original].baseline || header.Linkname == path.Base(original))
			}
			return err
		}
	}
	if where != nil {
		ctx, cancel := context.WithTimeout(context.Background(), grace)
		defer cancel()
		_, _ = c.survey(ctx, where, func(_ listing, wanted requests) {
			for name, read := range candidates {
				wanted[name] = read
			}
		})
	}
	return copies
}
