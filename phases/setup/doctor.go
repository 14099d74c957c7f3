package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// Health is how a Check came out.
type Health string

// CheckNotTried means that trying would take a download or tokens, CheckWarning that some runs may fail, and
// CheckFailed that SAG cannot run as it is set up.
const (
	CheckOK       Health = "ok"
	CheckNotTried Health = "not_tried"
	CheckWarning  Health = "warning"
	CheckFailed   Health = "failed"
)

// A Check is one thing that Doctor looked at. It holds no credential.
type Check struct {
	Name   string `json:"name"`
	Health Health `json:"status"`
	Detail string `json:"detail"`
	// Advice says what to do about it.
	Advice string `json:"advice,omitempty"`
}

// String returns the check as one line for a terminal.
func (c Check) String() string {
	mark := map[Health]string{CheckOK: "✓", CheckNotTried: "?", CheckWarning: "!", CheckFailed: "✗"}[c.Health]
	if c.Advice != "" {
		c.Detail += " → " + c.Advice
	}
	return fmt.Sprintf("%s %-12s  %s", mark, c.Name, text.Line(c.Detail))
}

// A JDK, a build tool and a project's dependencies fit in enoughRoom; nothing fits in leastRoom.
const enoughRoom, leastRoom = 3e9, 100e6

// Doctor checks what a run needs. It downloads nothing, spends no tokens, and contacts only the
// engine, proxy, mirrors and repositories that the user has configured.
func (c Config) Doctor(ctx context.Context) []Check {
	findings, err := network.Check(ctx, c.network())
	checks := []Check{checkGit(ctx), checkFolder("cache", c.CacheFolder(), "SAG_CACHE_DIR"), checkFolder("logs", c.logDir(), "SAG_LOG_DIR")}
	if err != nil {
		checks = append(checks, Check{"network", CheckFailed, err.Error(), "Correct that setting; docs/networks.md describes them."})
		c.Network = network.Config{Env: map[string]string{}} // so that the drivers can still be checked
	}
	checks = append(checks, c.checkDrivers(ctx)...)
	for _, f := range findings {
		check := Check{f.Name, CheckOK, f.Detail, f.Advice}
		// A repository serves some projects, and the proxy and certificates all.
		if f.Advice != "" && (f.Name == "mirror" || f.Name == "repository") {
			check.Health = CheckWarning
		} else if f.Advice != "" {
			check.Health = CheckFailed
		}
		checks = append(checks, check)
	}
	return append(checks, c.checkModel())
}

func checkGit(ctx context.Context) Check {
	version, err := exec.CommandContext(ctx, "git", "--version").Output()
	if err != nil {
		return Check{"git", CheckFailed, err.Error(), "Install git."}
	}
	return Check{"git", CheckOK, strings.TrimPrefix(strings.TrimSpace(string(version)), "git version "), ""}
}

// checkFolder tries a folder, or the one in which it would be made.
func checkFolder(name, dir, setting string) Check {
	dir, _ = filepath.Abs(dir)
	nearest := dir
	for _, err := os.Stat(nearest); errors.Is(err, os.ErrNotExist) && nearest != filepath.Dir(nearest); _, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	probe, err := os.MkdirTemp(nearest, ".sag-doctor-")
	if err != nil {
		return Check{name, CheckFailed, fmt.Sprintf("%s cannot be written: %v", dir, cmp.Or(errors.Unwrap(err), err)), "Set " + setting + " to a folder of yours."}
	}
	os.Remove(probe)
	free, err := freeBytes(nearest)
	if err != nil {
		return Check{name, CheckOK, dir, ""}
	}
	return room(Check{Name: name, Detail: dir}, free, "Free some room, or set "+setting+" to a folder on another disk.")
}

func room(check Check, free int64, advice string) Check {
	check.Detail += ", " + text.Bytes(free) + " free"
	switch {
	case free < leastRoom:
		check.Health, check.Advice = CheckFailed, advice
	case free < enoughRoom:
		check.Health, check.Advice = CheckWarning, advice
	default:
		check.Health = CheckOK
	}
	return check
}

