package tooling

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
)

// maxFile is how much of a file is read. Manifests are far smaller; of a lock file the start is enough.
const maxFile = 1 << 20

// A Project is a folder of a repository.
type Project struct {
	// FS is the whole repository; Dir is the folder in it, "." for the top.
	FS  fs.FS
	Dir string
	// Date is the commit's, and decides what "latest" means. The zero value means today.
	Date time.Time
	// Set is what is known of toolchains. The planner fills it in.
	Set *Set

	texts *map[string]string
}

// In returns another folder of the repository.
func (p Project) In(dir string) Project {
	p.Dir = dir
	return p
}

// Cached returns a project that reads each file only once, as do those that are made from it. They are for one goroutine.
func (p Project) Cached() Project {
	p.texts = &map[string]string{}
	return p
}

// Path returns the path in the repository of one of the project's files.
func (p Project) Path(name string) string { return path.Join(p.Dir, name) }

// First returns the first of the named files or folders that the project has, or "".
func (p Project) First(names ...string) string {
	for _, name := range names {
		if _, err := fs.Stat(p.FS, p.Path(name)); err == nil && name != "" {
			return name
		}
	}
	return ""
}

// Has reports whether the project has any of the named files or folders.
func (p Project) Has(names ...string) bool { return p.First(names...) != "" }

// Executable reports whether a file has its run bit.
func (p Project) Executable(name string) bool {
	info, err := fs.Stat(p.FS, p.Path(name))
	return err == nil && info.Mode()&0o100 != 0
}

// Read returns the first MiB of a regular file, without byte order mark or carriage returns.
// It returns "" for anything else.
func (p Project) Read(name string) string {
	if p.texts == nil {
		return p.read(name)
	}
	text, ok := (*p.texts)[p.Path(name)]
	if !ok {
		text = p.read(name)
		(*p.texts)[p.Path(name)] = text
	}
	return text
}

func (p Project) read(name string) string {
	if info, err := fs.Stat(p.FS, p.Path(name)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := p.FS.Open(p.Path(name))
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFile))
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
}

// Find returns the last group of the pattern's first match in the first of the files that has
// one, and where that is, as "file:line". Without a match both are "".
func (p Project) Find(pattern string, names ...string) (value, source string) {
	for _, name := range names {
		text := p.Read(name)
		if at := Pattern(pattern).Regexp().FindStringSubmatchIndex(text); at != nil {
			start, end := at[len(at)-2], at[len(at)-1]
			return text[start:end], fmt.Sprintf("%s:%d", p.Path(name), 1+strings.Count(text[:start], "\n"))
		}
	}
	return "", ""
}

// Step returns a step that runs in the project's folder.
func (p Project) Step(role ledger.Role, command, source string, runners ...string) ledger.Step {
	return ledger.Step{Role: role, Command: command, Cwd: p.Dir, Source: source, Runners: runners, Testless: role != ledger.RoleTest}
}

// Source returns the source of a file as a whole: the first of the names that the project has.
func (p Project) Source(names ...string) string {
	if name := p.First(names...); name != "" {
		return p.Path(name) + ":1"
	}
	return ""
}

// Mentions reports whether the pattern matches in any of the files.
func (p Project) Mentions(pattern string, names ...string) bool {
	_, source := p.Find(pattern, names...)
	return source != ""
}

// Upwards returns the project and the folders above it, nearest first.
func (p Project) Upwards() []Project {
	chain := []Project{p}
	for p.Dir = path.Clean(p.Dir); p.Dir != path.Dir(p.Dir); {
		p.Dir = path.Dir(p.Dir)
		chain = append(chain, p)
	}
	return chain
}

// Glob returns the project's files that match any of the patterns, relative to its folder.
func (p Project) Glob(patterns ...string) []string {
	folder, err := fs.Sub(p.FS, path.Clean(p.Dir))
	if err != nil {
		return nil
	}
	var names []string
	for _, pattern := range patterns {
		found, _ := fs.Glob(folder, pattern)
		names = append(names, found...)
	}
	return names
}

// Day returns Date, or else today.
func (p Project) Day() time.Time {
	if p.Date.IsZero() {
		return time.Now()
	}
	return p.Date
}

// VersionIn returns what a version file or manifest asks of the named toolchain, as written, and where.
func (p Project) VersionIn(file, name string) (spec, source string) {
	t, _ := p.Set.Toolchain(name)
	return t.VersionIn(p, file)
}

// Pinned is [Toolchain.Pinned] for the named toolchain.
func (p Project) Pinned(name string) (ledger.Toolchain, bool) {
	t, _ := p.Set.Toolchain(name)
	return t.Pinned(p)
}

// Resolve is [Releases.Resolve] for the named toolchain, as of the project's date.
func (p Project) Resolve(name, spec string) (version string, plain bool) {
	t, _ := p.Set.Toolchain(name)
	return t.Releases.Resolve(spec, p.Day())
}
