package githubapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/internal/text"
)

// An Error is a refusal of GitHub's.
type Error struct {
	// Response has no body.
	Response *http.Response
	Message  string
	// Wait is how long a rate limit lasts, and zero for any other refusal.
	Wait time.Duration
}

func (e *Error) Error() string {
	request := e.Response.Request
	return strings.TrimSpace(fmt.Sprintf("%s %s: %d %s", request.Method, request.URL.Path, e.Response.StatusCode, e.Message))
}

func readError(response *http.Response) *Error {
	var said struct {
		Message string
		Docs    string `json:"documentation_url"`
		Errors  []struct{ Field, Code, Message string }
	}
	// A proxy's page leaves only the status.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&said)
	for _, detail := range said.Errors {
		said.Message += fmt.Sprintf(" (%s)", strings.Join(strings.Fields(detail.Field+" "+detail.Code+" "+detail.Message), " "))
	}
	e := &Error{Response: response, Message: text.Clip(text.Line(said.Message), 1000)}
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return e
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	reset, _ := strconv.ParseInt(response.Header.Get("X-Ratelimit-Reset"), 10, 64)
	switch {
	case seconds > 0:
		e.Wait = time.Duration(seconds) * time.Second
	case response.Header.Get("X-Ratelimit-Remaining") == "0":
		e.Wait = max(time.Until(time.Unix(reset, 0)), 0) + time.Second/4
	case response.StatusCode == http.StatusTooManyRequests || strings.HasSuffix(said.Docs, "-rate-limits"):
		e.Wait = time.Minute
	}
	return e
}

// Status returns the HTTP status of a refusal that is no rate limit, or 0.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Wait == 0 {
		return refusal.Response.StatusCode
	}
	return 0
}
