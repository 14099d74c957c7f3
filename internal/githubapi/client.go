// Package githubapi makes requests to GitHub as its documents ask: it waits out rate limits,
// tries again after a fault of the server, and follows pages.
package githubapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/text"
)

const (
	// DefaultAPI is the address of github.com's REST API.
	DefaultAPI  = "https://api.github.com"
	maxAttempts = 4
	maxAnswer   = 64 << 20
)

// A Client reaches one server. The zero value reads what is public on github.com.
type Client struct {
	// API is the address of the REST API, and the only one that Token is sent to.
	API, Token string
	// HTTP, if nil, gives each request a minute.
	HTTP *http.Client
	// Once leaves it to the caller to try again.
	Once bool
	// Patience is the longest wait for a rate limit to end (15 minutes).
	Patience time.Duration
	// Log, if not nil, is told of each wait.
	Log io.Writer
}

func (c Client) base() string { return strings.TrimRight(cmp.Or(c.API, DefaultAPI), "/") }

// Path returns the path of a repository, "owner/name", or of something in it. The parts are escaped, but for their slashes.
func Path(repo string, parts ...any) string {
	path := "/repos/" + repo
	for _, part := range parts {
		path += fmt.Sprint("/", part)
	}
	return (&url.URL{Path: path}).EscapedPath()
}

// Do makes one request, and returns the answer's headers. In and out, unless nil, are its JSON bodies. A refusal is an *Error.
func (c Client) Do(ctx context.Context, method, path string, in, out any) (http.Header, error) {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {"application/vnd.github+json"}, "User-Agent": {"sag"}, "X-Github-Api-Version": {"2022-11-28"}}
	if in != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	client := *cmp.Or(c.HTTP, &http.Client{Timeout: time.Minute})
	// A repository that was renamed is redirected to within the API.
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != request.URL.Scheme || next.URL.Host != request.URL.Host || next.Method != method ||
			!strings.Contains(next.URL.Path, "/repos") || len(via) > 3 {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return response.Header, readError(response)
	}
	if out != nil {
		if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(out); err != nil {
			return nil, fmt.Errorf("%s %s: the answer is not GitHub's JSON: %w", method, path, err)
		}
	}
	return response.Header, nil
}

// Retry calls request, and again after a rate limit or a fault of the server.
func (c Client) Retry(ctx context.Context, request func() error) error {
	for attempt := 1; ; attempt++ {
		err := request()
		var wait time.Duration
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Wait > 0 {
			wait = refusal.Wait
		} else if Status(err) >= http.StatusInternalServerError {
			wait = time.Duration(attempt) * time.Second / 2
		}
		if wait == 0 || attempt == maxAttempts || c.Once {
			return err
		}
		if wait > cmp.Or(c.Patience, 15*time.Minute) {
			return fmt.Errorf("GitHub's rate limit ends in %s; try again then, with GITHUB_TOKEN set: %w", text.Duration(wait), err)
		}
		if c.Log != nil {
			fmt.Fprintf(c.Log, "waiting %s for GitHub\n", text.Duration(wait))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// Call is Do under Retry.
func (c Client) Call(ctx context.Context, method, path string, in, out any) (header http.Header, err error) {
	err = c.Retry(ctx, func() error {
		header, err = c.Do(ctx, method, path, in, out)
		return err
	})
	return header, err
}

// Get reads one resource.
func Get[T any](ctx context.Context, c Client, path string) (v T, err error) {
	_, err = c.Call(ctx, http.MethodGet, path, nil, &v)
	return v, err
}

// Locate returns the address in storage to which a download is redirected.
func (c Client) Locate(ctx context.Context, path string) (string, error) {
	_, err := c.Call(ctx, http.MethodGet, path, nil, nil)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Response.StatusCode < http.StatusBadRequest {
		if address, err := refusal.Response.Location(); err == nil {
			return address.String(), nil
		}
	}
	return "", cmp.Or(err, errors.New("GitHub gave no address to download it from"))
}

var nextPage = lazy.Compile(`<[^>?]*\?([^>]*)>;\s*rel="next"`)

// Pages hands each item of a list to each, until that returns false. The list is the answer's
// field key, or without a key the answer itself.
func Pages[T any](ctx context.Context, c Client, path string, filter url.Values, key string, each func(T) bool) error {
	for query := strings.TrimSuffix("per_page=100&"+filter.Encode(), "&"); ; {
		var list json.RawMessage
		header, err := c.Call(ctx, http.MethodGet, path+"?"+query, nil, &list)
		if err == nil && key != "" {
			var fields map[string]json.RawMessage
			err = json.Unmarshal(list, &fields)
			list = fields[key]
		}
		var items []T
		if err == nil && list != nil {
			err = json.Unmarshal(list, &items)
		}
		if err != nil {
			return err
		}
		for _, item := range items {
			if !each(item) {
				return nil
			}
		}
		next := nextPage().FindStringSubmatch(header.Get("Link"))
		if next == nil || next[1] == query {
			return nil
		}
		query = next[1]
	}
}

// All returns every item of a list, as Pages finds them.
func All[T any](ctx context.Context, c Client, path string, filter url.Values, key string) (all []T, err error) {
	err = Pages(ctx, c, path, filter, key, func(item T) bool {
		all = append(all, item)
		return true
	})
	return all, err
}

// Mutate makes one request to the GraphQL API, whose errors are no HTTP errors.
func (c Client) Mutate(ctx context.Context, query string, variables map[string]any) error {
	c.API = strings.TrimSuffix(c.base(), "/v3")
	var answer struct{ Errors []struct{ Message string } }
	_, err := c.Do(ctx, http.MethodPost, "/graphql", map[string]any{"query": query, "variables": variables}, &answer)
	if err == nil && len(answer.Errors) > 0 {
		err = errors.New(answer.Errors[0].Message)
	}
	return err
}
