package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// remoteHead is where a mirror keeps the commit of the server's default branch.
const remoteHead = "refs/sag/head"

var fullHash = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// A remote is a repository on a server, and the terms on which it is fetched.
type remote struct {
	address
	anonymous bool
	// protocols is git's GIT_ALLOW_PROTOCOL. It also binds the user's url.insteadOf rules.
	protocols string
	// shallow takes only the commit that is asked for.
	shallow bool
}

// mirror brings the cache's copy of a remote up to date, and opens it at ref. A commit that
// the copy has already needs no network.
func (s *Source) mirror(ctx context.Context, from remote, ref string) (*store, error) {
	// What was fetched with credentials never serves a request that may have none.
	key := sha256.Sum256(fmt.Append(nil, from.address, from.anonymous))
	if from.shallow {
		key = sha256.Sum256(key[:])
	}
	dir := filepath.Join(s.mirrors, fmt.Sprintf("%s-%x.git", safeName(filepath.Base(from.Path)), key[:8]))
	if err := os.MkdirAll(s.mirrors, 0o700); err != nil {
		return nil, err
	}
	if err := s.use(ctx, dir); err != nil {
		return nil, err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := writeFiles(dir, skeleton("sha1")); err != nil {
		return nil, err
	}
	git := runner{gitDir: dir}
	if !fullHash.MatchString(ref) || !kept(ctx, git, ref) {
		if err := s.update(ctx, git, from, ref); err != nil {
			return nil, err
		}
	}
	if from.shallow && !fullHash.MatchString(ref) {
		ref = shallowRef(ref)
	} else if ref == "" || ref == "HEAD" {
		ref = remoteHead
	}
	st, err := s.open(ctx, dir, ref)
	if err != nil {
		return nil, err
	}
	st.origin, st.anonymous = from.address, from.anonymous
	return st, nil
}

func shallowRef(ref string) string {
	return fmt.Sprintf("refs/sag/shallow/%x", sha256.Sum256([]byte(ref)))
}

// kept reports whether a ref leads to the commit. A fetch that was cut off leaves objects, but no ref.
func kept(ctx context.Context, git runner, commit string) bool {
	holder, _ := git.output(ctx, "for-each-ref", "--count=1", "--contains", commit)
	return holder != ""
}

func (s *Source) update(ctx context.Context, git runner, from remote, ref string) error {
	removeStaleLocks(git.gitDir)
	online := git.with("GIT_ALLOW_PROTOCOL=" + from.protocols)
	if from.anonymous {
		online = withoutCredentials(ctx, online, s.scratch.dir)
	}
	online, url := from.reach(online)
	fetch := func(refspecs ...string) error {
		args := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--update-head-ok", "--no-recurse-submodules"}
		if from.shallow {
			args = append(args, "--depth=1")
		}
		_, err := online.output(ctx, append(append(args, "--", url), refspecs...)...)
		return err
	}
	refspecs := []string{"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}
	switch {
	case from.shallow:
		refspecs = []string{"+" + ref + ":" + shallowRef(ref)}
	case ref == "" || ref == "HEAD":
		refspecs = append(refspecs, "+HEAD:"+remoteHead)
	case strings.HasPrefix(ref, "refs/") && !strings.HasPrefix(ref, "refs/heads/") && !strings.HasPrefix(ref, "refs/tags/"):
		refspecs = append(refspecs, "+"+ref+":"+ref)
	}
	switch err := fetch(refspecs...); {
	case err == nil:
	case strings.Contains(err.Error(), "couldn't find remote ref HEAD"):
		return errors.New("it has no default branch: it is empty, or needs a ref")
	case strings.Contains(err.Error(), "terminal prompts disabled"):
		return errors.New("there is no such repository, or it is private and git has no credentials for it")
	default:
		return err
	}
	if fullHash.MatchString(ref) && !kept(ctx, git, ref) {
		// A commit on no branch, such as a pull request's. If the server has none, opening says so.
		_ = fetch(ref + ":refs/sag/commits/" + ref)
	}
	return ctx.Err()
}

// removeStaleLocks deletes what a killed git left in a mirror whose own lock we hold.
func removeStaleLocks(dir string) {
	_ = filepath.WalkDir(dir, func(name string, _ os.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".lock") {
			_ = os.Remove(name)
		}
		return nil
	})
}

// withoutCredentials hides the user's configuration, .netrc, helpers and client certificate from
// git. The proxy, the trusted certificates and mirrors that carry no password stay.
func withoutCredentials(ctx context.Context, git runner, emptyHome string) runner {
	const connection = `^(http\.(.*\.)?(proxy|proxyauthmethod|sslcainfo|sslcapath|sslbackend|sslverify)|url\.https://[^@]*\.insteadof)$`
	var env []string
	settings := git.settings(ctx, connection, "--type=path")
	for key, value := range settings {
		n := len(env) / 2
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, value))
	}
	git = git.with(env...).with(fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)), "GIT_CONFIG_PARAMETERS=", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL="+os.DevNull, "HOME="+emptyHome, "USERPROFILE="+emptyHome, "XDG_CONFIG_HOME="+emptyHome, "GIT_ASKPASS=")
	git.hidden = []string{"GIT_SSL_CERT", "GIT_SSL_KEY", "NETRC"}
	return git.configured("http.emptyAuth=false")
}
