package git

import (
	"bytes"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/sag/sag/internal/lazy"
)

// The patterns below are those of path.Match, in lower case.
var (
	// credentialNames are files and folders that exist to hold credentials.
	credentialNames = []string{
		".env*", "*.env", ".netrc", "_netrc", "netrc", ".pypirc", ".pgpass", ".git-credentials", ".htpasswd", ".vault-token", ".vault_pass*", ".s3cfg",
		".ssh", ".aws", ".azure", ".gnupg", ".kube", "kubeconfig", "*.kubeconfig", "*.tfstate", "*.tfstate.*",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk", "master.key",
		"*.ppk", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.keytab", "*.kdbx",
		"credentials.json", "credentials.toml", "client_secret*.json",
	}
	// loginNames are files in which any password is a real one, and which may as well hold only options.
	loginNames = []string{
		".*rc", ".*rc.yml", "*.cnf", "pip.conf", "pip.ini", "settings*.xml", "gradle.properties", "local.properties", "nuget.config",
		"auth.*", "credentials*", "secret*", ".secret*", "*.tfvars", "*.tfvars.json", ".dockercfg", "bunfig.toml", "uv.toml",
	}
	// buildNames say how a project is built. Their passwords are those of the services that its tests start.
	buildNames = []string{
		".github", ".circleci", ".gitlab-ci.yml", ".travis.yml", "compose.y*ml", "docker-compose.y*ml", "makefile", "dockerfile*",
		"package.json", "*.lock", "*-lock.*", "pom.xml", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini",
	}
	// backupEndings mark a copy that an editor or a person has kept.
	backupEndings = []string{"~", ".bak", ".backup", ".old", ".orig", ".save"}
	// packageFolders hold other people's published code, and are too large to read twice.
	packageFolders = []string{"node_modules", "site-packages"}

	template     = lazy.Compile(`(^|[._-])(example|sample|template|tmpl|tpl|dist)\d*(\.[a-z]+)?$`)
	dotenv       = lazy.Compile(`^\.env([._-]|$)|\.env$`)
	forTests     = lazy.Compile(`(^|[._-])(tests?|testing|e2e|ci)([._-]|$)`)
	fixture      = lazy.Compile(`(^|/)_*(tests?|testing|specs?|fixtures?|examples?|samples?|vendor|test[_-]?(data|certs?|keys?|fixtures|resources))_*/`)
	testCode     = lazy.Compile(`^test_.*\.py$|(tests?\.(java|kt)|[._](test|spec)\.(go|py|rs|rb|[cm]?[jt]sx?))$`)
	inTestFolder = lazy.Compile(`(^|/)_*(tests?|specs?)_*/.*\.(py|rs|rb|go|java|kt|php|sh|[cm]?[jt]sx?)$`)
	// settingsFile has no source code among its endings: there, "token = …" is a statement.
	settingsFile = lazy.Compile(`^\.?[^.]*$|\.(json|ya?ml|toml|ini|cfg|cnf|conf|config|properties|xml|txt|tfvars|sh|local|bak)$`)
	// envFile matches names such as env.production and prod.env.old, and code those such as env.py.
	envFile = lazy.Compile(`(^|[._-])env(rc)?([._~-]|$)`)
	code    = lazy.Compile(`\.(py|pyi|rs|rb|go|java|kts?|groovy|gradle|scala|swift|php|cs|exs?|[ch](pp)?|cc|lua|pl|[cm]?[jt]sx?)$`)
	prose   = lazy.Compile(`\.(md|rst|adoc|html)$`)
)

// maxScan is how much of a file is searched for credentials, in bytes.
const maxScan = 1 << 20

var scanBuffers = sync.Pool{New: func() any { return new([maxScan]byte) }}

