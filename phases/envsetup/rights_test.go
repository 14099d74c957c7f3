package envsetup

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sag/sag/internal/githubtest"
)

func TestATokenThatCannotPublishIsRefusedBeforeTheWork(t *testing.T) {
	server := githubtest.New(t)
	server.Create(t, slug, project(t, nil))
	server.ReadOnly = []string{"git", "pulls"}
	server.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-OAuth-Scopes", "read:org, repo:status")
		return false
	}
	for want, access := range map[string]GitHub{
		"Contents: write, Pull requests: write": {API: server.API, AppID: githubtest.AppID, AppKey: server.InstallApp(t)},
		"lacks the scope repo":                  {API: server.API, Token: githubtest.Token},
	} {
		config := Config{GitHub: access}
		config.Setup.CacheDir, config.Setup.Sandbox = t.TempDir(), "absent"
		_, err := Run(t.Context(), config, Job{Repo: slug})
		contains(t, "the error", fmt.Sprint(err), want)
	}
}
