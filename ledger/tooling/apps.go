package tooling

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Apps says how an ecosystem's applications are started.
type Apps struct {
	// Starts has the commands that a project's own scripts or its framework show, the best first.
	Starts []Start
	// Commands matches the first words of a command, as a README gives it, that may start an application.
	// Others matches those among them that do not.
	Commands, Others Pattern
	// Wrappers say how a project calls any of those commands.
	Wrappers []Wrapper
	// Installs matches a command that installs a project's own dependencies, rather than some tool.
	Installs Pattern
	// Crashed matches what a reloader prints when the application has failed, and it waits for a change.
	Crashed Pattern
	// Debuggers lists the ports on which its debuggers and reloaders listen, which are not the application's.
	Debuggers []int
	// Env is added to an application's environment, so that its output is not held back and no browser is opened.
	Env map[string]string
}

// A Start is a command that starts a project in which one of Files matches Shows.
type Start struct {
	// Files are patterns of path.Match.
	Files []string
	Shows Pattern
	// Uses, if set, must also match in one of the project's sources that has the extension Code.
	Uses Pattern
	Code string
	// In Command, $1 is a group of Shows. {file} is the file, {dir} its folder after "./", and
	// {module} its path with dots for slashes and without its extension.
	Command string
	// Own is set where the project itself named the command.
	Own bool
}

// plainPath matches a path that can stand in a command as it is.
const plainPath Pattern = `^\w[\w./-]*$`

// In returns the command for a project and where it was read, or "" if the project does not show it.
func (s Start) In(p Project) (command, source string) {
	for _, file := range p.Glob(s.Files...) {
		text, pattern := p.Read(file), s.Shows.Regexp()
		match := pattern.FindStringSubmatchIndex(text)
		if match == nil || !plainPath.Match(file) {
			continue
		}
		if s.Uses != "" && !s.used(p) {
			break
		}
		module := strings.TrimSuffix(strings.TrimSuffix(file, path.Ext(file)), "/__init__")
		names := strings.NewReplacer("{file}", file, "{dir}", strings.TrimSuffix("./"+path.Dir(file), "/."), "{module}", strings.ReplaceAll(module, "/", "."))
		_, source = p.Find(string(s.Shows), file)
		return names.Replace(string(pattern.ExpandString(nil, s.Command, text, match))), source
	}
	return "", ""
}

// maxSources is how many files are searched for Uses.
const maxSources = 500

func (s Start) used(p Project) (found bool) {
	read := 0
	_ = fs.WalkDir(p.FS, p.Dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fs.SkipDir
		case entry.IsDir() && name != p.Dir && (entry.Name()[0] == '.' || slices.Contains(notTheProduct, entry.Name())):
			return fs.SkipDir
		case path.Ext(name) == s.Code && !strings.HasSuffix(name, "_test"+s.Code):
			read++
			found = s.Uses.Match(p.In(".").read(name))
		}
		if found || read >= maxSources {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

var notTheProduct = []string{"vendor", "node_modules", "target", "testdata", "test", "tests", "example", "examples", "_examples"}

// Wrap returns a command as a project calls it.
func Wrap(p Project, wrappers []Wrapper, command string) string {
	for _, w := range wrappers {
		if p.Has(w.File) {
			command = w.Program.Regexp().ReplaceAllString(command, w.Call)
		}
	}
	return command
}
