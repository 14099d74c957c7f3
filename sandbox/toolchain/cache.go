package toolchain

import (
	"bytes"
	"cmp"
	"context"
	_ "embed" // the scripts
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

var (
	//go:embed probe.sh
	probeScript string
	//go:embed fill.sh
	fillScript string

	errNotCached = errors.New("not in the cache")
	errNoHost    = errors.New("nothing in the cache runs it")
	errNoStart   = errors.New("was installed, but does not start")
)

// A cache is one tool's part of sandbox.Toolchains.
type cache struct {
	tooling.Toolchain
	catalog Catalog
	ws      sandbox.Workspace
	log     io.Writer
}

func folder(name, version string) string { return name + "-" + cmp.Or(version, "newest") }

// bash returns a command that runs one of our scripts.
func bash(script string, arguments ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"bash", "-c", script, "bash"}, arguments...), Dir: "/"}
}

// privileged runs a script that may write the cache, and returns its exit status and output.
func (c cache) privileged(ctx context.Context, script string, arguments ...string) (int, string, error) {
	var output bytes.Buffer
	cmd := bash(`PATH=`+path.Dir(sandbox.Micromamba)+":$PATH\n"+script, arguments...)
	cmd.Access = sandbox.AccessToolchains
	cmd.Env = map[string]string{
		"MAMBA_ROOT_PREFIX": sandbox.Toolchains + "/.mamba", "NO_COLOR": "1",
		"SAG_WORKSPACE": c.ws.Info().ID(),
	}
	maps.Copy(cmd.Env, c.InstallEnv)
	cmd.Stdout, cmd.Stderr = &output, &output
	status, err := c.ws.Exec(ctx, cmd)
	return status, output.String(), err
}

// find sees an installed version run. With near, that may be the one remembered to stand in for it.
func (c cache) find(ctx context.Context, version string, near bool) (ledger.Installation, error) {
	var hostEnv string
	host, _ := c.catalog.set().Toolchain(c.RunsOn)
	for name, value := range host.Env {
		hostEnv += " " + name + "=" + value
	}
	status, output, err := c.privileged(ctx, probeScript,
		sandbox.Toolchains, folder(c.Name, version), strconv.FormatBool(near), c.RunsOn, hostEnv, c.Probe)
	lines := strings.SplitN(output+"\n\n\n", "\n", 4)
	prefix, home, refusals, said := lines[0], lines[1], lines[2], lines[3]
	found := ledger.Installation{Version: versionIn(said), Home: home, Path: []string{home + "/bin"}, Env: variables(c.Toolchain, home)}
	switch {
	case err != nil:
		return ledger.Installation{}, err
	case status == 3 && output == "":
		return ledger.Installation{}, errNotCached
	case status == 4 && c.RunsOn != "":
		return ledger.Installation{}, fmt.Errorf("%w: %s", errNoHost, gist(said))
	case status != 0 || found.Version == "":
		return ledger.Installation{}, fmt.Errorf("it is installed in %s but does not run: %s", prefix, gist(said))
	case c.OnlyPrograms:
		found.Path = []string{prefix + "/path"}
	case c.Path != nil:
		found.Path = []string{c.Path(home)}
	}
	if refusals != "" {
		err = json.Unmarshal([]byte(refusals), &found.Refused)
	}
	return found, err
}

const condaForge = "conda-forge"

// sources returns where a toolchain may come from, in the order to try.
func sources(t tooling.Toolchain) (all []tooling.Source) {
	if t.Conda != nil {
		all = append(all, tooling.Source{Name: condaForge, Lacks: `Could not solve for environment specs`, Commands: func(version, prefix string) []string {
			specs := strings.ReplaceAll(strings.Join(t.Conda, " "), "=V", strings.TrimSuffix("="+version, "="))
			if t.NoDeps {
				specs = "--no-deps " + specs
			}
			return []string{tooling.CondaCreate(prefix, specs)}
		}})
	}
	if t.Source != nil {
		all = append(all, *t.Source)
	}
	return all
}

// An outcome is what came of trying to install one version.
type outcome struct {
	installed bool
	refused   []ledger.Refusal
	// fault is set if a source failed without saying that it lacks the version.
	fault error
}

// tooOld reports whether a version is from before the first that can be installed.
func (c cache) tooOld(version string) bool {
	n := c.Releases.Number(version)
	return c.Releases.Available == nil && 0 < n && n < c.Releases.Oldest
}

