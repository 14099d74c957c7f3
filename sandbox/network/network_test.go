package network

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sag/sag/internal/nettest"
	"github.com/sag/sag/sandbox"
)

// home makes a home folder from pairs of name and content.
func home(t testing.TB, env map[string]string, files ...string) Config {
	t.Helper()
	dir := t.TempDir()
	put(t, dir, files...)
	return Config{Env: env, Home: dir}
}

func put(t testing.TB, dir string, files ...string) {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func fromHost(t testing.TB, config Config) sandbox.Settings {
	t.Helper()
	s, err := FromHost(config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// texts returns the variables, with a $ before their names, and the files but for the certificates.
func texts(s sandbox.Settings) map[string]string {
	all := map[string]string{}
	for name, value := range s.Env {
		all["$"+name] = value
	}
	for name, content := range s.Files {
		all[name] = string(content)
	}
	delete(all, "ca.pem")
	delete(all, "java/cacerts")
	return all
}

// company is a home in which every tool has a mirror, and every credential is SECRET.
var company = []string{
	".m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <servers><server><id>private</id><username>u</username><password>${env.TOKEN}</password></server></servers>
  <mirrors><mirror><id>m</id><mirrorOf>central</mirrorOf><url> https://u:SECRET@mirror.test/maven/a&amp;b </url></mirror></mirrors>
  <profiles>
    <profile><id>on</id><properties><gpg.passphrase>SECRET</gpg.passphrase></properties>
      <repositories><repository><id>r</id><url>https://mirror.test/on</url><snapshots><enabled>false</enabled></snapshots></repository></repositories></profile>
    <profile><id>off</id><repositories><repository><id>r</id><url>https://mirror.test/SECRET</url></repository></repositories></profile>
  </profiles>
  <activeProfiles><activeProfile>on</activeProfile></activeProfiles>
</settings>
`,
	".config/pip/pip.conf", "[global]\nIndex-URL: https://u:SECRET@mirror.test/pypi/simple  # ours\nextra_index_url =\n    https://mirror.test/one?token=SECRET\n\n    file:///wheels\n",
	".config/uv/uv.toml", "[[index]]\nurl = \"https://u:SECRET@mirror.test/two\"\n",
	".npmrc", "registry=https://mirror.test/npm/\n@team:registry = \"https://private.test/npm/\"\n//mirror.test/npm/:_authToken=SECRET\n",
	".config/go/env", "GOPROXY=https://u:SECRET@mirror.test/go|file:///modules,direct\nGOPRIVATE=private.test\n",
	".cargo/config.toml", "[source.crates-io]\nreplace-with = \"m\"\n[registries.m]\nindex = \"sparse+https://mirror.test/cargo/\"\ntoken = \"SECRET\"\n[source.vendor]\ndirectory = \"/SECRET\"\n",
	".condarc", "channel_alias: https://mirror.test/t/SECRET/conda\nssl_verify: true\n",
	".netrc", "machine other.test login o password no\nmachine private.test\n  login u\n  password SECRET\n",
	".config/sag/config.yaml", `repositories:
  - url: https://private.test/maven
    server: private
  - url: https://private.test/npm
    password_env: TOKEN
  - url: https://private.test/pypi
    kind: python
    netrc: true
`,
}

var companyEnv = map[string]string{"TOKEN": "SECRET", "HTTPS_PROXY": "u:SECRET@proxy.test:3128", "HTTP_PROXY": "http://proxy.test:3128/", "no_proxy": ".corp.test, 10.0.0.0/8"}

func TestSettingsCrossWithoutCredentials(t *testing.T) {
	h, err := survey(home(t, companyEnv, company...))
	if err != nil {
		t.Fatal(err)
	}
	got, private := texts(h.inside), h.routes[0].local
	for name, wants := range map[string][]string{
		"home/.m2/settings.xml": {"<url>https://mirror.test/maven/a&amp;b</url>", "https://mirror.test/on", "<enabled>false</enabled>",
			"<id>private</id>", private + "/maven/", "<host>proxy.test</host>", "<host>127.0.0.1</host>"},
		"home/.config/pip/pip.conf": {"index-url = https://mirror.test/pypi/simple\n", "extra-index-url = https://mirror.test/one https://mirror.test/two " + private + "/pypi/simple/\n"},
		"home/.config/uv/uv.toml":   {`index-url = "https://mirror.test/pypi/simple"`},
		"home/.npmrc":               {"@team:registry=" + private + "/npm/\nregistry=https://mirror.test/npm/\n"},
		"home/.cargo/config.toml":   {`replace-with = "m"`, `index = "sparse+https://mirror.test/cargo/"`},
		"java/net.properties":       {"http.proxyHost=proxy.test\nhttp.proxyPort=3128\nhttps.proxyHost=127.0.0.1\n", "=localhost|127.*|corp.test|*.corp.test|10.*\n"},
		"$GOPROXY":                  {"https://mirror.test/go|direct"},
		"$GOPRIVATE":                {"private.test"},
		"$MAMBA_MIRRORED_CHANNELS":  {`{conda-forge: ["http://127.0.0.1:`, `/t/sag-token-1/conda/conda-forge"]}`},
		"$https_proxy":              {"http://127.0.0.1:"},
		"$NO_PROXY":                 {"localhost,127.0.0.1,::1,.corp.test,10.0.0.0/8"},
	} {
		for _, want := range wants {
			if !strings.Contains(got[name], want) {
				t.Errorf("%s lacks %q:\n%s", name, want, got[name])
			}
		}
	}
	for name, text := range got {
		if strings.Contains(text, "SECRET") {
			t.Errorf("%s holds a credential:\n%s", name, text)
		}
	}
	for i, want := range []credential{{"u", "SECRET"}, {"", "SECRET"}, {"u", "SECRET"}} {
		if h.routes[i].secret != want {
			t.Errorf("repository %d has the credential %v", i+1, h.routes[i].secret)
		}
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	config := home(t, companyEnv, company...)
	want := texts(fromHost(t, config))
	for i := 0; i < len(company); i += 2 {
		put(t, config.Home, company[i], bom+strings.ReplaceAll(company[i+1], "\n", "\r\n")+"\r\n\r\n")
	}
	if diff := cmp.Diff(want, texts(fromHost(t, config))); diff != "" {
		t.Error(diff)
	}
}

func TestForwarderOnlyWhereNeeded(t *testing.T) {
	for setting, want := range map[string]bool{
		"": false, "HTTPS_PROXY=http://proxy.test:3128": false, "PIP_INDEX_URL=https://u:p@mirror.test/simple": false,
		"HTTPS_PROXY=localhost:3128": true, "ALL_PROXY=socks5://proxy.test": true, "PIP_INDEX_URL=http://localhost:8081/simple": true,
	} {
		if got := fromHost(t, home(t, Environ([]string{setting}))).Attach != nil; got != want {
			t.Errorf("%q: forwarder is %v", setting, got)
		}
	}
}

func TestProxyOfMavenSettings(t *testing.T) {
	s := fromHost(t, home(t, nil, ".m2/settings.xml", `<settings><proxies><proxy><active>false</active><host>old.test</host></proxy>
		<proxy><host>proxy.test</host><nonProxyHosts>*.corp.test|nexus</nonProxyHosts></proxy></proxies></settings>`))
	if s.Env["HTTPS_PROXY"] != "http://proxy.test:8080" || !strings.HasSuffix(s.Env["NO_PROXY"], ",.corp.test,nexus") {
		t.Errorf("got %v", s.Env)
	}
}

func TestNpmScopesKeepTheirSpelling(t *testing.T) {
	const npmrc = "@My_Team:registry=https://mirror.test/npm/\n"
	if got := string(fromHost(t, home(t, nil, ".npmrc", npmrc)).Files["home/.npmrc"]); got != npmrc {
		t.Errorf("got %q", got)
	}
}

// Maven's own settings.xml, which people copy, names an address that stands for none.
func TestMavensBlockerIsNoMirrorOnTheHost(t *testing.T) {
	for _, mirror := range []string{
		"<mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url><blocked>true</blocked>",
		"<mirrorOf>dummy</mirrorOf><url>http://0.0.0.0/</url>",
		"<mirrorOf>old</mirrorOf><url>http://u:SECRET@localhost/</url><blocked>true</blocked>",
	} {
		s := fromHost(t, home(t, nil, ".m2/settings.xml", "<settings><mirrors><mirror><id>m</id>"+mirror+"</mirror></mirrors></settings>"))
		got := string(s.Files["home/.m2/settings.xml"])
		if s.Attach != nil || !strings.Contains(got, "<url>http://0.0.0.0/</url>") || strings.Contains(got, "<blocked>") != strings.Contains(mirror, "<blocked>") {
			t.Errorf("%s: forwarder is %v, and the settings are\n%s", mirror, s.Attach != nil, got)
		}
	}
}

func TestPropertiesOfMavenProfiles(t *testing.T) {
	s := fromHost(t, home(t, nil, ".m2/settings.xml", `<settings><profiles><profile><id>on</id>
		<properties><nexus.host>mirror.test</nexus.host><nexus.snapshots>false</nexus.snapshots></properties>
		<repositories><repository><id>r</id><url>https://${nexus.host}/maven</url><snapshots><enabled>${nexus.snapshots}</enabled></snapshots></repository></repositories>
		</profile></profiles><activeProfiles><activeProfile> on </activeProfile></activeProfiles></settings>`))
	if got := string(s.Files["home/.m2/settings.xml"]); !strings.Contains(got, "<url>https://mirror.test/maven</url>") || !strings.Contains(got, "<enabled>false</enabled>") {
		t.Errorf("got %s", got)
	}
}

func TestIndexesOfUvsPipSection(t *testing.T) {
	s := fromHost(t, home(t, nil, ".config/uv/uv.toml", "[pip]\nindex-url = 'https://mirror.test/simple'\nextra-index-url = ['https://mirror.test/more']\n"))
	if got := string(s.Files["home/.config/pip/pip.conf"]); got != "[global]\nindex-url = https://mirror.test/simple\nextra-index-url = https://mirror.test/more\n" {
		t.Errorf("got %q", got)
	}
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	const file, entry = ".config/sag/config.yaml", "repositories:\n- url: https://repo.test\n  "
	for _, c := range []struct{ file, content, env, want string }{
		{file, entry + "pasword: SECRET", "", "line 3: field pasword not found"},
		{file, entry + "netrc: SECRET", "", "line 3"},
		{file, entry + "password: *SECRET", "", "unknown anchor"},
		{file, entry + "username: u", "", "repository 1: give exactly one of"},
		{file, entry + "password_env: ABSENT", "", "ABSENT is not set"},
		{file, entry + "server: absent", "", `no server "absent"`},
		{file, entry + "netrc: true", "", "no password for machine repo.test"},
		{file, entry + "kind: ant", "", "must be maven or python"},
		{file, "repositories: [{url: 'https://u:SECRET@repo.test'}]", "", "url must hold no password"},
		{file, "repositories: [{url: repo.test}]", "", "starts with https://"},
		{file, "certificates: [absent.pem]", "", "absent.pem"},
		{file, "certificates: [config.yaml]", "", "holds no certificate"},
		{".m2/settings.xml", "<settings>\n<password>&SECRET</password>", "", "settings.xml: line 2"},
		{".cargo/config.toml", "token = SECRET", "", "config.toml"},
		{file, "", "HTTPS_PROXY=http://u:SECRET/x@proxy.test", "HTTPS_PROXY is not"},
		{file, "", "HTTPS_PROXY=http://SECRET:123#x@proxy.test", "HTTPS_PROXY is not"},
		{file, "", "PIP_INDEX_URL=https://u:SECRET%zz@mirror.test", "Python settings"},
		{file, "", "PIP_INDEX_URL=https://u:123/SECRET@mirror.test/simple", "Python settings"},
	} {
		_, err := FromHost(home(t, Environ([]string{c.env}), c.file, c.content))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s%s: got %v, want %q", c.content, c.env, err, c.want)
		}
	}
	if _, err := FromHost(Config{File: filepath.Join(t.TempDir(), "absent.yaml")}); err == nil {
		t.Error("a configuration file that is named and absent is no error")
	}
}

func TestOnlyCertificatesCross(t *testing.T) {
	_, ca := nettest.Protected(t, "", nil)
	certificate, _ := os.ReadFile(ca)
	block := func(kind string) string {
		return "-----BEGIN " + kind + "-----\nU0VDUkVU\n-----END " + kind + "-----\n"
	}
	config := home(t, nil, "both.pem", block("PRIVATE KEY")+string(certificate)+block("CERTIFICATE"), "ca.der", string(decodeCertificates(certificate)[0]))
	for _, file := range []string{"both.pem", "ca.der"} {
		config.Env = map[string]string{"NODE_EXTRA_CA_CERTS": filepath.Join(config.Home, file), "PIP_CERT": filepath.Join(config.Home, "ca.der")}
		if all := fromHost(t, config).Files["ca.pem"]; bytes.Count(all, certificate) != 1 || bytes.Contains(all, []byte("\nU0VDUkVU\n")) {
			t.Errorf("%s: ca.pem should have the certificate once, and no other block of the file", file)
		}
	}
}

func TestJavaReadsTheTrustStore(t *testing.T) {
	keytool, err := exec.LookPath("keytool")
	Need(t, err)
	_, ca := nettest.Protected(t, "", nil)
	s, dir := fromHost(t, Config{Env: map[string]string{"SSL_CERT_FILE": ca}}), t.TempDir()
	put(t, dir, "cacerts", string(s.Files["java/cacerts"]))
	out, err := exec.Command(keytool, "-list", "-storepass", "changeit", "-keystore", filepath.Join(dir, "cacerts")).CombinedOutput()
	if got, want := bytes.Count(out, []byte("trustedCertEntry")), len(decodeCertificates(s.Files["ca.pem"])); err != nil || got != want {
		t.Errorf("keytool lists %d of %d certificates: %v\n%.500s", got, want, err, out)
	}
}

func TestNetrcFindsItsMachineAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.OneOf(rapid.StringMatching(`[a-z#"\\ ]{1,8}`), rapid.SampledFrom([]string{"machine", "default", "password"}))
		gap := rapid.SampledFrom([]string{" ", "\t", "\r\n", " # machine m1 password no\n"})
		content, want := "", map[string]credential{"absent": {}}
		for i := range rapid.IntRange(0, 4).Draw(t, "machines") {
			name, c := fmt.Sprint("m", i), credential{word.Draw(t, "login"), word.Draw(t, "password")}
			content += fmt.Sprintf("machine %s%slogin %q%spassword %q\n", name, gap.Draw(t, "gap"), c.username, gap.Draw(t, "gap"), c.password)
			want[name] = c
		}
		for name, c := range want {
			if got := netrc(content+"default login anyone password any\n", name); got != c {
				t.Fatalf("%s: got %v, want %v", name, got, c)
			}
		}
	})
}

func FuzzSettings(f *testing.F) {
	for i := 0; i < len(company); i += 2 {
		f.Add(uint8(i/2), company[i+1])
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		config := home(t, map[string]string{"HTTPS_PROXY": "http://u:in-the-variable@proxy.test"}, company[int(which)*2%len(company)], content)
		if s, err := FromHost(config); strings.Contains(fmt.Sprint(texts(s), err), "in-the-variable") {
			t.Error("the proxy's password crossed")
		}
	})
}

func TestReferencesDoNotCarryTokens(t *testing.T) {
	s := fromHost(t, home(t, map[string]string{"HOST": "mirror.test", "TOKEN": "SECRET"}, ".npmrc", "registry=https://u:${TOKEN}@${HOST}/npm/\n"))
	if got := string(s.Files["home/.npmrc"]); got != "registry=https://mirror.test/npm/\n" {
		t.Errorf("got %q", got)
	}
}

func BenchmarkFromHost(b *testing.B) {
	config := home(b, companyEnv, company...)
	for b.Loop() {
		fromHost(b, config)
	}
}

// Need is testenv.Need. That package imports this one, so the external tests hand it in.
var Need func(testing.TB, error)
