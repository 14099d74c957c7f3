// Package system describes what belongs to no one language.
package system

import (
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

// servers matches the units of those that SAG runs as services.
const servers = `(?:postgresql|mysql|redis|mongod|rabbitmq)\S*`

// Describe describes the shell's own commands, make, and the services that any project may use.
func Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{tooling.Tool("just", "just", "just")},
		Packages: map[string]string{
			"cc": "apt:gcc", "gcc": "apt:gcc", "g++": "apt:g++", "c++": "apt:g++", "gfortran": "apt:gfortran", "clang": "apt:clang", "make": "apt:make", "pkg-config": "apt:pkg-config",
			"bison": "apt:bison", "flex": "apt:flex", "swig": "apt:swig", "nasm": "apt:nasm", "perl": "apt:perl",
			"unzip": "apt:unzip", "zip": "apt:zip", "xz": "apt:xz-utils", "bzip2": "apt:bzip2", "zstd": "apt:zstd", "curl": "apt:curl", "wget": "apt:wget", "rsync": "apt:rsync",
			"jq": "apt:jq", "rg": "apt:ripgrep", "bc": "apt:bc", "file": "apt:file", "patch": "apt:patch", "less": "apt:less", "ps": "apt:procps", "lsof": "apt:lsof", "gpg": "apt:gnupg", "openssl": "apt:openssl",
			"zsh": "apt:zsh", "fish": "apt:fish", "hg": "apt:mercurial", "svn": "apt:subversion", "sqlite3": "apt:sqlite3", "dot": "apt:graphviz", "pandoc": "apt:pandoc",
			"msgfmt": "apt:gettext", "envsubst": "apt:gettext-base", "xmllint": "apt:libxml2-utils", "ffmpeg": "apt:ffmpeg", "xvfb-run": "apt:xvfb apt:xauth", "shellcheck": "apt:shellcheck",
			"protoc": "conda:libprotobuf",
		},
		Runners: []tooling.Runner{makeRunner},
		Launchers: []tooling.Launcher{
			{Program: `env`, Valued: "-u --unset -C --chdir"},
			{Program: `sudo`, Valued: "-u -g"},
			{Program: `timeout`, Valued: "-s --signal -k --kill-after", Operands: 1},
			{Program: `xvfb-run`, Valued: "-s --server-args -n --server-num -f -e -w"},
			{Program: `exec|time|nohup|nice|stdbuf|setsid|dbus-run-session|catchsegv`, Valued: "-n"},
			{Program: `command`, Unless: "-v -V"},
			{Program: `xargs`, Indirect: true},
			{Program: `bash|sh|dash|zsh`, Valued: "-o -eo -euo -euxo", Unless: "-c"},
		},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^(?:echo|printf|ls|cat|pwd|env$|printenv|which|type|date|uname|df|du|free|nproc|lscpu|whoami|id|tree|true|:|head|tail|sort|` +
				// To a script of the project's, -v means "verbose".
				`git (?:status|log|show)|command -[vV]|\S+ (?:-m \S+ )?(?:--?version|-V+)$|(?:\S*/)?(?:make|gcc|g\+\+|cc|clang|ruby|php|perl|docker) -v$)(?: |$)`},
			{Purpose: tooling.Provides, Starts: `apt(?:-get)?|aptitude|apt-key|add-apt-repository|locale-gen|localedef|update-locale|dpkg-reconfigure|git submodule (?:-\S+ )*(?:update|init|sync)|git fetch`},
			{Purpose: tooling.Provides, Starts: `systemctl (?:start|enable --now) ` + servers + `|(?:service |init\.d/)` + servers + ` start`},
			{
				Purpose: tooling.Publishes,
				Starts: `codecov\S*|coveralls|csmacnz\.Coveralls|codacy\S*|cc-test-reporter|sonar-scanner|gh|hub|aws|s3cmd|s5cmd|rclone|azcopy|gsutil|gcloud|az|kubectl|helm|scp|sftp|ssh|netlify|vercel|firebase|surge|heroku|flyctl|wrangler|` +
					`rsync .*\S:\S*|git (?:-[cC] \S+ )*push|(?:docker|podman) (?:\S+ )?(?:push|login)|docker .*--push|gem push|anaconda(?: \S+)*? (?:publish|upload)`,
				Line: `codecov\.io|^(?:curl|wget) (?:.* )?(?:-T|--upload-file|-F|--form|-d|--data\S*|--json|--post-\S+|-X ?(?:POST|PUT|PATCH|DELETE)|--request (?:POST|PUT))(?: |$)`,
			},
			{Purpose: tooling.Lints, Starts: `pre-commit|prek|codespell|typos|yamllint|shellcheck|actionlint|markdownlint\S*|cspell|git diff .*--(?:exit-code|quiet)\S*`},
			{Purpose: tooling.Documents, Starts: `genhtml|lcov`},
			{Purpose: tooling.Unclear, Line: `^find .* -exec(?:dir)? (?:[^ ]+ )*\S*test`},
			{Purpose: tooling.Prepares, Line: `^(?:cd|pushd|popd|export|set|unset|source|\.|mkdir|chmod|touch|cp|mv|rm|ln|tar|zip|gzip|tee|find|grep|sed|awk|cut|tr|wc|sleep|exit|test|\[|git config)(?: |$)`},
		},
		Scripts: []tooling.Script{{Interpreter: `bash|sh|source|run|exec|xvfb-run|sudo|time|env`}},
		Files: tooling.Files{
			Configuration: `\.env(?:\.\w+)?|\.(?:bashrc|bash_profile|profile)`, Code: strings.Fields(".c .cc .cpp .h .hpp .o .a .so .zip .sh .mk"),
			Programs: `bash|sh|env|timeout|tee`, Generated: `build|out|dist`, Harmless: `\.log$`, Noise: `^/tmp/runner$|/\.git/index$`,
			Artifacts: `(?:^|/)(?:target|dist)/[^/]+\.(?:jar|war|zip|tar|tar\.gz|tgz)$`,
			Coverage:  `(?i)(?:^|/)(?:[^/]*(?:cobertura|coverage)[^/]*\.xml|lcov[^/]*\.info|[^/]*\.lcov|[^/]*cover[^/]*\.(?:out|txt|cov|info))$`,
		},
		Variables: tooling.Variables{
			Certificates: []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"},
			Steering:     `CONDA|MAMBA|GIT_|PERL5|CC$|CXX$|(C|CXX|CPP|LD)FLAGS$|CPATH$|LIBRARY_PATH$|\w*_PROXY$|LD_|BASH|SHELL|ENV$|IFS$|PS4$|PATH$|HOME$|XDG_|SAG_|GITHUB_(ENV|PATH|OUTPUT)$`,
			Harmless: map[string]tooling.Pattern{
				"TZ": `[\w/+-]+`, "LANG": `[\w.@-]+`, "LC_ALL": `[\w.@-]+`,
				"CFLAGS":   `(-W[\w=-]+|-I/usr/include/[\w/+-]+|-std=\w+|-fcommon|-O\d| )*`,
				"CXXFLAGS": `(-W[\w=-]+|-I/usr/include/[\w/+-]+|-std=[\w+]+|-fpermissive|-O\d| )*`,
			},
		},
		Reuse: reuse,
		Errors: []tooling.ErrorLine{
			{Hint: "error", Pattern: `^\S+:\d+(?::\d+)?: (?:fatal )?error`, Follows: 1},
			{Rank: 1, Hint: "not found", Pattern: `: (?:command )?not found$`},
			{Rank: 1, Hint: "not ok ", Pattern: `^\s*not ok \d+`},
			{Rank: 1, Hint: "FAIL", Pattern: `^ ?FAIL\s+\S`},
			{Rank: 1, Hint: "Error", Pattern: `^\s*(?:[\w.]+\.)?\w*Error(?: \[\w+\])?: `, After: `^\s*File ".+", line \d+|^\S+\.[cm]?[jt]sx?:\d+$`},
			{Rank: 1, Hint: "ssertion", Pattern: `:\d+: .*[Aa]ssertion .* failed`},
			{Rank: 2, Hint: "ERR", Pattern: `^\[ERROR\] +\S|^ERROR\b|^npm ERR! +\S|ERR_PNPM_`},
			{Rank: 2, Hint: "rror", Pattern: `^npm error +\S|^\s*[Ee]rror\b[: ]|: error: |^make.*\*\*\*`},
			{Rank: 2, Hint: "fatal", Pattern: `^fatal\b`},
			{Rank: 2, Hint: ": ", Pattern: `(?:No such file or directory|Permission denied|No space left on device)$`},
		},
		Actions: []tooling.Action{
			{Names: "awalsh128/cache-apt-pkgs-action", Apt: "inputs.packages"},
			{Names: "nick-fields/retry nick-invision/retry wandalen/wretry.action", Run: "inputs.command"},
			{Names: "coactions/setup-xvfb gabrielbb/xvfb-action", Apt: "'xvfb xauth'", Run: `inputs.run && format('xvfb-run -a {0}', inputs.run)`, Cwd: "inputs.working-directory"},
			{Names: "paambaati/codeclimate-action", Run: "inputs.coverageCommand"},
		},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: "Makefile", Shows: `(?m)^(build|compile)\s*:(?:[^=]|$)`, Command: "make $1", Own: true},
			{Purpose: tooling.Lints, File: "Makefile", Shows: `(?m)^(lint|vet|mypy|type-?check|(?:fmt|format)-check|check-(?:fmt|format))\s*:(?:[^=]|$)`, Command: "make $1", Own: true},
		},
		Apps: apps,
	}
}