// install tries the tool's sources in turn. If conda-forge itself fails, that is the error.
func (c cache) install(ctx context.Context, version string) (outcome, error) {
	var o outcome
	var exposed []string
	if c.OnlyPrograms {
		exposed = c.Programs
	}
	probe := c.Probe
	if c.RunsOn != "" {
		probe = "true" // whether it starts depends on what it runs on
	}
	candidate := ledger.Toolchain{Name: c.Name, Version: version}.String()
	if c.tooOld(version) {
		o.refused = []ledger.Refusal{{Candidate: candidate, Reason: "SAG provides no release before " + c.Releases.Version(c.Releases.Oldest)}}
		return o, nil
	}
	for _, from := range sources(c.Toolchain) {
		prefix := path.Join(sandbox.Toolchains, folder(c.Name, version)+from.Suffix)
		commands := from.Commands(version, prefix)
		if commands == nil {
			continue
		}
		fmt.Fprintf(c.log, "installing %s from %s\n", candidate, from.Name)
		status, output, err := c.privileged(ctx, tidyScript+fillScript, append([]string{
			sandbox.Toolchains, sandbox.Etc, prefix, strings.Join(commands, "\n"), c.Finish, strings.Fields(c.Probe)[0], probe,
		}, exposed...)...)
		if o.installed = err == nil && status == 0; o.installed || err != nil {
			return o, err
		}
		reason := from.Name + " has no such version"
		if _, said, ok := strings.Cut(output, "sag: it does not start: "); ok && !foundNoRoom(output) {
			o.fault = fmt.Errorf("the release from %s %w: %s", from.Name, errNoStart, gist(said))
			o.refused = append(o.refused, ledger.Refusal{Candidate: candidate, Reason: o.fault.Error()})
			continue
		} else if !from.Lacks.Match(output) {
			o.fault = fault(from.Name, output)
			reason = o.fault.Error()
		}
		o.refused = append(o.refused, ledger.Refusal{Candidate: candidate, Reason: reason})
		if o.fault != nil && (from.Name == condaForge || c.Conda == nil || errors.Is(o.fault, syscall.ENOSPC)) {
			return o, o.fault
		}
	}
	return o, nil
}

var (
	unreachable = regexp.MustCompile(`(?i)Download error|Transfer finalized|not loaded|Could not transfer|Retrying|ECONN|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|dial tcp|\bcertificate(?:\b|_)`)
	complaint   = regexp.MustCompile(`(?im)^(critical|error|\[error\]|npm error)[: ]+(libmamba )?`)
)

func fault(source, output string) error {
	switch {
	case foundNoRoom(output):
		return fmt.Errorf("%w for the toolchain cache: %s", syscall.ENOSPC, gist(output))
	case unreachable.MatchString(output):
		return fmt.Errorf("%s %w (check the network, proxy and certificates): %s", source, ErrUnreachable, gist(output))
	}
	return fmt.Errorf("the installation from %s failed: %s", source, gist(output))
}

// gist returns, on one line, a program's output from its first error on, or else its end.
func gist(output string) string {
	const room = 400
	if at := complaint.FindStringIndex(output); at != nil {
		output = complaint.ReplaceAllString(output[at[0]:], "")
	} else {
		output = output[max(0, len(output)-room):]
	}
	return fmt.Sprintf("%.*s", room, strings.Join(strings.Fields(strings.ToValidUTF8(output, "")), " "))
}

// standIns returns the versions to try in place of one that is not available, or is broken, best first.
func (c cache) standIns(ctx context.Context, version string, broken bool) ([]string, error) {
	if c.Conda == nil && broken {
		return slices.Concat(shorter(version), nearest(nil, version, c.Source.Known)), nil
	} else if c.Conda == nil {
		return shorter(version), nil
	}
	const script = `exec 9>"$1/.lock" && flock -s 9 && mkdir -p "$1/.locks" && exec 7>"$1/.locks/.mamba" && flock 7 &&
micromamba search --json -c conda-forge "$2" 2>/dev/null`
	_, output, err := c.privileged(ctx, script, sandbox.Toolchains, strings.TrimSuffix(c.Conda[0], "=V"))
	if err != nil {
		return nil, err
	}
	var listing struct {
		Result struct{ Pkgs []struct{ Version string } }
	}
	if err := json.Unmarshal([]byte(output), &listing); err != nil {
		return nil, fault(condaForge, output)
	}
	var available []string
	for _, p := range listing.Result.Pkgs {
		if !c.tooOld(p.Version) {
			available = append(available, p.Version)
		}
	}
	return nearest(c.StandIns, version, available), nil
}

// remember notes that standIn serves for version, so that later runs ask no source.
func (c cache) remember(ctx context.Context, version, standIn string, refused []ledger.Refusal) error {
	refusals, err := json.Marshal(refused)
	if err != nil {
		return err
	}
	// A torn note lacks its last line end, and does not count.
	_, _, err = c.privileged(ctx, `printf '%s\n' "$2" "$3" >"$1"`,
		path.Join(sandbox.Toolchains, folder(c.Name, version)+".refused"), folder(c.Name, standIn), string(refusals))
	return err
}
