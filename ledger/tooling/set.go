package tooling

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
)

// A Set is the ecosystems that a run knows, with their descriptions as one. Nothing may change it once it is made.
type Set struct {
	Ecosystems []Ecosystem
	Description

	// These are anchored once, since every file of a workspace is matched against them.
	configuration, installed, generated Pattern
}

// NewSet joins descriptions. Of two rows with one name, the first counts. Most callers want
// ecosystem.NewSet, which asks the ecosystems for theirs and adds what is built in.
func NewSet(ecosystems []Ecosystem, descriptions ...Description) *Set {
	s := &Set{Ecosystems: ecosystems}
	for _, d := range descriptions {
		join(reflect.ValueOf(&s.Description).Elem(), reflect.ValueOf(d))
	}
	for _, r := range s.Runners {
		s.Files.Configuration, s.Variables.Steering = s.Files.Configuration.Or(r.Configuration), s.Variables.Steering.Or(r.Variables)
	}
	s.configuration, s.installed, s.generated = s.Files.Configuration.Between("/", "$"), s.Files.Installed.Between("/", "/"), s.Files.Generated.Between("(?:^|/)", "/")
	return s
}

func join(into, from reflect.Value) {
	switch into.Kind() {
	case reflect.Struct:
		for i := range into.NumField() {
			join(into.Field(i), from.Field(i))
		}
	case reflect.Slice:
		into.Set(reflect.AppendSlice(into, from))
	case reflect.Map:
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		for key, value := range from.Seq2() {
			if !into.MapIndex(key).IsValid() {
				into.SetMapIndex(key, value)
			}
		}
	default:
		into.SetString(string(Pattern(into.String()).Or(Pattern(from.String()).Between("", ""))))
	}
}

// Toolchain returns the named toolchain. For an unknown one, or a nil Set, it reports false and has only the name.
func (s *Set) Toolchain(name string) (Toolchain, bool) {
	if s != nil {
		if i := slices.IndexFunc(s.Toolchains, func(t Toolchain) bool { return t.Name == name }); i >= 0 {
			return s.Toolchains[i], true
		}
	}
	return Toolchain{Name: name}, false
}

// Runner returns the named runner. An unknown one has no name.
func (s *Set) Runner(name string) *Runner {
	if i := slices.IndexFunc(s.Runners, func(r Runner) bool { return r.Name == name }); i >= 0 {
		return &s.Runners[i]
	}
	return &Runner{}
}

// Programs lists the usual names of the toolchains' programs and of the runners.
func (s *Set) Programs() (names []string) {
	for _, t := range s.Toolchains {
		names = lists.AppendNew(names, t.Programs...)
	}
	for _, r := range s.Runners {
		if slices.ContainsFunc(r.Calls, func(rule Rule) bool { return rule.Program.Whole().Match(r.Name) }) {
			names = lists.AppendNew(names, r.Name)
		}
	}
	return names
}

// IsProgram reports whether a file of this name, found on PATH, would run in place of a program that evidence depends on.
func (s *Set) IsProgram(name string) bool {
	return s.Files.Programs.Whole().Match(name) || slices.ContainsFunc(s.Toolchains, func(t Toolchain) bool { return slices.Contains(t.Programs, name) }) ||
		!s.IsCode(name) && slices.ContainsFunc(s.Runners, func(r Runner) bool {
			return slices.ContainsFunc(r.Calls, func(rule Rule) bool { return rule.Program.Whole().Match(name) })
		})
}

// IsConfiguration reports whether a tool would read the file at an absolute path as configuration.
func (s *Set) IsConfiguration(file string) bool { return s.configuration.Match(file) }

// IsCode reports whether a file's name is that of source code or of something compiled from it.
func (s *Set) IsCode(file string) bool { return slices.Contains(s.Files.Code, path.Ext(file)) }

// IsInstalled reports whether an absolute path lies where a package manager installs packages.
func (s *Set) IsInstalled(file string) bool { return s.installed.Match(file) }

