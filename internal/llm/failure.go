package llm

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/lazy"
)

// retryAfter is the detail of an *llms.Error that says how long the provider asked to be left alone.
const retryAfter = "retry_after"

// remedy is the detail that replaces the advice for its kind of failure.
const remedy = "remedy"

// remedies has the refusals that one setting fixes.
var remedies = []struct {
	pattern lazy.Regexp
	next    string
}{
	{lazy.Compile(`(?i)anthropic-workspace-id`), "Set ANTHROPIC_WORKSPACE_ID to the ID of a workspace that the key may use"},
	{lazy.Compile(`(?i)use /v1/responses`), "Use the Responses API: unset AZURE_API_VERSION, or set SAG_ACTION_PROVIDER=openai"},
}

// kinds says what each kind of failure means, what a user can do, and whether it may pass by itself.
var kinds = map[llms.ErrorCode]struct {
	means, next string
	passes      bool
}{
	llms.ErrCodeAuthentication:      {"refused the key", "Check the provider's key and base URL", false},
	llms.ErrCodeResourceNotFound:    {"does not know the model", "Check the model's name and the base URL", false},
	llms.ErrCodeTokenLimit:          {"found the request too long for the model's context", "Give the model's window in the model catalog, or use a larger model", false},
	llms.ErrCodeQuotaExceeded:       {"says that the quota or credit is spent", "Add credit or raise the limit", false},
	llms.ErrCodeContentFilter:       {"declined the request for its content", "Use another model", false},
	llms.ErrCodeRateLimit:           {"limits the rate of requests", "Wait a while", true},
	llms.ErrCodeProviderUnavailable: {"is unavailable", "Wait until the provider answers", true},
	llms.ErrCodeTimeout:             {"did not answer in time", "Wait until the provider answers", true},
}

// causes reads a refusal's text, because providers give one status to several causes. The first that fits counts.
var causes = []struct {
	pattern lazy.Regexp
	code    llms.ErrorCode
}{
	// Groq fails the request when the model writes a call that it cannot parse; the next try may do better.
	{lazy.Compile(`tool_use_failed`), llms.ErrCodeProviderUnavailable},
	{lazy.Compile(`(?i)insufficient[_ ](quota|balance|credits)|credit balance|billing_error|billing_hard_limit|spend_limit|specified .*usage limits`), llms.ErrCodeQuotaExceeded},
	{lazy.Compile(`(?i)context[_ ](length|size|window|limit)|prompt is too long|input token count.*exceeds|request_too_large|request too large`), llms.ErrCodeTokenLimit},
	{lazy.Compile(`(?i)api key not valid|pass a valid api key|api_key_invalid`), llms.ErrCodeAuthentication},
	{lazy.Compile(`(?i)model_not_found|model not exist|not a valid model`), llms.ErrCodeResourceNotFound},
	{lazy.Compile(`(?i)requires moderation|content_filter`), llms.ErrCodeContentFilter},
}

var statuses = map[int]llms.ErrorCode{
	http.StatusUnauthorized: llms.ErrCodeAuthentication, http.StatusForbidden: llms.ErrCodeAuthentication,
	http.StatusPaymentRequired: llms.ErrCodeQuotaExceeded, http.StatusNotFound: llms.ErrCodeResourceNotFound,
	http.StatusRequestEntityTooLarge: llms.ErrCodeTokenLimit, http.StatusTooManyRequests: llms.ErrCodeRateLimit,
	http.StatusRequestTimeout: llms.ErrCodeTimeout, http.StatusConflict: llms.ErrCodeProviderUnavailable,
}

func cause(text string) llms.ErrorCode {
	for _, c := range causes {
		if c.pattern.MatchString(text) {
			return c.code
		}
	}
	return ""
}

func statusCode(status int) llms.ErrorCode {
	if status >= http.StatusInternalServerError {
		return llms.ErrCodeProviderUnavailable
	}
	return cmp.Or(statuses[status], llms.ErrCodeInvalidRequest)
}

func newFailure(provider string, code llms.ErrorCode, detail string) *llms.Error {
	means := cmp.Or(kinds[code].means, "refused the request")
	failure := llms.NewError(code, provider, fmt.Sprintf("%s %s: %s", cmp.Or(provider, "the provider"), means, Clip(detail, 600)))
	for _, r := range remedies {
		if r.pattern.MatchString(detail) {
			failure.Details[remedy] = r.next
		}
	}
	return failure
}

// classified gives a code to the error of a model that gave it none.
func classified(provider string, err error) *llms.Error {
	var failure *llms.Error
	if errors.As(err, &failure) {
		return failure
	}
	errors.As(llms.NewErrorMapper(provider).Map(err), &failure)
	return newFailure(provider, cmp.Or(cause(err.Error()), failure.Code), err.Error()).WithCause(err)
}

// Remedy says in a clause what a user can do about a failure.
func Remedy(failure *llms.Error) string {
	next, _ := failure.Details[remedy].(string)
	return cmp.Or(next, kinds[failure.Code].next, "Check the model's settings")
}
