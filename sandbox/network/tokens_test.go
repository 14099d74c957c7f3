package network

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sag/sag/internal/nettest"
)

const pathSecret = "x7Kq2mZp9Lw4Rt8v"

func TestNoToolIsToldATokenInAPath(t *testing.T) {
	address := "https://repo.test/" + pathSecret + "/team"
	s := fromHost(t, home(t, map[string]string{"PIP_INDEX_URL": address + "/simple", "GOPROXY": address + ",direct", "NPM_TOKEN": "plain"},
		".m2/settings.xml", "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>"+address+"</url></mirror></mirrors></settings>",
		".npmrc", "registry="+address+"\n@team:registry=https://repo.test/${NPM_TOKEN}/npm/\n",
		".cargo/config.toml", "[registries.m]\nindex = 'sparse+"+address+"/'\n",
		".condarc", "channel_alias: "+address+"\n",
		".config/sag/config.yaml", "repositories: [{url: 'https://other.test/"+pathSecret+"', kind: maven, password: p}]\n"))
	told := texts(s)
	for name, text := range told {
		if strings.Contains(text, pathSecret) || strings.Contains(text, "/plain/") {
			t.Errorf("%s holds a token:\n%s", name, text)
		}
	}
	for _, name := range []string{"home/.config/pip/pip.conf", "home/.m2/settings.xml", "home/.npmrc", "home/.cargo/config.toml", "$GOPROXY", "$MAMBA_MIRRORED_CHANNELS"} {
		if !strings.Contains(told[name], "/sag-token-1/team") {
			t.Errorf("%s lacks the registry:\n%s", name, told[name])
		}
	}
}

func TestWhichPartsAreTokens(t *testing.T) {
	for want, parts := range map[bool]string{
		true: pathSecret + " 3f2504e0-4f89-11d3-9a0c-0305e82c3301 0123456789abcdef0123 ghp_16C7e42F292c6912E7710c838347Ae178B4a " +
			"qwhdkzlrmvnxbtyp ABCDEFGHIJKLMNOP 1aB2-cD3eF4gH 123456789012345 a%2Bb%2Fc%3D%3D",
		false: "repository artifactory maven-public libs-release-local conda-forge _packaging PublicPackages 12345678 crates.io-index maven2 @internal pypi_remote",
	} {
		for part := range strings.FieldsSeq(parts) {
			if new(host).isToken("", part) != want {
				t.Errorf("isToken(%q) = %v", part, !want)
			}
		}
	}
}

func TestTheForwarderPutsATokenBack(t *testing.T) {
	registry := http.NewServeMux()
	registry.HandleFunc("/"+pathSecret+"/simple/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", r.URL.Path)
		fmt.Fprintf(w, `<html>%s <a href="https://%s/%s/moved.whl">`, r.RequestURI, r.Host, pathSecret)
	})
	registry.Handle("/"+pathSecret+"/moved.whl", http.RedirectHandler("/"+pathSecret+"/a.whl", http.StatusFound))
	registry.Handle("/"+pathSecret+"/a.whl", says("PK\x03\x04wheel"))
	address, ca := nettest.Protected(t, "", registry)
	config := home(t, map[string]string{"SSL_CERT_FILE": ca, "PIP_INDEX_URL": address + "/" + pathSecret + "/simple/"})
	h := attached(t, config)
	get := func(address, want string) string {
		t.Helper()
		_, all := ask(t, &http.Transport{}, "GET", address)
		found := regexp.MustCompile(want).FindString(all)
		if found == "" || strings.Contains(all, pathSecret) {
			t.Fatalf("%s: %s; want %s", address, all, want)
		}
		return found
	}
	index := regexp.MustCompile(`http\S+`).FindString(texts(h.inside)["home/.config/pip/pip.conf"])
	get(get(get(index, `http://127[^"]+whl`), `http://127\S+/a.whl`), "wheel")
	get(h.routes[0].local+"/elsewhere", "outside the repositories")

	findings, err := Check(t.Context(), config)
	if said := fmt.Sprint(findings); err != nil || !strings.Contains(said, "/simple/ answers 200") || strings.Contains(said, pathSecret) {
		t.Errorf("%s, %v", said, err)
	}
}

func TestATokenIsRevealedOnlyAtItsPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.SampledFrom([]string{"", "t", "simple", "a%2Fb", pathSecret, "0123456789abcdef"})
		u, _ := url.Parse("https://repo.test/" + strings.Join(rapid.SliceOf(part).Draw(t, "parts"), "/"))
		h := &host{}
		hidden := h.hideTokens(u).String()
		asked, _ := url.Parse(hidden + "/sag-token-1")
		if got := h.tokens.reveal(asked).String(); got != u.String()+"/sag-token-1" || strings.Contains(hidden, pathSecret) {
			t.Fatalf("%s is hidden as %s and revealed as %s", u, hidden, got)
		}
	})
}