// IsGenerated reports whether a path, relative to a checkout, lies where tools put their output.
func (s *Set) IsGenerated(file string) bool { return s.generated.Match(file) }

// IsSteering reports whether a tool takes options or code through the named variable.
func (s *Set) IsSteering(variable string) bool {
	return s.Variables.Steering.Between("(?i)^", "").Match(variable)
}

// IsMirror reports whether the named variable would override this machine's package sources or toolchains.
func (s *Set) IsMirror(variable string) bool {
	return s.Variables.Mirrors.Between("(?i)^", "$").Match(variable)
}

// Selection returns the values of the variables that choose tests, as one text.
func (s *Set) Selection(env map[string]string) (values string) {
	for _, name := range s.Variables.Selectors {
		values += env[name]
	}
	return values
}

// Check returns every reason why the set cannot be used: a malformed pattern, a row that is
// incomplete or names a missing one, or a runner without the files and variables that steer it.
func (s *Set) Check() error {
	problems := malformed(reflect.ValueOf(s.Description))
	fail := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	needs := func(who, toolchain string) {
		if _, ok := s.Toolchain(toolchain); !ok && toolchain != "" {
			fail("%s names the toolchain %q, which is not described", who, toolchain)
		}
	}
	const name Pattern = `^[a-z][a-z0-9_:-]*$`
	for _, t := range s.Toolchains {
		if !name.Match(t.Name) || len(t.Programs) == 0 || strings.TrimSpace(t.Probe) == "" || t.Conda == nil && (t.Source == nil || t.Source.Commands == nil) {
			fail("the toolchain %q needs a lower-case Name, Programs, a Probe, and Conda or a Source", t.Name)
		}
		needs("the toolchain "+t.Name, t.RunsOn)
	}
	for _, r := range s.Runners {
		if !name.Match(r.Name) || len(r.Calls) == 0 && r.Dialect.Phrases == nil || r.Build != nil && (r.Build.Place == nil || r.Build.NewLog == nil) {
			fail("the runner %q needs a lower-case Name and Calls, and a Build needs its functions", r.Name)
		}
		if r.Configuration == "" && (r.Calls != nil || r.Dialect.Phrases == nil) || r.Variables == "" {
			fail("the runner %q needs the files (Configuration) and the Variables that can steer it", r.Name)
		}
		for _, other := range slices.Concat(r.Prints, r.Alike) {
			if s.Runner(other).Name == "" {
				fail("the runner %s names the runner %q, which is not described", r.Name, other)
			}
		}
	}
	managers := []string{"apt", "conda"}
	for _, m := range s.Managers {
		managers = append(managers, m.Name)
		needs("the package manager "+m.Name, m.Toolchain)
	}
	for program, packages := range s.Packages {
		for word := range strings.FieldsSeq(packages) {
			if manager, _, _ := strings.Cut(word, ":"); !slices.Contains(managers, manager) {
				fail("the program %s names the package manager %q, which is not described", program, manager)
			}
		}
	}
	for _, a := range s.Actions {
		needs("the action "+a.Names, a.Toolchain)
		needs("the action "+a.Names, a.Tool)
	}
	for _, p := range s.Prefetches {
		needs("the prefetch "+p.Command, cmp.Or(p.Toolchain, "(none)"))
		if len(p.Files) == 0 {
			fail("the prefetch %s needs Files", p.Command)
		}
	}
	for _, e := range s.Errors {
		if e.Rank < 0 || e.Rank > 2 {
			fail("the error line %s needs a Rank of 0, 1 or 2", e.Pattern)
		}
	}
	return errors.Join(problems...)
}

func malformed(v reflect.Value) (problems []error) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() == reflect.TypeFor[Pattern]() {
			if _, err := regexp.Compile(v.String()); err != nil {
				return []error{fmt.Errorf("%.200w", err)}
			}
		}
	case reflect.Pointer:
		return malformed(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			problems = append(problems, malformed(v.Field(i))...)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			problems = append(problems, malformed(item)...)
		}
	}
	return problems
}
