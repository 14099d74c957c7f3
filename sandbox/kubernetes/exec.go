package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
	"github.com/sag/sag/sandbox/internal/rules"
)

// protocol is the first version of Kubernetes' remote commands that can end a process's input. The
// first byte of each message names its channel.
const protocol = "v5.channel.k8s.io"

const (
	channelStdin byte = iota
	channelStdout
	channelStderr
	channelStatus
	channelResize
	channelClose = 255
)

// drain follows a process, and reads the input that it has left, until that ends or pauses. A node
// reports no status while input is waiting, and may lose the end of the output if more arrives.
const drain = `; status=$?
perl -e 'vec($in, 0, 1) = 1; 1 while time < $^T + 30 && select($ready = $in, undef, undef, 1) && sysread STDIN, $_, 65536'
cat <&0 &>/dev/null & exit $status`

// starter starts processes in a container. The API takes a command in its URL, where it is bounded
// and ends up in audit logs, so the real command and its environment go ahead of its input.
func (a api) starter(pod, container string) guest.Starter {
	return func(ctx context.Context, p guest.Process) (guest.Stream, error) {
		command := "env"
		for _, word := range slices.Concat(p.Env, p.Argv) {
			command += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		receive, file := `eval "$(head -c "$1")"`, "/opt/sag/run/t"+rules.NewMark()
		switch {
		case p.TTY: // a terminal would echo it
			command, receive = "exec "+command, `umask 077 && head -c "$1" >"$2"`
		case p.Stdin:
			command += drain
		}
		// Within braces, a script that is cut short does not run.
		script := "{ " + command + "; }"
		s, err := a.dial(ctx, pod, container, false, guest.Bash(receive, strconv.Itoa(len(script)), file))
		if err != nil {
			return nil, err
		}
		if _, err = io.WriteString(s, script); err == nil && (!p.Stdin || p.TTY) {
			err = s.CloseWrite()
		}
		if err == nil && !p.TTY {
			return s, nil
		}
		defer s.Close()
		defer context.AfterFunc(ctx, s.Close)()
		if err != nil {
			return nil, err
		}
		if err := s.Copy(io.Discard, io.Discard); err != nil {
			return nil, err
		}
		return a.dial(ctx, pod, container, true, guest.Bash(`script=$(<"$1") && rm "$1" && eval "$script"`, file))
	}
}

func (a api) dial(ctx context.Context, pod, container string, tty bool, argv []string) (*stream, error) {
	query := url.Values{
		"container": {container}, "command": argv,
		"stdin": {"true"}, "stdout": {"true"}, "stderr": {strconv.FormatBool(!tty)}, "tty": {strconv.FormatBool(tty)},
	}
	conn, response, err := websocket.Dial(ctx, a.url("pods/"+pod+"/exec?"+query.Encode()), &websocket.DialOptions{HTTPClient: a.client, Subprotocols: []string{protocol}})
	if err != nil && response != nil && response.Body != nil {
		return nil, refusal(response)
	} else if err != nil {
		return nil, err
	}
	s := &stream{conn: conn}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if conn.Subprotocol() != protocol {
		s.Close()
		return nil, errors.New("the API server does not speak " + protocol + ", which came with Kubernetes 1.30")
	}
	conn.SetReadLimit(-1)
	go func() { // Load balancers drop a connection that is silent for a minute.
		for pause(s.ctx, 20*time.Second) == nil {
			_ = s.send(channelStdin, nil)
		}
	}()
	return s, nil
}

// A stream implements guest.Stream.
type stream struct {
	conn   *websocket.Conn
	ctx    context.Context
	cancel func()
	ended  status
}

func (s *stream) send(channel byte, p []byte) error {
	return s.conn.Write(s.ctx, websocket.MessageBinary, append([]byte{channel}, p...))
}

func (s *stream) Write(p []byte) (int, error) {
	if err := s.send(channelStdin, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *stream) CloseWrite() error { return s.send(channelClose, []byte{channelStdin}) }

func (s *stream) Resize(_ context.Context, size sandbox.Size) {
	_ = s.send(channelResize, fmt.Appendf(nil, `{"Width":%d,"Height":%d}`, size.Columns, size.Rows))
}

func (s *stream) Close() {
	s.cancel()
	_ = s.conn.CloseNow()
}

// Copy ends with the status, which follows all output. A connection that ends without one is a fault.
func (s *stream) Copy(stdout, stderr io.Writer) error {
	for {
		_, message, err := s.conn.Read(s.ctx)
		switch {
		case err != nil:
			return fmt.Errorf("the connection to the Pod was lost: %w", err)
		case len(message) < 2:
		case message[0] == channelStdout:
			_, err = stdout.Write(message[1:])
		case message[0] == channelStderr:
			_, err = stderr.Write(message[1:])
		case message[0] == channelStatus:
			return json.Unmarshal(message[1:], &s.ended)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stream) Status(context.Context) (int, error) {
	if s.ended.Status == "Success" {
		return 0, nil
	}
	for _, cause := range s.ended.Details.Causes {
		if cause.Reason == "ExitCode" {
			return strconv.Atoi(cause.Message)
		}
	}
	return 0, &s.ended
}
