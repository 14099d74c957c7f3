package network

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// pathTokens are the parts of registries' paths that may be credentials. The sandbox is told a
// placeholder for each, and the forwarder puts the token back.
type pathTokens []pathToken

type pathToken struct {
	// prefix is the origin and the escaped path before the token, with placeholders for earlier ones.
	prefix, token, placeholder string
}

const (
	placeholderStem = "sag-token-"
	// minToken is the length below which a part would be found in innocent text.
	minToken = 8
	word     = `(?:[A-Z]{2,6}\d{0,2}|[A-Za-z][a-z]{0,13}(?:[A-Z][a-z]{2,13})*\d{0,2}|\d{1,10})`
)

var (
	// ordinary matches a name that a person chose. No registry marks its tokens, so any other part is taken for one.
	ordinary = regexp.MustCompile(`^[@~+_.]?` + word + `(?:[-_.]` + word + `){0,4}$`)
	// tokenLabel matches a part that announces a token, as in conda's /t/TOKEN.
	tokenLabel = regexp.MustCompile(`(?i)^(t|token|auth|key|priv|secret)$`)
	secretName = regexp.MustCompile(`(?i)token|secret|passw|key`)
)

// isToken reports whether a part of a path, which follows the part before, may be a credential.
func (h *host) isToken(before, part string) bool {
	for name, value := range h.Env {
		if value != "" && (value == part || len(value) >= minToken && strings.Contains(part, value)) && secretName.MatchString(name) {
			return true
		}
	}
	return part != "" && tokenLabel.MatchString(before) || len(part) >= minToken && !ordinary.MatchString(part)
}

// hideTokens returns an address with placeholders for its tokens.
func (h *host) hideTokens(u *url.URL) *url.URL {
	parts := strings.Split(u.EscapedPath(), "/")
	for i := 1; i < len(parts); i++ {
		if !h.isToken(parts[i-1], parts[i]) {
			continue
		}
		found := pathToken{origin(u) + strings.Join(parts[:i], "/") + "/", parts[i], fmt.Sprint(placeholderStem, len(h.tokens)+1)}
		if known := slices.IndexFunc(h.tokens, func(other pathToken) bool { return other.token == found.token }); known >= 0 {
			found.placeholder = h.tokens[known].placeholder
		}
		if parts[i] = found.placeholder; !slices.Contains(h.tokens, found) {
			h.tokens = append(h.tokens, found)
		}
	}
	return withPath(u, strings.Join(parts, "/"))
}

func withPath(u *url.URL, escaped string) *url.URL {
	changed := *u
	changed.Path, _ = url.PathUnescape(escaped) // Its parts come from EscapedPath.
	changed.RawPath = escaped
	return &changed
}

// throughLastToken returns the part of a hidden address that its tokens open, or nil if it has none.
func throughLastToken(u *url.URL) *url.URL {
	path := u.EscapedPath() + "/"
	last := strings.LastIndex(path, "/"+placeholderStem) + 1
	if last == 0 {
		return nil
	}
	return withPath(u, path[:last+strings.Index(path[last:], "/")])
}

// reveal puts each token back at its own place and nowhere else, so that no server is made to echo it.
func (t pathTokens) reveal(u *url.URL) *url.URL {
	parts := strings.Split(u.EscapedPath(), "/")
	hidden := origin(u)
	for i, part := range parts {
		for _, known := range t {
			if known.prefix == hidden && known.placeholder == part {
				parts[i] = known.token
			}
		}
		hidden += part + "/"
	}
	return withPath(u, strings.Join(parts, "/"))
}

// mask replaces the tokens in a server's text, which links to its files by them.
func (t pathTokens) mask(text string) string {
	longestFirst := slices.SortedFunc(slices.Values(t), func(a, b pathToken) int { return cmp.Compare(len(b.token), len(a.token)) })
	for _, known := range longestFirst {
		plain, _ := url.PathUnescape(known.token)
		for _, form := range []string{known.token, plain, url.QueryEscape(plain)} {
			if len(plain) < minToken {
				text = strings.ReplaceAll(text, "/"+form+"/", "/"+known.placeholder+"/")
			} else {
				text = strings.ReplaceAll(text, form, known.placeholder)
			}
		}
	}
	return text
}

// revealing returns a transport for hidden addresses. Its errors, and the request in its responses, are hidden too.
func (t pathTokens) revealing(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(hidden *http.Request) (*http.Response, error) {
		request := hidden.Clone(hidden.Context())
		request.URL = t.reveal(hidden.URL)
		response, err := next.RoundTrip(request)
		if err == nil {
			response.Request = hidden
		} else if t.mask(err.Error()) != err.Error() { // An error quotes a malformed answer.
			err = errEcho
		}
		return response, err
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
