package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"
)

// forced is configuration that beats the user's and the repository's in every command.
var forced = []string{
	"core.hooksPath=" + os.DevNull, "core.fsmonitor=", "core.attributesFile=" + os.DevNull,
	"core.protectNTFS=false", "core.splitIndex=false", "core.sparseCheckout=false",
	"core.sharedRepository=0600", "gc.auto=0", "maintenance.auto=false", "log.showSignature=false",
	"http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

// inherited matches the variables of git's own that reach it: how to connect, and where the
// user's configuration is. The rest could point it at another repository.
var inherited = regexp.MustCompile(`^GIT_(SSH|SSL_|ASKPASS=|PROXY_|HTTP_|CONFIG_|EXEC_PATH=)`)

// A runner starts git on one git folder.
type runner struct {
	gitDir string
	// dir is the current folder; the default is gitDir.
	dir    string
	config []string
	// env is laid over the user's environment, less the variables that hidden names.
	env, hidden []string
}

func (r runner) with(env ...string) runner {
	r.env = slices.Concat(r.env, env)
	return r
}

func (r runner) configured(config ...string) runner {
	r.config = slices.Concat(r.config, config)
	return r
}

// command prepares git. It can reach no other repository unless env sets GIT_ALLOW_PROTOCOL,
// so a partial clone cannot start the transport that its configuration names.
func (r runner) command(ctx context.Context, args ...string) *exec.Cmd {
	var argv []string
	for _, setting := range slices.Concat(forced, r.config) {
		argv = append(argv, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(argv, args...)...)
	if cmd.Dir = r.dir; r.dir == "" {
		cmd.Dir = r.gitDir
	}
	cmd.Env = slices.Concat(
		slices.DeleteFunc(os.Environ(), func(v string) bool {
			name, _, _ := strings.Cut(v, "=")
			return strings.HasPrefix(v, "GIT_") && !inherited.MatchString(v) || slices.Contains(r.hidden, name)
		}),
		[]string{
			"GIT_DIR=" + r.gitDir, "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C",
			"GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force",
		},
		r.env)
	cmd.Stderr = new(bytes.Buffer)
	// A busy host may take long to read git's output. After a transfer, an ssh master may hold it open for ever.
	if cmd.WaitDelay = 5 * time.Minute; transfers(cmd) {
		cmd.WaitDelay = time.Second
	}
	detach(cmd)
	return cmd
}

// transfers reports whether a command is a fetch or a push, whose exit status says all that matters.
func transfers(cmd *exec.Cmd) bool {
	args := cmd.Args[1:]
	for args[0] == "-c" {
		args = args[2:]
	}
	return args[0] == "fetch" || args[0] == "push"
}

func (r runner) output(ctx context.Context, args ...string) (string, error) {
	return r.feed(ctx, "", args...)
}

// feed runs git with stdin, and returns its output without the last line end.
func (r runner) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	cmd := r.command(ctx, args...)
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	out, err := cmd.Output()
	return strings.TrimSuffix(string(out), "\n"), failure(ctx, cmd, err)
}

// settings returns the configuration whose keys match pattern. The last value of a key wins.
func (r runner) settings(ctx context.Context, pattern string, from ...string) map[string]string {
	// git exits 1 when no key matches.
	out, _ := r.output(ctx, slices.Concat([]string{"config", "-z"}, from, []string{"--get-regexp", pattern})...)
	settings := map[string]string{}
	for _, record := range records(out) {
		key, value, _ := strings.Cut(record, "\n")
		settings[key] = value
	}
	return settings
}

// records splits the output of a command that ran with -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

var (
	userinfo = regexp.MustCompile(`://\S*@`)
	noise    = regexp.MustCompile(`(?m)^(hint:|warning:|error: unable to read askpass|error: cannot run false|Please make sure you|and the repository exists).*$|^(fatal|error): `)
)

// failure turns the error of a finished command into git's own words, on one line and
// without credentials.
func failure(ctx context.Context, cmd *exec.Cmd, err error) error {
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay) && transfers(cmd):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("git is not on PATH: install it")
	}
	said := noise.ReplaceAllString(redact(cmd.Stderr.(*bytes.Buffer).String()), "")
	if said = strings.Join(strings.Fields(said), " "); said == "" {
		return fmt.Errorf("git: %w", err)
	}
	return fmt.Errorf("%.500s", said)
}

func redact(text string) string { return userinfo.ReplaceAllString(text, "://") }
