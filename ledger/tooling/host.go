package tooling

// A Host is the user's machine, from whose settings those of a sandbox are written anew, without any credential.
type Host interface {
	Getenv(name string) string
	// Path joins a folder, which may be "~", and a name. It is "" if the folder is unknown.
	Path(dir, name string) string
	// ConfigFiles lists where Windows, macOS and XDG keep a user's file.
	ConfigFiles(name string) []string
	// ReadINI, ReadTOML and ReadYAML, which also takes JSON, read those of the files that exist; the later ones prevail. A key in a section is "section.key".
	ReadINI(files ...string) map[string]string
	ReadTOML(v any, files ...string)
	ReadYAML(v any, files ...string)
	// Expand puts the user's variables into a setting.
	Expand(setting string) string

	// Mirror returns the address at which a sandbox reaches a repository, or "". Every address must go through it: it keeps passwords on the host.
	Mirror(tool, address string) string
	// Repositories returns such addresses for the repositories of a kind in SAG's configuration file.
	Repositories(kind string) []string
	// HasPassword reports whether the host adds a password to what a sandbox asks of such an address.
	HasPassword(address string) bool
	// Proxy returns the sandbox's proxy for HTTPS, or "".
	Proxy() string

	// Trust adds a file of certificates.
	Trust(file string)
	// Setenv sets a variable in the sandbox. Write and WriteTOML write a file in its home.
	Setenv(name, value string)
	Write(name, content string)
	WriteTOML(name string, v any)
}