// checkDrivers tries each driver that the Config allows. A run takes the first that can make a
// workspace, so only that one can be CheckFailed, or all if none can.
func (c Config) checkDrivers(ctx context.Context) (checks []Check) {
	names, chosen := c.driverNames(), -1
	for i, name := range names {
		check, usable := c.checkDriver(ctx, name)
		if checks = append(checks, check); usable && chosen < 0 {
			chosen = i
		}
	}
	for i, check := range checks {
		if chosen < 0 || i == chosen || check.Advice == "" {
			continue
		}
		checks[i].Health, checks[i].Advice = CheckWarning, "Runs use "+names[chosen]+", so nothing needs doing."
		if check.Advice != chooseAnother {
			checks[i].Advice = "Runs use " + names[chosen] + ". To have this one too: " + check.Advice
		}
	}
	return checks
}

const chooseAnother = "Fix that, or choose another driver with SAG_SANDBOX."

// firstUse is a driver's log. A driver announces a download there, which is then called off.
type firstUse struct{ stop context.CancelCauseFunc }

type announcement string

func (a announcement) Error() string { return string(a) }

func (f firstUse) Write(p []byte) (int, error) {
	f.stop(announcement(strings.TrimSpace(string(p))))
	return len(p), nil
}

func (c Config) checkDriver(ctx context.Context, name string) (check Check, usable bool) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c.Sandbox, c.Console = name, firstUse{stop}
	var facts []byte
	driver, err := c.NewDriver(ctx)
	if err == nil {
		facts, err = c.tryWorkspace(ctx, driver)
	}
	if pending, ok := errors.AsType[announcement](context.Cause(ctx)); ok {
		return Check{name, CheckNotTried, fmt.Sprintf("not tried; the first run sets it up (%q)", string(pending)), ""}, true
	}
	var version string
	var free int64
	if err == nil {
		_, err = fmt.Sscan(string(facts), &version, &free)
	}
	if fault, ok := errors.AsType[*sandbox.HostError](err); ok {
		return Check{name, CheckFailed, fault.Problem, fault.Remedy}, false
	} else if err != nil {
		return Check{name, CheckFailed, err.Error(), chooseAnother}, false
	}
	return room(Check{Name: name, Detail: "runs micromamba " + version}, free, "Free some room; `sag list` shows the workspaces that `sag remove` can delete."), true
}

// tryWorkspace returns micromamba's version and the free bytes, as a new workspace sees them.
func (c Config) tryWorkspace(ctx context.Context, driver sandbox.Driver) (_ []byte, err error) {
	spec := sandbox.Spec{
		Name: "sag-doctor-" + strings.ToLower(rand.Text()[:8]), HostNetwork: c.HostNetwork, Network: c.NetworkMode, CPUs: c.CPUs, Memory: c.Memory,
	}
	ws, err := driver.Create(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, ws.Close(), driver.Remove(context.WithoutCancel(ctx), spec.Name)) }()
	const script = `"$1" --version && df -B1 --output=avail "$2" | tail -n 1`
	return sandbox.Output(ctx, ws, sandbox.Command{Argv: []string{"sh", "-c", script, "sh", sandbox.Micromamba, sandbox.Root}})
}

func (c Config) checkModel() Check {
	const advice = "Set SAG_ACTION_MODEL and its provider's key; .env.example lists the settings."
	description, err := c.Models.describe()
	switch {
	case err != nil:
		return Check{"model", CheckFailed, err.Error(), advice}
	case description == "" && c.Actor == "model":
		return Check{"model", CheckFailed, "SAG_ACTOR is model, and none is named", advice}
	case description == "":
		return Check{"model", CheckOK, "none; the planner works alone", ""}
	}
	return Check{"model", CheckNotTried, description + "; not called, so its key was not tried", ""}
}

// Ready reports whether SAG can run, going by Doctor's checks.
func Ready(checks []Check) bool {
	return !slices.ContainsFunc(checks, func(c Check) bool { return c.Health == CheckFailed })
}
