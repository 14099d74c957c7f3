package setup

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/sag/sag/report/workbench"
	"github.com/sag/sag/sandbox"
)

// Workbench returns the configuration of a Workbench that runs SAG's defaults. configFor returns
// the Config for setting up a location, as FromEnv does, and is called with "" for everything else.
func Workbench(configFor func(location string) (Config, error)) (workbench.Config, error) {
	config, err := configFor("")
	if err != nil {
		return workbench.Config{}, err
	}
	// An open page lists the workspaces every second.
	config.Console, config.connected = nil, &sync.Map{}
	config.LogDir, err = filepath.Abs(config.logDir())
	return workbench.Config{LogDir: config.LogDir, Control: control{config, configFor}}, err
}

type control struct {
	config    Config
	configFor func(string) (Config, error)
}

func (c control) Workspaces(ctx context.Context) ([]workbench.Workspace, error) {
	infos, err := c.config.Workspaces(ctx)
	var list []workbench.Workspace
	for _, info := range infos {
		workspace := workbench.Workspace{Name: info.Name, Driver: info.Driver, Created: info.Created, Record: info.Labels[LabelRecord]}
		for _, address := range c.config.Addresses(info) {
			if address.Status != 0 {
				workspace.Apps = append(workspace.Apps, address.URL)
			}
		}
		list = append(list, workspace)
	}
	return list, err
}

func (c control) Run(ctx context.Context, request workbench.Request, started func(string)) error {
	session, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	return drive(ctx, session, started)
}

func drive(ctx context.Context, session *Session, started func(string)) error {
	started(session.Dir())
	_, err := session.Drive(ctx)
	return err
}

// configure reads the settings anew, since a settings file inside the project that is worked on must not count.
func (c control) configure(location string) (Config, error) {
	config, err := c.configFor(location)
	config.Console, config.LogDir = nil, c.config.LogDir
	return config, err
}

func (c control) open(ctx context.Context, request workbench.Request) (*Session, error) {
	location := request.Location
	if request.Workspace != "" {
		if dir, err := c.config.FindRecord(ctx, request.Workspace); err == nil {
			location = Location(dir)
		}
	}
	config, err := c.configure(location)
	if err != nil {
		return nil, err
	}
	if request.Workspace != "" {
		return openFollowUp(ctx, config, request.Workspace, request.Task)
	}
	return Open(ctx, config, Request{Location: location, Ref: request.Ref, Coverage: request.Coverage})
}

func (c control) Remove(ctx context.Context, name string) error {
	return c.config.RemoveWorkspace(ctx, name)
}

func (c control) Shell(ctx context.Context, name string, terminal workbench.Terminal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	place, err := c.config.Reopen(ctx, name)
	if err != nil {
		return err
	}
	defer place.Close()
	command, err := place.Command(ctx, "env", "TERM=xterm-256color", "bash")
	if err != nil {
		return fmt.Errorf("cannot restore the steps' environment: %w", err)
	}
	sizes := make(chan sandbox.Size)
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case size := <-terminal.Resize:
				select {
				case <-ctx.Done():
				case sizes <- sandbox.Size(size):
				}
			}
		}
	}()
	command.Stdin, command.Stdout, command.Stderr = terminal.Input, terminal.Output, terminal.Output
	command.TTY = &sandbox.TTY{Size: sandbox.Size(terminal.Size), Resize: sizes}
	_, err = place.Exec(ctx, command)
	return err
}
