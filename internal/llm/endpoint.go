package llm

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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/lazy"
)

const (
	maxResponse = 16 << 20
	timeout     = 10 * time.Minute
)

// An Endpoint is a provider's API. It makes one attempt at each request, so that whoever retries
// can record every one.
type Endpoint struct {
	Provider string
	// Key is removed from every error.
	Key string
	// Base is the address below which all paths lie. Header goes with every request, but for its empty values.
	Base   *url.URL
	Header map[string]string
	// Transport is http.DefaultTransport if nil.
	Transport http.RoundTripper

	// refused holds the optional fields that the model has turned down.
	refused sync.Map
}

// optional maps each field that only some models take to the words that a refusal may name it by.
var optional = map[string][]string{
	"temperature": {"temperature"}, "reasoning": {"reasoning.effort"}, "reasoning_effort": {"reasoning_effort", "support thinking"},
	"output_config": {"effort"}, "include": {"encrypted content"}, "tool_choice": {"tool_choice"},
}

var unsupported = lazy.Compile(`(?i)unsupported|not support|unrecognized request argument`)

// Get reads a JSON document into out.
func (e *Endpoint) Get(ctx context.Context, path string, out any) error {
	return e.exchange(ctx, http.MethodGet, path, nil, out)
}

// Post sends the fields of body that are not nil. If the model turns an optional one down, the
// error asks for another attempt at once, and that field is never sent again.
func (e *Endpoint) Post(ctx context.Context, path string, body map[string]any, out any) error {
	for field, value := range body {
		if _, refused := e.refused.Load(field); refused || value == nil {
			delete(body, field)
		}
	}
	data, err := encode(body)
	if err != nil {
		return err
	}
	err = e.exchange(ctx, http.MethodPost, path, data, out)
	var failure *llms.Error
	if errors.As(err, &failure) && failure.Code == llms.ErrCodeInvalidRequest && unsupported.MatchString(failure.Message) {
		named := func(word string) bool { return strings.Contains(strings.ToLower(failure.Message), word) }
		for field, words := range optional {
			if body[field] != nil && slices.ContainsFunc(words, named) {
				e.refused.Store(field, true)
				failure.Code, failure.Message = llms.ErrCodeProviderUnavailable, failure.Message+"; "+field+" is left out from now on"
				failure.Details[retryAfter] = time.Duration(0)
			}
		}
	}
	return err
}

// send follows no redirect, which could take the key elsewhere.
func (e *Endpoint) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	path, query, _ := strings.Cut(path, "?")
	address := e.Base.JoinPath(path)
	address.RawQuery = strings.Trim(address.RawQuery+"&"+query, "&")
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {"sag"}}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range e.Header {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	client := http.Client{
		Transport: e.Transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return client.Do(request)
}

func (e *Endpoint) exchange(ctx context.Context, method, path string, body []byte, out any) error {
	response, err := e.send(ctx, method, path, body)
	var data []byte
	if err == nil {
		defer response.Body.Close()
		data, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxResponse))
	}
	if err != nil {
		// A URL may carry a key of its own.
		if transport := new(url.Error); errors.As(err, &transport) {
			err = transport.Err
		}
		return e.failure(llms.ErrCodeProviderUnavailable, fmt.Sprint(cmp.Or(ctx.Err(), err))).WithCause(ctx.Err())
	}
	said := readRefusal(data)
	if response.StatusCode == http.StatusOK && said == nil {
		if err := json.Unmarshal(data, out); err != nil {
			return e.failure(llms.ErrCodeInvalidRequest, "the answer is not in its API's format: "+err.Error())
		}
		return nil
	}
	said = cmp.Or(said, &refusal{})
	status, detail := response.StatusCode, cmp.Or(strings.TrimSpace(said.Message+" "+said.Metadata.Raw), string(data))
	code := statusCode(status)
	if status == http.StatusOK {
		// OpenRouter and the Responses API report so what fails once the model has begun.
		code = llms.ErrCodeProviderUnavailable
		if inner, ok := said.Code.(float64); ok {
			code = statusCode(int(inner))
		}
	}
	failure := e.failure(cmp.Or(cause(said.causes(data)), code), fmt.Sprintf("%s (status %d)", strings.TrimSpace(detail), status))
	if pause, told := askedPause(response.Header, said); told {
		failure.Details[retryAfter] = pause
	}
	return failure
}

func (e *Endpoint) failure(code llms.ErrorCode, detail string) *llms.Error {
	// Local servers take a word such as "ollama" for a key, which is no secret and may be in the message.
	if len(e.Key) >= 8 {
		detail = strings.ReplaceAll(detail, e.Key, "[key]")
	}
	return newFailure(e.Provider, code, detail)
}

// ParseBaseURL returns an error unless base is an address of a web server. The error does not quote it.
func ParseBaseURL(provider, base string) (*url.URL, error) {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s needs a base URL that starts with https:// or http://", provider)
	}
	return u, nil
}

// Bearer returns the Authorization header for a key, or "" without one.
func Bearer(key string) string {
	if key == "" {
		return ""
	}
	return "Bearer " + key
}

// encode leaves raw JSON as it is, but for the space between its tokens.
func encode(v any) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return buffer.Bytes(), err
}
