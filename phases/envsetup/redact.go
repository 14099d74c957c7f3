package envsetup

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

// A secretWorkspace gives secrets to every project command, and masks them in all that comes out.
// The engine above it never sees one, so none can reach a receipt, a blob or a log.
type secretWorkspace struct {
	sandbox.Workspace
	secrets map[string]string
	forms   [][]byte
}

func withSecrets(ws sandbox.Workspace, secrets map[string]string) secretWorkspace {
	return secretWorkspace{ws, secrets, forms(slices.Collect(maps.Values(secrets)))}
}

func (w secretWorkspace) Exec(ctx context.Context, cmd sandbox.Command) (int, error) {
	if cmd.Access != sandbox.AccessProject {
		return w.Workspace.Exec(ctx, cmd)
	}
	env := map[string]string{}
	maps.Copy(env, cmd.Env)
	maps.Copy(env, w.secrets)
	stdout, stderr := w.mask(cmd.Stdout), w.mask(cmd.Stderr)
	if cmd.Stdout == cmd.Stderr {
		stderr = stdout
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = env, stdout, stderr
	status, err := w.Workspace.Exec(ctx, cmd)
	return status, errors.Join(err, stdout.Close(), stderr.Close())
}

func (w secretWorkspace) mask(to io.Writer) *masker {
	if to == nil {
		to = io.Discard
	}
	return &masker{to: to, forms: w.forms}
}

func (w secretWorkspace) InstallPackages(ctx context.Context, names []string, log io.Writer) error {
	if installer, ok := w.Workspace.(sandbox.PackageInstaller); ok {
		return installer.InstallPackages(ctx, names, log)
	}
	return errors.ErrUnsupported
}

func (w secretWorkspace) AddHostName(ctx context.Context, name string, address netip.Addr) error {
	if namer, ok := w.Workspace.(sandbox.HostNamer); ok {
		return namer.AddHostName(ctx, name, address)
	}
	return nil
}

// secretHost is a secretWorkspace that has services.
type secretHost struct {
	secretWorkspace
	sandbox.ServiceHost
}

func (w secretHost) ServiceLog(ctx context.Context, name string, log io.Writer) error {
	masked := w.mask(log)
	return errors.Join(w.ServiceHost.ServiceLog(ctx, name, masked), masked.Close())
}

// giveSecrets hands secrets to a run's workspace, and to any that replaces it.
func giveSecrets(run *phases.Config, secrets map[string]string) {
	wrap := func(ws sandbox.Workspace) sandbox.Workspace {
		if host, ok := ws.(sandbox.ServiceHost); ok {
			return secretHost{withSecrets(ws, secrets), host}
		}
		return withSecrets(ws, secrets)
	}
	renew := run.Renew
	run.Workspace, run.Renew = wrap(run.Workspace), func(ctx context.Context) (sandbox.Workspace, error) {
		ws, err := renew(ctx)
		return wrap(ws), err
	}
}

// forms returns the ways in which programs commonly print the secrets: whole and line by line, as
// they are and escaped for URLs, JSON and XML, as base64 wherever they start in what is encoded,
// and in the lines of 76 characters that the program base64 makes of one.
func forms(secrets []string) (all [][]byte) {
	var texts []string
	for _, secret := range secrets {
		for _, s := range append(strings.Split(secret, "\n"), secret) {
			quoted, _ := json.Marshal(s)
			texts = append(texts, s, strings.TrimSpace(s), url.QueryEscape(s), url.PathEscape(s), string(quoted[1:len(quoted)-1]), html.EscapeString(s))
			for _, quotes := range [][]string{nil, {`"`, "&quot;"}, {`"`, "&quot;", "'", "&apos;"}} {
				texts = append(texts, strings.NewReplacer(append(quotes, "&", "&amp;", "<", "&lt;", ">", "&gt;")...).Replace(s))
			}
		}
		for skip := range 3 {
			rest := secret[skip:]
			texts = append(texts, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
		for line := range slices.Chunk([]byte(secret[:len(secret)/3*3]), 57) {
			texts = append(texts, base64.StdEncoding.EncodeToString(line))
		}
	}
	slices.Sort(texts)
	for _, text := range slices.Compact(texts) {
		if len(text) >= minSecret {
			all = append(all, []byte(text))
		}
	}
	return all
}

// A masker turns each byte of a form into an asterisk. The length stays, so an archive stays one.
type masker struct {
	to    io.Writer
	forms [][]byte
	// held is the end of the input, where a form may have begun, and masked is the same as it would be written.
	held, masked []byte
}

func (m *masker) Write(p []byte) (int, error) {
	m.held, m.masked = append(m.held, p...), append(m.masked, p...)
	safe := len(m.held)
	for _, form := range m.forms {
		for at := 0; ; at++ {
			i := bytes.Index(m.held[at:], form)
			if i < 0 {
				break
			}
			at += i
			copy(m.masked[at:], bytes.Repeat([]byte("*"), len(form)))
		}
		for at := max(len(m.held)-len(form)+1, 0); at < safe; at++ {
			if bytes.HasPrefix(form, m.held[at:]) {
				safe = at
			}
		}
	}
	return len(p), m.flush(safe)
}

func (m *masker) flush(n int) (err error) {
	if n > 0 {
		_, err = m.to.Write(m.masked[:n])
	}
	m.held, m.masked = append(m.held[:0], m.held[n:]...), append(m.masked[:0], m.masked[n:]...)
	return err
}

// Close writes what was held back.
func (m *masker) Close() error { return m.flush(len(m.held)) }
