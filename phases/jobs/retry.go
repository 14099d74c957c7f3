package jobs

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/sag/sag/internal/githubapi"
	"github.com/sag/sag/phases/envsetup"
)

// maxAttempts bounds how often a job is started, so that one that kills the server does not do so for ever.
const maxAttempts = 25

// maxOutages is the attempt at which an outage fails the job: some, such as a wrong key, never end.
const maxOutages = 5

// backoff spreads all the attempts over about an hour and a half.
type backoff struct{}

func (backoff) NextRetry(job *rivertype.JobRow) time.Time {
	return time.Now().Add(time.Duration(job.Attempt*job.Attempt) * time.Second)
}

// responseOf returns the answer of GitHub or Jira that an error stands for, or nil.
func responseOf(err error) *http.Response {
	if e, ok := errors.AsType[*githubapi.Error](err); ok {
		return e.Response
	}
	if e, ok := errors.AsType[*jiraError](err); ok {
		return e.response
	}
	return nil
}

// retry returns what makes River try a failed request or run again, or nil if that is of no use. A rate
// limit is waited out as its headers say, and is no attempt.
func retry(err error, attempt int) error {
	response := responseOf(err)
	if response == nil {
		response = &http.Response{}
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
	refusal, ofGitHub := errors.AsType[*githubapi.Error](err)
	switch {
	case seconds > 0:
		return river.JobSnooze(time.Duration(seconds) * time.Second)
	case ofGitHub && refusal.Wait > 0:
		return river.JobSnooze(refusal.Wait + time.Second)
	case response.StatusCode == http.StatusTooManyRequests:
		return river.JobSnooze(time.Minute)
	case attempt < maxAttempts && (response.StatusCode >= 500 || errors.As(err, new(*url.Error))):
		return err
	case attempt < maxOutages && errors.Is(err, envsetup.ErrCutOff):
		return err
	}
	return nil
}
