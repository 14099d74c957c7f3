package node

import (
	_ "embed" // the scripts
	"fmt"
	"slices"
	"strings"
	"time"

	"deps.dev/util/semver"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

//go:embed outputs.sh
var ownOutputs string

var toolchain = tooling.Toolchain{
	Name: "node", Alias: "nodejs", Programs: []string{"node", "npm", "npx"}, OnlyPrograms: true, Conda: []string{"nodejs=V"}, Default: "22",
	Probe: "node --version", Env: map[string]string{"npm_package_config_node_gyp_nodedir": "$home"},
	Bin: ".npm-global/bin", Caches: []string{".npm/_cacache", ".cache/yarn", ".yarn/berry/cache", ".cache/pnpm", ".cache/node/corepack"}, OwnOutputs: ownOutputs, Activate: activate,
	Export: func(_, _ string) ([]string, map[string]string) {
		return nil, map[string]string{"NODE_EXTRA_CA_CERTS": tooling.SystemCertificates}
	},
	Releases: tooling.Releases{
		First: 10, Date: "2018-05-05", Days: 182.62, Yearly: 26, Oldest: 10, Available: []int{22, 24, 20, 18, 26, 25, 16, 14, 17, 15, 12, 13, 10, 11, 8, 6}, Ranges: semver.NPM, Named: named,
	},
	VersionFiles: []tooling.VersionFile{
		{Name: ".nvmrc", Pins: true},
		{Name: "package.json", Range: true, Patterns: []tooling.Pattern{`"volta"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)"`, `"engines"\s*:\s*\{[^}]*"node"\s*:\s*"([^"]+)"`}},
	},
	Input: true, Image: `(?:^|/)node:(\d[\d.]*|lts)`, Setup: `^nvm (?:install|use)(?: --(?:[^l]|l[^t])\S*)* (?:--)?([^-\s]\S*)`,
}

// codenames are the long-term releases from 4 on.
var codenames = []string{"argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton"}

func named(name string, r tooling.Releases, date time.Time) int {
	switch i := slices.Index(codenames, strings.TrimPrefix(name, "lts/")); {
	case name == "node":
		return r.At(date)
	case !strings.HasPrefix(name, "lts"):
		return 0
	case i >= 0:
		return 4 + 2*i
	}
	// A release gets long-term support half a year on: once only an even one, and now each.
	n := r.At(date.AddDate(0, -6, 0)) + 1
	for range min(tooling.Pattern(`/-(\d+)`).Number(name), n) + 1 {
		if n--; n < r.Yearly {
			n &^= 1
		}
	}
	return n
}

// manager returns a package manager that comes from the registry. No code of its own runs while it is installed.
func manager(name, usual string, programs ...string) tooling.Toolchain {
	commands := func(version, prefix string) []string {
		published := name
		if name == "yarn" && tooling.Pattern(`^\d+`).Number(version) > 1 {
			published = "@yarnpkg/cli-dist"
		}
		all := []string{
			tooling.CondaCreate(prefix, "nodejs=22"),
			fmt.Sprintf("PATH=%[1]s/bin:$PATH npm install -g --ignore-scripts --no-fund --prefix %[1]s %s@%s", prefix, published, version),
		}
		if name == "pnpm" && tooling.Pattern(`^\d+`).Number(version) >= 12 {
			// Its script would put the native program in the place of a text.
			all = append(all, fmt.Sprintf(`find %[1]s/lib/node_modules -path '*/@pnpm/exe.linux-*/pnpm' ! -path '*-musl/*' -exec install {} %[1]s/lib/node_modules/pnpm/pnpm \;`, prefix))
		}
		return all
	}
	return tooling.Toolchain{
		Name: name, Programs: programs, OnlyPrograms: true, Default: usual, Probe: name + " --version", Setup: tooling.Pattern(`^corepack .* ` + name + `@(\d\S*)`),
		Source: &tooling.Source{Name: "the npm registry", Suffix: "+npm", Lacks: `ETARGET`, Commands: commands},
	}
}

func activate(nodes []ledger.Installation) (map[string]string, string) {
	// Left alone, pnpm keeps its store beside the project, on the same file system.
	const store, prefix = sandbox.Dependencies + "/pnpm-store", sandbox.Home + "/.npm-global"
	// Corepack goes where "corepack enable" can write beside it.
	corepack := shell.Quote(nodes[0].Home + "/bin/corepack")
	env := map[string]string{"NPM_CONFIG_PREFIX": prefix, "PNPM_HOME": prefix + "/bin", "pnpm_config_store_dir": store}
	// The node-gyp of npm 10 and before finds the headers only by this name, of which later ones warn.
	if tooling.Pattern(`^(\d+)`).Number(nodes[0].Version) < 24 {
		env["npm_config_nodedir"] = nodes[0].Home
	}
	return env,
		shell.Line("put_line", ".config/pnpm/rc", "store-dir=", "store-dir="+store) +
			fmt.Sprintf("mkdir -p %[1]s/{bin,lib}; [ ! -e %[2]s ] || ln -sf %[2]s %[1]s/bin", prefix, corepack)
}
