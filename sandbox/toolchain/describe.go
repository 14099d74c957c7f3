package toolchain

import (
	"path"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// A Description says how to install a toolchain on a plain Linux system that has micromamba.
type Description struct {
	// Commands are lines for sh, pinned to the version that was seen.
	Commands []string
	// Path lists the folders for PATH; Env has the variables to set.
	Path []string
	Env  map[string]string
}

// Describe returns how to install, in the folder prefix, what Provide installed. It reports false
// for an Installation that Provide did not make. prefix must need no quoting in a shell.
func (c Catalog) Describe(installed ledger.Installation, prefix string) (Description, bool) {
	t, known := c.set().Toolchain(installed.Wanted.Name)
	version := numeric.FindString(release(t, installed.Version))
	inCache, ok := strings.CutPrefix(installed.Home, sandbox.Toolchains+"/")
	if !known || !ok || version == "" {
		return Description{}, false
	}
	cached, within, _ := strings.Cut(inCache, "/")
	from := sources(t)[0]
	if t.Source != nil && strings.HasSuffix(cached, t.Source.Suffix) {
		from = *t.Source
	}
	home := path.Join(prefix, within)
	d := Description{Commands: from.Commands(version, prefix), Path: []string{home + "/bin"}, Env: variables(t, home)}
	return d, d.Commands != nil
}

// variables returns the environment of an installation in home.
func variables(t tooling.Toolchain, home string) map[string]string {
	env := map[string]string{}
	for name, value := range t.Env {
		env[name] = strings.ReplaceAll(value, "$home", home)
	}
	return env
}
