package system

import (
	"path"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Failures returns the failures that are no ecosystem's own. They are looked for after those.
func Failures() []tooling.Failure {
	return append([]tooling.Failure{
		{
			Name: "disk-full", Signatures: []string{`No space left on device`, `ENOSPC: no space`}, Outside: true,
			Cause: "The disk is full", Next: "Free some space, for example with `sag prune`, and run again.",
		},
		{
			Name: "certificate", Outside: true,
			Signatures: []string{`PKIX path building failed`, `CERTIFICATE_VERIFY_FAILED`, `signed by unknown authority`, `SELF_SIGNED_CERT_IN_CHAIN`, `UNABLE_TO_GET_ISSUER_CERT`, `invalid peer certificate`},
			Cause:      "A server's certificate is not trusted", Next: "Add your company's CA under `certificates` in ~/.config/sag/config.yaml.",
		},
		{
			Name: "proxy-password", Signatures: []string{`Proxy Authentication Required`, `status code: 407`}, Outside: true,
			Cause: "The proxy wants a password", Next: "Put it in HTTPS_PROXY (http://user:password@host:port) and check it with `sag doctor`.",
		},
		{
			Name: "repository-refused", Outside: true,
			Signatures: []string{
				`Could not transfer .*(?:status code: |Status: |HTTP Status )40[13]`, `Received status code 40[13] from server`, `code E40[13]\b`, `ERR_PNPM_FETCH_40[13]`,
				`HTTP error 40[13] while getting`, `401 Error, Credentials not correct`, `User for \S+: `, `lack of valid authentication credentials`, `reading \S+: 40[13] `, `sag-forwarder`,
			},
			Cause: "The package repository refused the request",
			Next: "If it needs a password, name it under `repositories` in ~/.config/sag/config.yaml (see docs/networks.md) and check it with `sag doctor`; " +
				"the build gets its packages and never the password.",
		},
		{
			Name: "missing-program",
			Signatures: []string{
				`: line \d+: ([\w.+-]+): command not found`, `sh: (?:\d+: )?([\w.+-]+): (?:command )?not found`, `make(?:\[\d+\])?: ([\w.+-]+): (?:No such file or directory|Command not found)`,
				`env: \W*([\w.+-]+)\W*: No such file`, `Cannot run program "([\w.+-]+)"`, `exec: "([\w.+-]+)": executable file not found`, "linker `(cc)` not found",
				`error: command '([\w.+-]+)' failed: No such file`, `spawn ([\w.+-]+) ENOENT`, "is `(\\w+)` not installed", "Could not find `(protoc)`",
			},
			Cause: "The program $1 is not installed", Next: "Name the package that provides $1 in .hangar/environment.yaml.",
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Provide(in.Detail) },
		},
		{
			Name: "missing-header", Signatures: []string{`fatal error: '?([\w./+-]+\.h(?:pp)?)'?:? (?:No such file|file not found)`},
			Cause: "The C header $1 is not installed", Next: "Name the package that provides $1 in .hangar/environment.yaml.",
			Repair: library,
		},
		{
			Name: "missing-library",
			Signatures: []string{
				`cannot find -l([\w.+-]+)`, `lib([\w.+-]+?)\.so[\d.]*: cannot open shared object file`, `Package '?([\w.+-]+)'?,? (?:was not found in the pkg-config|required by .* not found)`,
				"The system library `([\\w.+-]+)` required", `Could not find directory of (OpenSSL)`, `Error: (pg_config) executable not found`, `Please make sure the (libxml2) and libxslt development`,
				`Command 'pkg-config --exists ([\w.+-]+)' returned non-zero`, `No package '([\w.+-]+)' found`, `\n  Could NOT find (\w+)`, `package configuration file provided by\s+"(\w+)"`,
				`ERROR: Dependency "([\w.+-]+)" not found`, `ERROR: C\S* (?:shared or static )?library '([\w.+-]+)' not found`,
			},
			Cause: "The system library $1 is not installed", Next: "Name the package that provides $1 in .hangar/environment.yaml.",
			Repair: library,
		},
		{
			Name: "missing-locale",
			Signatures: []string{
				`unsupported locale setting`, `cannot change locale`, `_S_create_c_locale name not valid`, `Setting locale failed`, `Cannot set LC_\w+ to default locale`,
			},
			Cause: "A locale is not installed", Next: "Name the package locales-all in .hangar/environment.yaml.",
			Repair: func(tooling.Incident) *ledger.Repair { return tooling.Install("apt:locales-all") },
		},
		{
			Name: "network-fault", Outside: true,
			Signatures: []string{
				`Could not transfer .*(?:Connection reset|timed out|Premature end|failed to respond|status code: (?:50[234]|429))`, `Received status code (?:50[234]|429) from server`,
				`> (?:Connection reset|Read timed out)`, `ReadTimeoutError`, `IncompleteRead`, `too many 50\d error responses`, `HTTP status server error`,
				`code (?:ECONNRESET|ETIMEDOUT|EAI_AGAIN|E50[234])\b`, `ERR_SOCKET_TIMEOUT`, `ESOCKETTIMEDOUT`, `TLS handshake timeout`, `reading \S+: 50[234] `, `spurious network error`,
			},
			Cause: "A download broke off", Next: "Check the network with `sag doctor`, and run again.",
			Repair: func(tooling.Incident) *ledger.Repair {
				return &ledger.Repair{Kind: ledger.RepairRetry, Reason: "tries again"}
			},
		},
		{
			Name: "unreachable-host", Outside: true,
			Signatures: []string{
				`UnknownHostException: ([\w.-]+)`, `Could not resolve host: ([\w.-]+)`, `Unknown host '?([\w.-]+)`, `getaddrinfo (?:ENOTFOUND|EAI_AGAIN) ([\w.-]+)`, `dial tcp: lookup ([\w.-]+)`,
				`Failed to resolve '([\w.-]+)'`, `unable to access 'https?://([\w.-]+)`, `unable to resolve host address \W+([\w.-]+)`, `Could not (?:GET|HEAD) 'https?://([\w.-]+)`,
				`Could not transfer \w+ \S+ from/to \S+ \(https?://([\w.-]+)`, `error sending request for url \(https?://([\w.-]+)`,
				`Error fetching URL: https?://([\w.-]+)`, `Failed to connect to ([\w-]+\.[a-z][\w.-]+)`,
			},
			Cause: "The host $1 could not be reached from the sandbox", Next: "Allow $1 on this network, or name a mirror or proxy for it (see docs/networks.md), and check with `sag doctor`.",
		},
		{
			Name: "unreachable-address", Outside: true,
			Signatures: []string{`Name or service not known`, `Temporary failure in name resolution`, `Network is unreachable`, `failed to lookup address information`},
			Cause:      "Something that the step runs needs a host that the sandbox cannot reach",
			Next:       "The step's output shows what asked for it. Run where the internet is open, or name a proxy (see docs/networks.md).",
		},
		{
			Name: "needs-docker", Signatures: []string{`Could not find a valid Docker environment`, `Cannot connect to the Docker daemon`, `docker(?:-compose)?: (?:command )?not found`, `Error while fetching server API version`, `Could not find a working container runtime`}, Outside: true,
			Cause: "The tests start containers, and the sandbox gives them no Docker engine", Next: "Pin steps that need none with --acceptance-task-file.",
		},
		{
			Name: "killed", Signatures: []string{`: line \d+: +\d+ Killed`, `signal: killed`, `signal: 9, SIGKILL`, `Process Exit Code: 137`, `exit value 137`, `daemon disappeared unexpectedly`}, Outside: true,
			Cause: "A process was killed, most likely for lack of memory", Next: "Raise SAG_MEMORY, or run on a larger machine.",
		},
	}, appFailures()...)
}

