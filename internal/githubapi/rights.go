package githubapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sag/sag/internal/lazy"
)

// A Right is a permission to write, with the list to which it lets a token add.
type Right struct{ name, list string }

// The rights that SAG uses.
var (
	Contents = Right{"Contents", "git/refs"}
	Pulls    = Right{"Pull requests", "pulls"}
	Issues   = Right{"Issues", "issues"}
)

var repoScope = lazy.Compile(`(^|, ?)(public_)?repo(,|$)`)

// CheckRights returns an error if the token is seen to lack a right in a repository.
//
// A classic token's rights are in the headers. Nothing lists those of a fine-grained one, so it is
// asked to add an empty object: that is invalid (422) with the right, and forbidden (403) without.
func (c Client) CheckRights(ctx context.Context, repo string, rights ...Right) error {
	var about Repository
	header, err := c.Call(ctx, http.MethodGet, Path(repo), nil, &about)
	if err != nil {
		return fmt.Errorf("the GitHub token cannot read %s: %w", repo, err)
	}
	if !strings.HasPrefix(c.Token, "github_pat_") && !strings.HasPrefix(c.Token, "ghs_") {
		if scopes := header.Get("X-Oauth-Scopes"); scopes != "" && !repoScope.MatchString(scopes) {
			return errors.New("the GitHub token lacks the scope repo")
		} else if about.Permissions != nil && !about.Permissions.Push {
			return fmt.Errorf("the GitHub token's user may not push to %s", repo)
		}
		return nil
	}
	var missing []string
	for _, right := range rights {
		if _, err := c.Call(ctx, http.MethodPost, Path(repo, right.list), struct{}{}, nil); Status(err) == http.StatusForbidden {
			missing = append(missing, right.name+": write")
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("the GitHub token or App lacks these permissions in %s: %s", repo, strings.Join(missing, ", "))
	}
	return ctx.Err()
}
