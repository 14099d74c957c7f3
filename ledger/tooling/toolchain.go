package tooling

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	"github.com/sag/sag/ledger"
)

// A Toolchain is a compiler, interpreter or build tool that is installed once, in the cache that
// all workspaces share. Name, Programs, Probe and a source are required.
type Toolchain struct {
	Name string
	// Programs names what it provides, its main program first. With OnlyPrograms, nothing else of it goes on PATH.
	Programs     []string
	OnlyPrograms bool
	// Wrapper is the script by which a project downloads it instead, such as "gradlew".
	Wrapper string
	// Direct is set if it is never rightly reached through another folder, as Python is through a virtual environment.
	// A receipt then names its version only if PATH led to it.
	Direct bool

	// Conda has its specs on conda-forge, its own first; "=V" stands for the version. With NoDeps,
	// their dependencies are left out: a JDK or a C compiler that the workspace has already.
	Conda  []string
	NoDeps bool
	// Source is where a version comes from that conda-forge lacks.
	Source *Source
	// Default is the version for a request that names none. Empty is the newest.
	Default string
	// StandIns, if set, are the only major versions that may stand in for another.
	StandIns []string
	// Finish is bash that completes an installation in $prefix, whose home is $home. The host's certificates are in $etc.
	Finish string
	// Probe is a command whose output has the version. It starts with a program in the installation's bin.
	Probe string
	// InstallEnv is set while it is installed and probed.
	InstallEnv map[string]string
	// RunsOn names a toolchain that Probe needs, whose Env it is given.
	RunsOn string
	// Brings names the toolchains that come with the environments which it makes. A plan with it gets those only by name.
	Brings []string
	// Release, if set, turns a version as the program prints it into conda-forge's number.
	Release func(version string) string

	// Env is set while it is in use. $home is expanded.
	Env map[string]string
	// Path, if set, returns the folder for PATH of an installation in home. With AllOnPath, versions that are not in use are on PATH too.
	Path      func(home string) string
	AllOnPath bool
	// Bin is the folder of the workspace's home in which its installers put programs.
	Bin string
	// Caches are the folders of the workspace's home in which its package managers keep downloads. They are kept for the repository's next run.
	Caches []string
	// OwnOutputs is bash that prints the paths in those folders of what was built and not downloaded. No other run gets those.
	OwnOutputs string
	// Activate, if set, returns variables, and bash that prepares a workspace's home, for its installations, the one in use first.
	// The script may run again, and prints further variables as NAME=value. See sandbox/toolchain/activate.sh for what it can call.
	Activate func(installed []ledger.Installation) (env map[string]string, script string)
	// Export, if set, returns further commands and variables for an installation in an exported image.
	Export func(version, home string) (commands []string, env map[string]string)
	// Offline is what an exported image needs to test without a network.
	Offline Offline

	// Releases is set for a language. An environment file can extend those.
	Releases Releases
	// VersionFiles are read besides .NAME-version and the files of asdf, mise and SDKMAN!, which may call it Alias.
	VersionFiles []VersionFile
	Alias        string
	// Prevails, if set, returns the project's own version where the tool would take that over the one which CI has set up.
	// It does not where Forced matches the job's scripts, or its variables as lines NAME=value.
	Prevails func(p Project, setUp string) (ledger.Toolchain, bool)
	Forced   Pattern
	// Input is set if any action that is given the input NAME-version is taken to set it up.
	Input bool
	// Image matches the container images that bring it, and Setup the commands that install or choose it. The group of each is the version.
	Image, Setup Pattern
	// Lacks, if set, names what a command would add to it that SAG cannot provide, or returns "".
	Lacks func(command string) string
}

// Offline belongs to an image that runs the tests once while it is built, so that it holds what they download.
type Offline struct {
	// Before and After are bash that runs around that first run, in the checkout. They keep the downloads that the tools
	// would ask for again, and delete the results that would let a later run skip its tests.
	Before, After string
	// Env is set from then on.
	Env map[string]string
}

// SystemCertificates is where an exported image has the certificates that it trusts.
const SystemCertificates = "/etc/ssl/certs/ca-certificates.crt"

// A Source is a place that toolchains come from, through its ordinary client.
type Source struct {
	// Name is shown to people; Suffix, such as "+pip", ends the folder of what came from it.
	Name, Suffix string
	// Commands returns the shell commands that put the programs in prefix/bin, or nothing if the
	// source cannot have such a version. A version is digits and dots, or empty.
	Commands func(version, prefix string) []string
	// Lacks matches the output of a client that reached the source and found no such version.
	Lacks Pattern
	// Known has versions to try in place of one that does not start.
	Known []string
}

