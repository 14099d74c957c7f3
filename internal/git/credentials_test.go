package git

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// These are put together here, so that this file is not taken for credentials.
const (
	pemKey   = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEowIBAAKCAQEAtide\n-----END RSA PRIVATE KEY-----\n"
	hubToken = "ghp" + "_R8m2Qw7Lk4Zp9Tn3Vb6Hs1Jd5Fg8Yc2Xe7Ua"
)

var credentialFiles = map[string]string{
	"conf/env.prod": "export DB_PASSWORD=Zq81kd92ksla\n", "prod.env.old": "A=1\n", "staging.envrc": "API_TOKEN=Zq81kd92ksla1\n", "conf/netrc": "machine a\n", "settings.yml~": "password: Zq81kd92ksla\n",
	"id_rsa": "x", ".netrc": "x", ".pypirc": "x", "credentials.json": "{}", "prod.env": "A=1", "infra/terraform.tfstate": "{}",
	"infra/terraform.tfstate.backup": "{}", ".aws/config": "x", "Release.JKS": "\x00", "tests/.env": "SECRET=k7Rt2mZk4wXb",
	".env.test.local": "A=1", ".env.production": "A=1", ".env.ci": "TOKEN=" + hubToken, ".aws/test.env": "A=1",
	".npmrc":             "//registry.example.test/:_authToken=sesame\n",
	"web/.yarnrc.yml":    "npmAuthToken: \"sesame\"\r\n",
	"settings.xml":       "<server><password>sesame</password></server>",
	"gradle.properties":  "repoPassword = sesame",
	"pip.conf":           "index-url = https://me:sesame@mirror/simple",
	"deploy":             pemKey,
	"windows.pem":        "\xef\xbb\xbf" + strings.ReplaceAll(pemKey, "\n", "\r\n"),
	"powershell.txt":     "\xff\xfe" + strings.Join(strings.Split(hubToken, ""), "\x00") + "\x00",
	"account.json":       `{"key": "` + strings.ReplaceAll(pemKey, "\n", `\n`) + `"}`,
	"notes.md":           strings.Repeat("words ", 20_000) + hubToken,
	"upload.py":          "TOKEN = '" + hubToken + "'",
	"filled.env.example": "TOKEN=" + hubToken,
	"tests/token.txt":    hubToken,
	"keys.csv":           "AKIA" + "Q7RT2MZK4WXB6PLD,x",
	"cloud.ini":          "aws_secret_access_key = k7Rt2mZk4wXb6pLdq7Rt2mZk4wXb6pLd",
	"database.yml":       "url: postgres://app:sesame@db.example.test/app",
	"login":              "machine example.test\nlogin me\npassword s3same-s3same\n",
	"run/config.json":    `{"auths": {"example.test": {"auth": "bWU6c2VzYW1l"}}}`,
}

var harmlessFiles = map[string]string{
	"app/~": "x", ".old": "x",
	"env.py":                   "token = read_token2()\n",
	"app/.npmrc":               "save-exact=true\nalways-auth=true\n//registry.example.test/:_authToken=${NPM_TOKEN}\n",
	"app/gradle.properties":    "org.gradle.jvmargs=-Xmx2g\nsigning.password=\n",
	"app/settings.xml":         "<password>${env.PASSWORD}</password>",
	".env.example":             "PASSWORD=changeme123\nTOKEN=ghp_" + strings.Repeat("x", 36),
	"example.env":              "A=1",
	"credentials.sample.json":  `{"password": "secret123"}`,
	"id_rsa.pub":               "ssh-rsa AAAAB3Nza",
	"ca.pem":                   "-----BEGIN CERTIFICATE-----\nMIIB\n",
	"credentials.py":           "password = read_password2(user)\nHEADER = '-----BEGIN PRIVATE KEY-----'\n\ndef f(): pass",
	"credentials/store.go":     "token := sha256.Sum(key)",
	"README.md":                "export KEY=AKIA" + "IOSFODNN7EXAMPLE",
	".github/workflows/ci.yml": "env:\n  SA_PASSWORD: Passw0rd1",
	"docker-compose.yml":       "POSTGRES_PASSWORD: postgres1",
	"package-lock.json":        `{"auth-token": "5.0.2-beta1"}`,
	"config.yml":               "url: postgres://app:app@localhost/app\nkey: cache-v1-linux\npassword: Password\ntoken_url: https://example.test/v2",
	"node_modules/tls/key.pem": pemKey,
}

