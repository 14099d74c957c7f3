package jobs

import (
	"context"
	"net/http"
	"slices"

	"github.com/sag/sag/internal/githubapi"
)

type gitObject struct{ SHA string }

type gitCommit struct {
	SHA, Message string
	Tree         gitObject
	Parents      []gitObject
	Verification struct{ Verified bool }
}

func getCommit(ctx context.Context, client githubapi.Client, repo, sha string) (gitCommit, error) {
	return githubapi.Get[gitCommit](ctx, client, githubapi.Path(repo, "git/commits", sha))
}

// sameContent reports whether head is the validated commit, or has its files and parents, as a signed copy does.
func sameContent(ctx context.Context, client githubapi.Client, repo, head, validated string) (bool, error) {
	if head == validated {
		return true, nil
	}
	now, err := getCommit(ctx, client, repo, head)
	var then gitCommit
	if err == nil {
		then, err = getCommit(ctx, client, repo, validated)
	}
	if githubapi.Status(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil && now.Tree == then.Tree && slices.Equal(now.Parents, then.Parents), err
}

// signHead replaces a pull request's commit with a signed copy, and returns that. GitHub signs
// the commits that an App makes through its API, and not a user's.
func signHead(ctx context.Context, client githubapi.Client, repo string, pull githubapi.Pull) (string, error) {
	commit, err := getCommit(ctx, client, repo, pull.Head.SHA)
	if err != nil {
		return "", err
	}
	var parents []string
	for _, parent := range commit.Parents {
		parents = append(parents, parent.SHA)
	}
	var signed gitCommit
	if _, err := client.Do(ctx, http.MethodPost, githubapi.Path(repo, "git/commits"), object{"message": commit.Message, "tree": commit.Tree.SHA, "parents": parents}, &signed); err != nil {
		return "", err
	}
	if !signed.Verification.Verified {
		return "", refuse(http.StatusConflict, "%s takes only signed commits, and GitHub signs only those of an App. On the branch %s, run "+
			"`git commit --amend --no-edit --reset-author -S && git push --force-with-lease`, and approve again", pull.Base.Ref, pull.Head.Ref)
	}
	_, err = client.Do(ctx, http.MethodPatch, githubapi.Path(repo, "git/refs/heads", pull.Head.Ref), object{"sha": signed.SHA, "force": true}, nil)
	return signed.SHA, err
}
