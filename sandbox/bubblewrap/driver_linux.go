package bubblewrap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// hostID is the user and group that commands really have when root starts them. Distributions
// reserve it and give it to no account.
const hostID = 65179

// A Driver keeps workspaces in a folder of the host.
type Driver struct {
	settings sandbox.Settings
	cacheDir string
	log      io.Writer
	// data is open to hostID, and lies in a folder that is closed to everyone else. Holders
	// mount it where hostID can reach it.
	data       string
	privileged bool
	programs   programs
}

// New makes the driver's folders. The first workspace that is opened fetches the programs that the host lacks.
func New(_ context.Context, config Config) (*Driver, error) {
	if err := cmp.Or(rules.Settings(config.Settings), checkPrograms()); err != nil {
		return nil, err
	}
	cacheDir, err := rules.CacheDir(config.CacheDir)
	if err != nil {
		return nil, err
	}
	data, err := filepath.Abs(filepath.Join(cacheDir, "bubblewrap", "data"))
	if err != nil {
		return nil, err
	}
	d := &Driver{settings: config.Settings, cacheDir: cacheDir, log: rules.OrDiscard(config.Log), data: data, privileged: os.Geteuid() == 0}
	if err := os.MkdirAll(filepath.Dir(data), 0o700); err != nil {
		return nil, fmt.Errorf("making the sandbox's cache: %w", err)
	}
	if err := d.mkdirs(data, ".", "workspaces", "dependencies", "toolchains", "programs", "trash", "layers", "caches"); err != nil {
		return nil, fmt.Errorf("making the sandbox's cache: %w", err)
	}
	return d, nil
}

// mkdirs makes folders that belong to the user of commands, unless they exist.
func (d *Driver) mkdirs(parent string, names ...string) error {
	for _, name := range names {
		dir := filepath.Join(parent, name)
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if err := d.handOver(dir); err != nil {
			return err
		}
	}
	return nil
}

// handOver gives a file to the user of commands.
func (d *Driver) handOver(name string) error {
	if !d.privileged {
		return nil
	}
	return os.Lchown(name, hostID, hostID)
}

func (d *Driver) dir(name string) string { return filepath.Join(d.data, "workspaces", name) }

// Create implements sandbox.Driver.
func (d *Driver) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Workspace, error) {
	return d.create(ctx, spec, func(string) error { return nil })
}

// create makes a workspace, whose folder fill has first, with lockLayers held.
func (d *Driver) create(ctx context.Context, spec sandbox.Spec, fill func(draft string) error) (sandbox.Workspace, error) {
	if err := rules.Spec(spec); err != nil {
		return nil, err
	}
	info, err := json.Marshal(sandbox.Info{Spec: spec, Driver: d.Name(), Created: time.Now().UTC()})
	if err != nil {
		return nil, err
	}
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return nil, err
	}
	// The workspace appears whole or not at all. A draft that is there was left by a kill.
	draft := filepath.Join(d.data, "workspaces", ".draft")
	err = errors.Join(os.RemoveAll(draft), d.mkdirs(draft, ".", "root", "home", "tmp", "dependencies", "tools-home", "tools-tmp", "packages", "holders"))
	if err == nil {
		err = cmp.Or(os.WriteFile(filepath.Join(draft, "info.json"), info, 0o600), fill(draft))
	}
	if err == nil {
		err = os.Rename(draft, d.dir(spec.Name))
	}
	_ = os.RemoveAll(draft)
	if unlock(); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%w: %s", sandbox.ErrExists, spec.Name)
	} else if err != nil {
		return nil, fmt.Errorf("making the workspace %s: %w", spec.Name, err)
	}
	ws, err := d.Open(ctx, spec.Name)
	if err != nil {
		return nil, errors.Join(err, d.Remove(context.WithoutCancel(ctx), spec.Name))
	}
	return ws, nil
}

// Open implements sandbox.Driver.
func (d *Driver) Open(ctx context.Context, name string) (sandbox.Workspace, error) {
	info, err := d.info(name)
	if err != nil {
		return nil, err
	}
	w, err := d.open(ctx, info)
	if err == nil {
		err = rules.Attach(ctx, d.settings, w)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return w, nil
}

func (d *Driver) open(ctx context.Context, info sandbox.Info) (*workspace, error) {
	if err := d.CheckHost(ctx, info.Spec); err != nil {
		return nil, err
	}
	if err := d.findPrograms(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	w := &workspace{driver: d, info: info}
	if err := w.start(ctx); err != nil {
		w.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return w, nil
}

func (d *Driver) info(name string) (info sandbox.Info, err error) {
	if rules.Name("workspace", name) != nil {
		return info, rules.NotFound(name)
	}
	data, err := os.ReadFile(filepath.Join(d.dir(name), "info.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return info, rules.NotFound(name)
	}
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	if err != nil {
		return info, fmt.Errorf("the workspace %s is damaged, and can only be removed: %w", name, err)
	}
	return info, nil
}

// List implements sandbox.Driver.
func (d *Driver) List(context.Context) ([]sandbox.Info, error) {
	entries, err := os.ReadDir(d.dir("."))
	var infos []sandbox.Info
	for _, entry := range entries {
		info, err := d.info(entry.Name())
		if !errors.Is(err, sandbox.ErrNotFound) {
			// A damaged workspace is listed by name, so that it can be removed.
			info.Name, info.Driver = entry.Name(), d.Name()
			infos = append(infos, info)
		}
	}
	return infos, err
}
