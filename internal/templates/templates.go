// Package templates knows the files that a repository offers for copying, such as .env.example.
package templates

import (
	"path"
	"strings"

	"github.com/sag/sag/internal/lazy"
)

var marker = lazy.Compile(`[._-](?:example|sample|template|dist)(\.|$)|^(?:example|sample|template)[._-]`)

// Is reports whether a slash-separated name is that of a template.
func Is(name string) bool { return marker.MatchString(path.Base(name)) }

// IsFor reports whether a template is meant to become the file beside it. One for .env also serves .env.test and its kin.
func IsFor(template, file string) bool {
	meant := strings.TrimPrefix(marker().ReplaceAllString(path.Base(template), "$1"), ".")
	name := strings.TrimPrefix(path.Base(file), ".")
	return Is(template) && path.Dir(template) == path.Dir(file) && (name == meant || meant == "env" && strings.HasPrefix(name, "env."))
}
