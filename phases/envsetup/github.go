package envsetup

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/githubapi"
)

// GitHub is the way in to github.com or to an Enterprise server, with a token or as a GitHub App.
type GitHub struct {
	// API is the REST API's URL, such as https://ghe.example.com/api/v3 (https://api.github.com).
	API   string
	Token string
	// AppID and AppKey, the App's private key as PEM, are used in place of Token.
	AppID  string
	AppKey []byte
}

// Client returns a client for the repository "owner/name". As an App's, it lasts for an hour.
func (g GitHub) Client(ctx context.Context, repo string) (githubapi.Client, error) {
	token, err := g.token(ctx, repo)
	return g.client(token), err
}

func (g GitHub) api() string { return strings.TrimRight(cmp.Or(g.API, githubapi.DefaultAPI), "/") }

// client takes an Enterprise server's address with or without its /api/v3.
func (g GitHub) client(token string) githubapi.Client {
	api := g.api()
	if !strings.HasSuffix(api, "/api/v3") && !strings.Contains(api, "//api.") && !strings.Contains(api, ".api.") {
		api += "/api/v3"
	}
	return githubapi.Client{API: api, Token: token}
}

// Web returns the URL of the server that holds the repositories.
func (g GitHub) Web() (*url.URL, error) {
	api, err := url.Parse(g.api())
	if err != nil || api.Host == "" || api.User != nil || api.Scheme != "https" && api.Scheme != "http" {
		return nil, errors.New("GITHUB_API_URL is not a URL such as https://ghe.example.com/api/v3")
	}
	if !strings.Contains(api.Path, "/api/v3") {
		api.Host = strings.TrimPrefix(api.Host, "api.")
	}
	return &url.URL{Scheme: api.Scheme, Host: api.Host}, nil
}

// token returns a token for one repository: an App's is good for no other.
func (g GitHub) token(ctx context.Context, repo string) (string, error) {
	if g.AppID == "" && g.Token == "" {
		return "", errors.New("a pull request needs GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY_FILE; a clone in a local folder needs neither")
	} else if g.AppID == "" {
		return g.Token, nil
	}
	signed, err := g.jwt(time.Now())
	if err != nil {
		return "", err
	}
	app := g.client(signed)
	installation, err := githubapi.Get[struct{ ID int64 }](ctx, app, githubapi.Path(repo, "installation"))
	if githubapi.Status(err) == http.StatusNotFound {
		return "", fmt.Errorf("the GitHub App %s is not installed on %s: %w", g.AppID, repo, err)
	} else if err != nil {
		return "", err
	}
	_, name, _ := strings.Cut(repo, "/")
	var granted struct{ Token string }
	_, err = app.Call(ctx, http.MethodPost, fmt.Sprintf("/app/installations/%d/access_tokens", installation.ID), map[string]any{"repositories": []string{name}}, &granted)
	return granted.Token, err
}

// jwt returns the App's own token. It is dated a minute back, against a clock that runs ahead.
func (g GitHub) jwt(now time.Time) (string, error) {
	block, _ := pem.Decode(g.AppKey)
	if block == nil {
		block = &pem.Block{}
	}
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	if err != nil {
		return "", errors.New("the GitHub App's private key is not the PEM file that GitHub hands out")
	}
	encode := base64.RawURLEncoding.EncodeToString
	claims, _ := json.Marshal(map[string]any{"iss": g.AppID, "iat": now.Unix() - 60, "exp": now.Unix() + 8*60})
	body := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(body))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
	return body + "." + encode(signature), err
}

// A place is where a repository is: in a folder, or as a slug on the configured GitHub.
type place struct {
	folder, slug string
	// key tells it from every other repository.
	key string
}

func (c Config) locate(repo string) (place, error) {
	folder, host, slug, err := git.Locate(repo)
	if err != nil || folder != "" {
		return place{folder: folder, key: folder}, err
	}
	web, err := c.GitHub.Web()
	if err != nil {
		return place{}, err
	}
	if host != "" && !strings.EqualFold(host, web.Hostname()) {
		return place{}, fmt.Errorf("%s is on %s, and the configured GitHub is %s: set GITHUB_API_URL, or name a clone in a local folder", slug, host, web.Host)
	}
	return place{slug: slug, key: strings.ToLower(web.Host + "/" + slug)}, nil
}

// Identify returns the key under which a repository's secrets are kept, however it is named. A
// folder is a repository of its own, whatever its origin.
func (c Config) Identify(repo string) (string, error) {
	at, err := c.locate(repo)
	return at.key, err
}

// remote returns the URL by which git reaches a place, with a token in it, or "" for a folder.
func (c Config) remote(ctx context.Context, at place) (string, error) {
	if at.folder != "" {
		return "", nil
	}
	web, err := c.GitHub.Web()
	if err != nil {
		return "", err
	}
	token, err := c.GitHub.token(ctx, at.slug)
	web.User, web.Path = url.UserPassword("x-access-token", token), "/"+at.slug
	return web.String(), err
}

// fetch gets a commit, by default the newest of the default branch or a folder's HEAD. The caller closes it.
func (c Config) fetch(ctx context.Context, at place, ref string) (*git.Source, error) {
	remote, err := c.remote(ctx, at)
	if err != nil {
		return nil, err
	}
	return git.Fetch(ctx, git.Request{Location: cmp.Or(remote, at.folder), Ref: cmp.Or(ref, "HEAD"), CacheDir: c.Setup.CacheFolder()})
}
