package conda

import (
	_ "embed" // the script

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// root is the base environment, and holds the others.
const root = sandbox.Home + "/.conda"

const managers = `(?:conda|mamba|micromamba)`

//go:embed activate.sh
var prepareHome string

var (
	conda      = manager("conda", []string{"conda=V", "mamba"}, "conda", "mamba")
	micromamba = manager("micromamba", []string{"micromamba=V"}, "micromamba")
	pixi       = manager("pixi", []string{"pixi=V"}, "pixi")
)

// manager returns a program that makes environments. Those of conda, mamba and micromamba are each other's too.
func manager(name string, specs []string, programs ...string) tooling.Toolchain {
	t := tooling.Toolchain{
		Name: name, Programs: programs, OnlyPrograms: true, Conda: specs, Probe: name + " --version", Brings: []string{"python"},
		Bin: ".pixi/bin", Caches: []string{".cache/rattler"},
		Activate: func(installed []ledger.Installation) (map[string]string, string) {
			return nil, "conda=" + shell.Quote(installed[0].Home) + " micromamba=" + sandbox.Micromamba + "\n" + prepareHome
		},
	}
	if name == "pixi" {
		return t
	}
	t.Bin, t.Caches = ".conda/bin", []string{".conda/pkgs", ".cache/conda", ".cache/pip"}
	t.Env = map[string]string{
		"CONDA": root, "CONDA_ROOT_PREFIX": root, "MAMBA_ROOT_PREFIX": root, "CONDA_ALWAYS_YES": "true", "MAMBA_ALWAYS_YES": "true",
		"CONDA_NOTIFY_OUTDATED_CONDA": "false", "CONDA_AUTO_UPDATE_CONDA": "false",
	}
	t.Export = func(_, _ string) ([]string, map[string]string) {
		return []string{"mkdir -p " + root + "/conda-meta", "touch " + root + "/conda-meta/history", "echo '{channels: [conda-forge], default_channels: [conda-forge]}' >" + root + "/.condarc"},
			map[string]string{"CONDA_SSL_VERIFY": tooling.SystemCertificates, "PIP_CERT": tooling.SystemCertificates}
	}
	return t
}

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{conda, micromamba, pixi},
		Launchers: []tooling.Launcher{
			{Program: managers, Verbs: "run", Valued: "-n --name -p --prefix --cwd -r --root-prefix -a"},
			{Program: `pixi`, Verbs: "run r", Valued: pixiValued},
		},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^(?:` + managers + `|pixi) (?:list|info(?: -a| --all| -e| --envs)?$|env (?:list|export)|config --show\S*)(?: |$)`},
			{
				Purpose: tooling.Provides, Starts: managers + ` (?:init|shell init|self-update|update(?: -\S+| base| defaults| conda-forge)* conda$)|pixi self-update|(?:Mini|Mamba)(?:conda|forge)\S*\.sh|miniconda\S*\.sh`,
				Line: `^(?:curl|wget) .*(?:/Mini(?:conda|forge)|/Mambaforge|pixi\.sh/install|micro\.mamba\.pm)`,
			},
			{Purpose: tooling.Publishes, Starts: `pixi upload|rattler-build upload`},
			{Purpose: tooling.Installs, Starts: managers + ` (?:env )?(?:create|install|update|remove|uninstall|config|activate)|pixi (?:install|add|global install|update)|conda-lock install`},
		},
		Inspect: []func(tooling.Command) (tooling.CommandInfo, bool){inspectTask},
		Amend:   []func(*tooling.Edit){activateInStep},
		Files: tooling.Files{
			Configuration: `pixi\.(?:toml|lock)|\.?pixi/config\.toml|\.?(?:conda|mamba)rc|environment[\w-]*\.ya?ml|activate\.d/[^/]+|conda-meta/state`,
			Installed:     `\.pixi|\.conda/envs`, Skipped: []string{".pixi"}, Locks: []string{"pixi.lock"},
		},
		Variables: tooling.Variables{Steering: `PIXI_|RATTLER_`},
		Errors:    []tooling.ErrorLine{{Hint: "libmamba", Pattern: `^(?:error|critical) +libmamba `, Follows: 2}, {Hint: "Conda", Pattern: `^Conda\w*Error`}},
		Actions: []tooling.Action{
			{Names: "conda-incubator/setup-miniconda goanpeca/setup-miniconda s-weigand/setup-conda", Toolchain: "conda", Script: setupMiniconda},
			{Names: "mamba-org/setup-micromamba mamba-org/provision-with-micromamba", Toolchain: "micromamba", Script: setupMicromamba},
			{Names: "prefix-dev/setup-pixi", Toolchain: "pixi", Script: setupPixi, Cwd: "inputs.working-directory"},
		},
		Reuse:      reuse,
		Prefetches: []tooling.Prefetch{{Toolchain: "pixi", Files: []string{"pixi.lock", "pixi.toml", "pyproject.toml"}, Command: "pixi install --frozen || true"}},
	}
}
