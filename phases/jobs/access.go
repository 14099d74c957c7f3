package jobs

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/sag/sag/internal/githubapi"
)

// checkAccess logs each repository and Jira project in which the server cannot do its work. The
// others are served all the same, and a set-up checks again before it spends anything.
func (s *Server) checkAccess(ctx context.Context) {
	rights := []githubapi.Right{githubapi.Contents, githubapi.Pulls}
	if s.config.GitHub.WebhookSecret != "" {
		rights = append(rights, githubapi.Issues)
	}
	for _, repo := range slices.Sorted(maps.Keys(s.config.Repositories)) {
		client, err := s.config.github(ctx, repo)
		if err == nil {
			err = client.CheckRights(ctx, repo, rights...)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("the access to GitHub is not enough", "repository", repo, "error", err)
		}
	}
	for _, project := range slices.Sorted(maps.Keys(s.config.Jira.Projects)) {
		if err := s.config.Jira.call(ctx, http.MethodGet, "/rest/api/2/project/"+url.PathEscape(project), nil, new(struct{})); err != nil && ctx.Err() == nil {
			s.log.Error("the Jira project cannot be read", "project", project, "error", err)
		}
	}
}
