// Package guest runs commands in a container, for drivers whose engine can start a process there
// as root and do little else. It makes them unprivileged, ends them, and lets them linger.
package guest

import (
	"context"
	_ "embed"
	"fmt"
	"io"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

var (
	//go:embed scripts/common.sh
	commonScript string
	//go:embed scripts/session.sh
	sessionScript string
	//go:embed scripts/command.sh
	commandScript string
	//go:embed scripts/install.sh
	installScript string
	//go:embed scripts/relay.sh
	relayScript string
)

// Scripts returns the text of all that a Session runs to install packages or for AsRoot.
func Scripts() string {
	return commonScript + sessionScript + commandScript + rules.AptScript + installScript
}

// Idle is the script of a container's first process. bash reaps the orphans that it inherits.
const Idle = `trap exit TERM; while :; do sleep infinity & wait $!; done`

// Capabilities lists what root needs to install packages, relay ports, become the user and end its processes.
func Capabilities() []string {
	return []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETUID"}
}

// Bash returns the arguments that run a script.
func Bash(script string, args ...string) []string {
	return append([]string{"/bin/bash", "--norc", "-c", script, "sag"}, args...)
}

// A Process is a program to start as root. Its words are ASCII.
type Process struct {
	Argv, Env  []string
	Stdin, TTY bool
}

// A Starter starts processes in one container.
type Starter func(context.Context, Process) (Stream, error)

// A Stream is the connection to a process. Writing to it is the process's input.
type Stream interface {
	io.Writer
	// CloseWrite ends the input.
	CloseWrite() error
	// Copy passes the output on until it ends.
	Copy(stdout, stderr io.Writer) error
	// Status returns the exit status, once Copy has returned.
	Status(context.Context) (int, error)
	Resize(context.Context, sandbox.Size)
	// Close drops the connection, which need not end the process.
	Close()
}

// AsRoot runs one of a driver's own scripts, with the streams and environment of cmd. If it fails,
// the error holds the end of its output.
func (s *Session) AsRoot(ctx context.Context, cmd sandbox.Command, script string, args ...string) error {
	var tail rules.Tail
	cmd.Stdout = io.MultiWriter(&tail, rules.OrDiscard(cmd.Stdout))
	cmd.Stderr = cmd.Stdout
	status, err := s.runAsRoot(ctx, cmd, script, args...)
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d: %s", status, &tail)
	}
	return err
}

func (s *Session) runAsRoot(ctx context.Context, cmd sandbox.Command, script string, args ...string) (int, error) {
	cmd.Argv, cmd.Dir = Bash(commonScript+script, args...), "/"
	// Programs read settings from the home folder, and the user can write its own.
	cmd.Env = map[string]string{"HOME": "/root", "USER": "root"}
	return s.run(ctx, 0, cmd)
}

// EmptyDependencies deletes what the container has in its dependency cache.
func (s *Session) EmptyDependencies(ctx context.Context) error {
	return s.AsRoot(ctx, sandbox.Command{}, `find "$1" -mindepth 1 -delete`, sandbox.Dependencies)
}
