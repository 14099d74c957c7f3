package workbench

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// policy lets a page load the Workbench's own files and nothing else, inline script and style included.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxForm is the size of the largest request body, in bytes.
const maxForm = 64 << 10

// ServeHTTP checks Host, Origin and the token, and then serves the page.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// Under "no-referrer" a browser would send forms with the origin "null".
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxForm)
	switch {
	case !h.knownHost(r):
		http.Error(w, "The Workbench answers only on this machine's loopback address.", http.StatusForbidden)
	case !sameOrigin(r):
		http.Error(w, "The Workbench takes no request from another site.", http.StatusForbidden)
	case r.URL.Path == h.config.Prefix:
		http.Redirect(w, r, (&url.URL{Path: r.URL.Path + "/", RawQuery: r.URL.RawQuery}).String(), http.StatusSeeOther)
	default:
		http.StripPrefix(h.config.Prefix, http.HandlerFunc(h.admit)).ServeHTTP(w, r)
	}
}

// knownHost keeps out other machines, and sites whose name was made to lead here.
func (h *Handler) knownHost(r *http.Request) bool {
	if slices.Contains(h.config.Hosts, r.Host) {
		return true
	}
	name := (&url.URL{Host: r.Host}).Hostname()
	address, _ := netip.ParseAddr(name)
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return (name == "localhost" || address.IsLoopback()) && peer.Addr().IsLoopback()
}

// sameOrigin demands the page's own origin of everything that has an effect. A browser always
// names the origin of a form and of a WebSocket.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return (r.Method == http.MethodGet || r.Method == http.MethodHead) && r.Header.Get("Upgrade") == ""
	}
	return origin == "http://"+r.Host || origin == "https://"+r.Host
}

// A browser sends a cookie to every port of a host, but only with requests under the cookie's path.
// So the pages lie under keyFolder and a key that no other server knows, and the cookie is bound to that path.
const (
	keyFolder  = "/k/"
	cookieName = "sag"
)

// derive returns a secret that follows from the token, and does not reveal it.
func derive(token, purpose string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// admit serves a page to a request that has both the key and the cookie, and gives both to one that has the token.
// A program may send the API the token in a header instead.
func (h *Handler) admit(w http.ResponseWriter, r *http.Request) {
	key, path := "", r.URL.Path
	if rest, ok := strings.CutPrefix(path, keyFolder); ok {
		key, path, _ = strings.Cut(rest, "/")
		path = "/" + path
	}
	query := r.URL.Query()
	token := query.Get("token")
	query.Del("token")
	target := (&url.URL{Path: "/" + strings.TrimLeft(path, "/"), RawQuery: query.Encode()}).String()
	switch {
	case strings.HasPrefix(path, "/assets/") && !strings.HasSuffix(path, "/"):
		// They hold nothing of the user's, and the page that asks for the link needs them.
		http.ServeFileFS(w, r, files, path)
	case same(token, h.config.Token):
		http.SetCookie(w, &http.Cookie{
			Name: cookieName, Value: h.cookie, Path: h.base + "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil,
		})
		_ = h.redirect(w, r, target)
	case isAPI(path) && key == "" && same(r.Header.Get("Authorization"), "Bearer "+h.config.Token):
		h.routes.ServeHTTP(w, r)
	case same(key, h.key) && slices.ContainsFunc(r.CookiesNamed(cookieName), func(c *http.Cookie) bool { return same(c.Value, h.cookie) }):
		http.StripPrefix(keyFolder+key, h.routes).ServeHTTP(w, r)
	case isAPI(path):
		w.Header().Set("WWW-Authenticate", "Bearer")
		_ = writeJSON(w, http.StatusUnauthorized, apiError{"the token is missing or wrong: send the header Authorization: Bearer TOKEN, with the token of the Workbench's link"})
	default:
		locked := page{Base: h.config.Prefix, Prefix: h.config.Prefix, Title: "Open the link from your terminal", Bare: true}
		if r.Method == http.MethodGet {
			locked.Wanted = target
		}
		_ = h.render(w, http.StatusUnauthorized, "locked", locked)
	}
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}