// CondaCreate returns the command that installs from conda-forge. It is not quiet, because a quiet micromamba does not say why it failed.
func CondaCreate(prefix, specs string) string {
	return "micromamba create -y -p " + prefix + " -c conda-forge " + specs
}

// Tool returns a toolchain that is only the programs of one package of conda-forge.
func Tool(name, conda string, programs ...string) Toolchain {
	return Toolchain{Name: name, Conda: []string{conda + "=V"}, Probe: programs[0] + " --version", Programs: programs, OnlyPrograms: true}
}

// A VersionFile is a file that asks for a version.
type VersionFile struct {
	Name string
	// Patterns find the version, in order of precedence. Without any, it is the file's first word.
	Patterns []Pattern
	// Pins is set if a version manager reads it, and Range if it usually gives a range.
	Pins, Range bool
}

var sharedVersionFiles = []string{".tool-versions", "mise.toml", ".mise.toml", ".sdkmanrc"}

// VersionFile returns what is known of a file with the given path.
func (t Toolchain) VersionFile(file string) VersionFile {
	if i := slices.IndexFunc(t.VersionFiles, func(f VersionFile) bool { return f.Name == path.Base(file) }); i >= 0 {
		return t.VersionFiles[i]
	}
	return VersionFile{}
}

// VersionIn returns what a version file or manifest asks of the toolchain, as written, and where.
func (t Toolchain) VersionIn(p Project, file string) (spec, source string) {
	patterns := t.VersionFile(file).Patterns
	if slices.Contains(sharedVersionFiles, path.Base(file)) {
		names := Pattern(regexp.QuoteMeta(t.Name) + "|" + regexp.QuoteMeta(cmp.Or(t.Alias, t.Name)))
		patterns = []Pattern{names.Between(`(?m)^`, `[ \t=]+(?:\{.*?version *= *)?["'\[]*([^\s"',]+)`)}
	} else if patterns == nil {
		patterns = []Pattern{`(?m)^[ \t]*([^\s#]+)`}
	}
	for _, pattern := range patterns {
		if spec, source = p.Find(string(pattern), file); source != "" {
			break
		}
	}
	return spec, source
}

// Pinned returns the version that a version file in the project's folder, or above it, names.
func (t Toolchain) Pinned(p Project) (ledger.Toolchain, bool) {
	spec, source := t.Pin(p)
	if source == "" {
		return ledger.Toolchain{Name: t.Name}, false
	}
	version, _ := t.Releases.Resolve(spec, p.Day())
	return ledger.Toolchain{Name: t.Name, Version: version, Source: source}, true
}

// Pin returns that version as it is written, and where.
func (t Toolchain) Pin(p Project) (spec, source string) {
	var files []string
	for _, file := range t.VersionFiles {
		if file.Pins {
			files = append(files, file.Name)
		}
	}
	for _, folder := range p.Upwards() {
		for _, file := range slices.Concat(files, []string{"." + t.Name + "-version"}, sharedVersionFiles) {
			spec, source := t.VersionIn(folder, file)
			// A word without a number may name a virtual environment of the author's.
			_, plain := t.Releases.Resolve(spec, p.Day())
			if spec != "" && spec != "system" && (plain || t.Releases.Channels || Pattern(`\d`).Match(spec)) {
				return spec, source
			}
		}
	}
	return "", ""
}

// Preferred returns the pinned version, or else the best release that had been out for half a year on the
// project's date, is no newer than the release numbered limit, and lies in the range that the manifests give.
func (t Toolchain) Preferred(p Project, limit int, manifests ...string) ledger.Toolchain {
	if pinned, ok := t.Pinned(p); ok {
		return pinned
	}
	r, spec := t.Releases, ""
	choice := ledger.Toolchain{Name: t.Name, Source: p.Source(manifests...)}
	for _, file := range manifests {
		if t.VersionFile(file).Name != "" && spec == "" {
			if found, source := t.VersionIn(p, file); found != "" {
				spec, choice.Source = found, source
			}
		}
	}
	choice.Version = cmp.Or(r.Best(spec, max(min(limit, r.At(p.Day().AddDate(0, -6, 0))), r.Oldest)), r.Best(spec, NoLimit))
	if choice.Version == "" {
		choice.Version, _ = r.Resolve(spec, p.Day())
	}
	return choice
}