var fixtureFiles = map[string]string{
	"tests/certs/server.key": pemKey, "src/test/resources/store.jks": "\x00", "pkg/testdata/id_rsa": pemKey, "pkg/tls_test.go": "`" + pemKey + hubToken + "`",
	"spec/database.yml": "password: s3same-s3same", ".env.test": "PORT=1\nDB_PASSWORD=postgres", "spec/.env": "A=1", "e2e.env": "A=1",
}

func names(sets ...map[string]string) string {
	var all []string
	for _, set := range sets {
		all = slices.AppendSeq(all, maps.Keys(set))
	}
	slices.Sort(all)
	return strings.Join(all, "\n")
}

func TestUntrackedCredentialsStayOut(t *testing.T) {
	for name, c := range map[string]struct {
		before, location, at string
		fixturesEnter        bool
	}{
		"work tree":   {"", "/app", "", false},
		"subfolder":   {"mv app/.git .; git add app/keep; git commit -qm moved", "/app", "", false},
		"submodule":   {"git init -q; git add app 2>&1; git commit -qm outer", "", "app/", false},
		"outside git": {"rm -rf app/.git", "/app", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			sh(t, dir, "git init -q app; (cd app; echo x >keep; git add keep; git commit -qm one)\n"+c.before)
			for _, set := range []map[string]string{credentialFiles, harmlessFiles, fixtureFiles} {
				must(0, writeFiles(dir+"/app", set))
			}
			enter, held := []map[string]string{harmlessFiles, {"keep": ""}}, []map[string]string{credentialFiles}
			if c.fixturesEnter {
				enter = append(enter, fixtureFiles)
			} else {
				held = append(held, fixtureFiles)
			}
			s, _ := checkout(t, Request{Location: dir + c.location})
			prefixed := func(lines string) string { return c.at + strings.ReplaceAll(lines, "\n", " "+c.at) }
			equal(t, "files", filesOf(t, s), prefixed(names(enter...)))
			equal(t, "held back", strings.Join(slices.Sorted(slices.Values(s.heldBack)), " "), prefixed(names(held...)))
			equal(t, "a note names them", strings.Contains(strings.Join(s.Notes(), ""), c.at+".npmrc, "), true)
			_, err := fs.Stat(s.FS(), c.at+".npmrc")
			equal(t, "hidden from the planner", os.IsNotExist(err), true)
		})
	}
}

func TestTrackedKeysEnter(t *testing.T) {
	dir := project(t)
	must(0, writeFiles(dir, map[string]string{"id_rsa": pemKey}))
	sh(t, dir, "git add id_rsa; git commit -qm key; cp id_rsa mine; mkdir .ssh; touch .ssh/a .ssh/b")
	s, _ := checkout(t, Request{Location: dir})
	equal(t, "files", filesOf(t, s), ".gitignore id_rsa lib/a.txt link run.sh")
	equal(t, "dirty", s.Repository().Dirty, false)
	equal(t, "named", strings.Contains(s.Notes()[0], "held back: .ssh/, mine. "), true)
}

func TestMirrorsArePrivate(t *testing.T) {
	cache := t.TempDir()
	checkout(t, Request{Location: newServer(t).publish(t, project(t), "open/tide"), CacheDir: cache})
	equal(t, "open to others", sh(t, cache, "find git -perm -040 -o -perm -004"), "")
}

func FuzzATokenIsFoundAfterAnyText(f *testing.F) {
	for _, text := range credentialFiles {
		f.Add([]byte(text[:min(len(text), 200)]))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		search := secretSearch{keys: true, passwords: true}
		search.finds(text)
		equal(t, "found", search.finds(slices.Concat(text, []byte("\n"+hubToken))), true)
	})
}

func TestEncodedDataIsNoCredential(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, 8<<20)
	for i := range data {
		data[i] = (encoded + "/")[random.IntN(64)]
	}
	equal(t, "found", secretSearch{keys: true, passwords: true}.finds(data), false)
}

func BenchmarkSecretSearch(b *testing.B) {
	text := bytes.Repeat(must(os.ReadFile("source.go")), 100)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		secretSearch{keys: true}.finds(text)
	}
}
