package toolchain

import (
	"context"
	_ "embed" // the scripts
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/sandbox"
)

var (
	//go:embed tidy.sh
	tidyScript string
	//go:embed usage.sh
	usageScript string
	//go:embed free.sh
	freeScript string
)

// Each toolchain has a file .used, which fill.sh starts with the line "installed" and to which each
// Provide adds its workspace's ID. It lies in the cache, so it holds for all who share an engine.

// foundNoRoom reports whether a script failed for a full disk, by fill.sh's word or the installer's.
func foundNoRoom(output string) bool {
	return strings.Contains(output, "sag: the toolchain cache has little room left") || sandbox.SaysDiskFull(output)
}

// Usage describes what the toolchain cache holds.
type Usage struct {
	// Size is that of the whole cache, in bytes.
	Size int64
	// Entries has the last used toolchain first.
	Entries []Entry
}

// An Entry is one installed toolchain.
type Entry struct {
	// Name is its folder in sandbox.Toolchains.
	Name string
	// Size leaves out the files that it shares with the entries before it.
	Size     int64
	LastUsed time.Time

	users       []string
	usersLength string
}

// Measure walks the toolchain cache, which takes about a second for each few gigabytes.
func Measure(ctx context.Context, ws sandbox.Workspace) (usage Usage, err error) {
	status, output, err := cache{ws: ws}.privileged(ctx, usageScript, sandbox.Toolchains)
	if err == nil && status != 0 {
		err = fmt.Errorf("measuring the toolchain cache: %s", gist(output))
	}
	for line := range strings.Lines(output) {
		words := append(strings.Fields(line), "")
		size, _ := strconv.ParseInt(words[0], 10, 64)
		if usage.Size += size; len(words) < 5 {
			continue
		}
		if seconds, err := strconv.ParseFloat(words[2], 64); err == nil {
			usage.Entries = append(usage.Entries, Entry{words[1], size, time.UnixMicro(int64(seconds * 1e6)), words[4:], words[3]})
		}
	}
	return usage, err
}

// Unused returns the entries that none of the workspaces, nor one that it is a fork of, was provided
// with. These must have been listed after Measure. An entry whose users were not noted from its start may serve any workspace
// that no entry names.
func (u Usage) Unused(workspaces []sandbox.Info) []Entry {
	unused := slices.Clone(u.Entries)
	for _, info := range workspaces {
		ids := append(info.Origins(), info.ID())
		serves := func(e Entry) bool {
			return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(e.users, id) })
		}
		known := slices.ContainsFunc(u.Entries, serves)
		unused = slices.DeleteFunc(unused, func(e Entry) bool { return serves(e) || !known && !slices.Contains(e.users, "installed") })
	}
	return unused
}

// Free deletes a toolchain, and reports whether it did. It leaves one that has been provided since
// it was measured, and does not wait for an installation to end.
func Free(ctx context.Context, ws sandbox.Workspace, e Entry) (bool, error) {
	status, output, err := cache{ws: ws}.privileged(ctx, tidyScript+freeScript, sandbox.Toolchains, e.Name, e.usersLength)
	if err == nil && status != 0 && status != 3 {
		err = fmt.Errorf("freeing the toolchain %s: %s", e.Name, gist(output))
	}
	return err == nil && status == 0, err
}
