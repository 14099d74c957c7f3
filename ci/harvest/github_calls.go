package harvest

import (
	"fmt"
	"net/http"

	"github.com/sag/sag/internal/githubapi"
)

type workflowRun struct {
	ID                      int64
	Workflow                int64  `json:"workflow_id"`
	Commit                  string `json:"head_sha"`
	Event, Conclusion, Path string
}

type workflowJob struct {
	ID               int64
	Name, Conclusion string
	URL              string `json:"html_url"`
	Labels           []string
}

type artifact struct {
	ID      int64
	Name    string
	Expired bool
	Size    int64 `json:"size_in_bytes"`
}

// explain says what a refusal means for a harvest.
func explain(err error) error {
	switch status := githubapi.Status(err); status {
	case http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w, or GITHUB_TOKEN may not see it (%d)", errGone, status)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("set GITHUB_TOKEN to a token that may read the repository's actions: %w", err)
	}
	return err
}