// libraries has, for each Debian package, the headers, libraries and pkg-config names that it provides.
var libraries = map[string]string{
	"zlib1g-dev": "zlib z", "libbz2-dev": "bzlib bz2", "liblzma-dev": "lzma", "libzstd-dev": "zstd", "liblz4-dev": "lz4", "libsnappy-dev": "snappy snappy-c",
	"libssl-dev": "openssl ssl crypto", "libffi-dev": "ffi", "libsodium-dev": "sodium", "libgmp-dev": "gmp", "libkrb5-dev": "krb5 gssapi", "libsasl2-dev": "sasl", "libldap-dev": "ldap lber",
	"libxml2-dev libxslt1-dev": "xml xml2 xml-2.0 xslt", "libyaml-dev": "yaml", "libexpat1-dev": "expat", "libpcre2-dev": "pcre2", "libicu-dev": "unicode icu-uc", "libmagic-dev": "magic",
	"libpq-dev": "pq pq-fe pg_config", "libmariadb-dev": "mysql mysqlclient mariadb", "libsqlite3-dev": "sqlite3", "unixodbc-dev": "sql odbc", "libhdf5-dev": "hdf5",
	"libjpeg-dev": "jpeglib jpeg", "libpng-dev": "png", "libfreetype-dev": "ft2build freetype freetype2", "libfontconfig-dev": "fontconfig", "libcairo2-dev": "cairo", "libgraphviz-dev": "graphviz",
	"libcurl4-openssl-dev": "curl", "libpcap-dev": "pcap", "libzmq3-dev": "zmq", "libuv1-dev": "uv", "libevent-dev": "event event2", "libgit2-dev": "git2", "libboost-dev": "boost",
	"libreadline-dev": "readline", "libncurses-dev": "ncurses curses", "uuid-dev": "uuid", "libudev-dev": "udev", "libdbus-1-dev": "dbus dbus-1", "libusb-1.0-0-dev": "usb usb-1.0",
	"libglib2.0-dev": "glib glib-2.0 gthread-2.0", "libgl-dev": "gl", "libegl-dev": "egl", "libx11-dev": "x11", "libxext-dev": "xext", "libxrender-dev": "xrender", "libxtst-dev": "xtst", "libxi-dev": "xi",
	"libgtest-dev libgmock-dev": "gtest gmock gtest_main", "catch2": "catch2", "doctest-dev": "doctest", "libcmocka-dev": "cmocka", "check": "check", "libcunit1-dev": "cunit", "libcppunit-dev": "cppunit",
	"libcriterion-dev": "criterion", "libbenchmark-dev": "benchmark", "libfmt-dev": "fmt", "libeigen3-dev": "eigen eigen3", "nlohmann-json3-dev": "nlohmann nlohmann_json", "libjansson-dev": "jansson",
	"libasound2-dev": "alsa asound", "libsndfile1-dev": "sndfile", "portaudio19-dev": "portaudio", "libopenblas-dev": "openblas blas cblas lapack", "libgeos-dev": "geos_c", "libgomp1": "gomp",
}

func library(in tooling.Incident) *ledger.Repair {
	name, _, _ := strings.Cut(strings.ToLower(in.Detail), "/")
	if path.Ext(name) == ".h" {
		name = strings.TrimSuffix(name, ".h")
	}
	for packages, names := range libraries {
		if strings.Contains(" "+names+" ", " "+strings.TrimPrefix(name, "lib")+" ") {
			return tooling.Install(strings.Fields("apt:" + strings.ReplaceAll(packages, " ", " apt:"))...)
		}
	}
	return nil
}