// holdsCredentials reports whether an untracked file must stay on the host. name is its place in
// the tree, and read returns its text, or is nil if it is no regular file.
//
// In a folder without commits nothing is tracked, so there a test's code always enters, and the
// keys and passwords in its folders count as fixtures. What a provider has issued does not.
// The variables of its tests, as in .env.test, are judged by their content.
func holdsCredentials(name string, read func() []byte, uncommitted bool) bool {
	name = strings.ToLower(name)
	for _, ending := range backupEndings {
		if path.Base(name) != ending {
			name = strings.TrimSuffix(name, ending)
		}
	}
	parts, base := strings.Split(name, "/"), path.Base(name)
	inPackage := slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(packageFolders, part) })
	isCredentialName := matchesAny(credentialNames, parts...)
	// Most files need none of the patterns below, which take longer than reading them.
	if !isCredentialName && (inPackage || read == nil || !hasMark(read())) {
		return false
	}
	isTemplate := template.MatchString(base)
	isFixture := inPackage || uncommitted && fixture.MatchString(name)
	isTestSettings := uncommitted && !inPackage && dotenv.MatchString(base) && !strings.HasSuffix(base, ".local") && (isFixture || forTests.MatchString(base))
	switch {
	case isTestSettings && !isTemplate && !matchesAny(credentialNames, parts[:len(parts)-1]...):
		return read == nil || secretSearch{keys: true, passwords: true, placeholders: true}.finds(read())
	case !isTemplate && strings.Contains("/"+name, "/.env"), !isTemplate && !isFixture && isCredentialName:
		return true
	case inPackage || read == nil || uncommitted && testCode.MatchString(base):
		return false
	}
	search := secretSearch{keys: !isFixture, placeholders: isTemplate || isFixture || prose.MatchString(base)}
	if !search.placeholders && !matchesAny(buildNames, parts...) {
		isSettings := settingsFile.MatchString(base) || envFile.MatchString(base) && !code.MatchString(base)
		search.passwords = isSettings
		search.weakPasswords = isSettings && !strings.HasSuffix(base, ".sh") && matchesAny(loginNames, base)
	}
	return search.finds(read())
}

// HeldBackTests returns the untracked files that were held back and may hold tests.
func (s *Source) HeldBackTests() []string {
	return slices.DeleteFunc(slices.Clone(s.heldBack), func(name string) bool {
		name = strings.ToLower(name)
		return !testCode.MatchString(path.Base(name)) && !inTestFolder.MatchString(name)
	})
}

// byFolder names a folder such as .ssh once, in place of its files.
func byFolder(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		parts := strings.Split(name, "/")
		isNamed := func(folder string) bool { return matchesAny(credentialNames, strings.ToLower(folder)) }
		if n := slices.IndexFunc(parts[:len(parts)-1], isNamed); n >= 0 {
			names[i] = path.Join(parts[:n+1]...) + "/"
		}
	}
	return slices.Compact(names)
}

func matchesAny(patterns []string, names ...string) bool {
	for _, pattern := range patterns {
		// Most names lack the pattern's first or last character, which is quick to see.
		first, last := pattern[0], pattern[len(pattern)-1]
		for _, name := range names {
			if first != '*' && first != name[0] || last != '*' && last != name[len(name)-1] {
				continue
			}
			if ok, _ := path.Match(pattern, name); ok {
				return true
			}
		}
	}
	return false
}

// probe is how much of a file tells whether it is binary, as in git.
const probe = 8000

// readText returns the start of a file, or nothing if it is binary, and the first bytes as they
// are. A file that cannot be read cannot be copied either.
func readText(file string, buffer []byte) (text, start []byte) {
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	defer f.Close()
	n, _ := io.ReadAtLeast(f, buffer[:probe], 1)
	start = buffer[:n]
	isUTF16 := bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff"))
	if !isUTF16 && bytes.IndexByte(start, 0) >= 0 {
		return nil, start
	}
	if n == probe {
		more, _ := io.ReadFull(f, buffer[n:])
		n += more
	}
	if isUTF16 { // Credentials are ASCII.
		return bytes.ReplaceAll(buffer[:n], []byte{0}, nil), start
	}
	return buffer[:n], start
}
