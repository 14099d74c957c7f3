package receipt

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// findSession takes a file of the hooks, which is named "<time>-<pid>.<runner>.<format>".
func (c *collection) findSession(name string, file entry) {
	base := path.Base(name)
	r := &report{Report: ledger.Report{Path: name}, name: name, file: file, isSession: true}
	r.place.Runner = strings.TrimPrefix(path.Ext(strings.TrimSuffix(base, path.Ext(base))), ".")
	seconds, _, _ := strings.Cut(base, "-")
	began, _ := strconv.ParseFloat(seconds, 64)
	r.began = int64(began * 1e9)
	c.reports = append(c.reports, r)
}

// moduleAt returns the module of a runner that worked in a folder of the sandbox.
func (c *collection) moduleAt(dir string) string {
	if module, inside := c.relative(dir); inside && !c.set.IsInstalled(dir+"/") {
		return module
	}
	return c.module()
}

// module returns the command's folder, or for one that a build has made, the folder of the sources that it lies in.
func (c *collection) module() string {
	dir := path.Clean(c.cmd.Cwd)
	for ; dir != path.Dir(dir); dir = path.Dir(dir) {
		if _, ok := c.sources.folders[dir]; ok {
			break
		}
	}
	return dir
}

// complete fills in what a test's runner leaves to its reader.
func (c *collection) complete(o *ledger.Outcome, module, runner string) {
	named := o.File
	if o.Module, o.File = module, c.sourceFile(module, named); o.File == "" && named != "" && o.Status.Red() {
		o.File = c.inPackage(module, named)
	}
	if o.File == "" {
		o.Line = 0
	}
	if selector := c.set.Runner(runner).Selector; selector != nil && o.Selector == "" && !o.NotATest && o.Name != testreport.Unnamed {
		o.Selector = selector(*o)
	}
}

// inPackage returns the module's one source that a stack trace names by its package, whichever folder holds the packages.
func (c *collection) inPackage(module, file string) (found string) {
	if c.byBase == nil {
		c.byBase = map[string][]string{}
		for _, name := range c.sources.names {
			c.byBase[path.Base(name)] = append(c.byBase[path.Base(name)], name)
		}
	}
	for _, name := range c.byBase[path.Base(file)] {
		if strings.HasSuffix(name, "/"+file) && (module == "." || strings.HasPrefix(name, module+"/")) {
			if found != "" {
				return ""
			}
			found = name
		}
	}
	return found
}

// sourceFile returns the checkout's name for a file that a runner names: in full, from its module, or below an import path.
func (c *collection) sourceFile(module, file string) string {
	if relative, inside := c.relative(file); inside {
		return relative
	}
	for more := file != "" && !path.IsAbs(file); more; _, file, more = strings.Cut(file, "/") {
		if name := path.Join(module, file); c.sources.files[name] != nil {
			return name
		}
	}
	return ""
}

var (
	orElse     = lazy.Compile(`^[^;\n]*?\|\|[\s\\({]*(?:(?:sleep|echo) [^;&\n]*(?:;|&&)\s*)*$`)
	untilGreen = lazy.Compile(`\buntil\s|&& *(?:break|exit 0)\b|; *then\s+(?:break|exit 0)\b`)
)

// isRetried reports whether the script tries a call that failed once more, as in "pytest || pytest --lf".
func (c *collection) isRetried(i int, a callLog) bool {
	if a.begun > 1 && a.last == 0 && untilGreen.Match([]byte(c.cmd.Script)) {
		return true
	}
	if i+1 == len(c.calls) {
		return false
	}
	call, next := c.calls[i], c.calls[i+1]
	return call.Runner == next.Runner && 0 <= call.Start && call.Start < next.Start && orElse.MatchString(c.cmd.Script[call.Start:next.Start]) &&
		(slices.Equal(call.Argv, next.Argv) || slices.ContainsFunc(c.reports, func(r *report) bool { return r.session.Retry }))
}

// endings adds to the receipt what the runners' own ends show and the command's does not: a failure that a
// script swallowed, or tests that were never reached. A failure is no longer one if retries have passed its tests.
func (c *collection) endings() {
	r := c.receipt
	r.StoppedEarly = slices.ContainsFunc(c.reports, func(s *report) bool { return s.session.Short })
	mended := r.Tests != nil && r.Tests.Red() == 0 && r.Tests.Flaky > 0 && !r.StoppedEarly
	for i := range r.Invocations {
		if call := &r.Invocations[i]; call.Retried && mended {
			call.Hidden = false
		}
	}
	// A run with red tests accounts for its own failure, and for that of the process which launched it.
	excused := map[string]int{}
	for _, s := range c.reports {
		if s.isSession && s.Tests.Red() > 0 && mended {
			excused[s.place.Runner]++
		}
	}
	for _, s := range c.reports {
		runner, status := s.place.Runner, s.session.Exit
		switch {
		case !r.Passed():
			return
		case status == 0 || status == c.set.Runner(runner).NoTests || s.Tests.Red() > 0 && mended:
		case s.Tests.Total() == 0 && excused[runner] > 0:
			excused[runner]--
		default:
			r.Invocations = append(r.Invocations, ledger.Invocation{Runner: runner, Hidden: true, Exit: &status})
		}
	}
	for _, s := range c.reports {
		if s.session.Short && r.Passed() && len(r.Red) == 0 {
			c.gap("A run of %s ended before its last test.", s.place.Runner)
		}
	}
}
