package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

const installConda = `verb=create; [ ! -d ` + condaPrefix + `/conda-meta ] || verb=install
	` + sandbox.Micromamba + ` $verb -y -r ` + sandbox.Dependencies + `/conda -p ` + condaPrefix + ` -c conda-forge "$@" || exit
	find ` + sandbox.Dependencies + `/conda/pkgs -path '*/info/repodata_record.json' | while read -r p; do rm -f "${p%/info/*}".{conda,tar.bz2}; done
	shopt -s nullglob; mkdir -p ` + extraLibraries + `
	for lib in ` + condaPrefix + `/lib/*.so*; do
		for own in /usr/lib{,64,/*-linux-gnu}/"${lib##*/}"; do [ ! -e "$own" ] || continue 2; done
		ln -sf "$lib" ` + extraLibraries + `
	done`

// managers are in the order of installation: libraries before what is built against them. The driver does apt's work.
func (c Catalog) managers() []tooling.Manager {
	return append([]tooling.Manager{
		{Name: "apt", Spec: tooling.Pattern(rules.DebianPackage.String())}, {Name: "conda", Spec: `\w[\w.-]*( ?[=<>!~][\w.*=<>!,|]+)?`},
	}, c.set().Managers...)
}

// InstallPackages installs packages inside the workspace, never in the shared cache. env is what
// Activate returned. Nothing is installed unless every package is well named.
func (c Catalog) InstallPackages(ctx context.Context, ws sandbox.Workspace, packages []ledger.Package, env map[string]string, log io.Writer) error {
	names := map[string][]string{}
	for _, p := range packages {
		if err := c.CheckPackage(p); err != nil {
			return err
		}
		names[p.Manager] = append(names[p.Manager], p.Name)
	}
	for _, m := range c.managers() {
		if names[m.Name] == nil {
			continue
		}
		if err := install(ctx, ws, m, names[m.Name], env, rules.OrDiscard(log)); err != nil {
			return fmt.Errorf("cannot install %s with %s: %w", strings.Join(names[m.Name], ", "), m.Name, err)
		}
	}
	return nil
}

// Unknown divides packages into those that apt does not have, by an error of InstallPackages, and the rest.
func Unknown(failure error, packages []ledger.Package) (unknown, rest []ledger.Package) {
	for _, p := range packages {
		name, _, _ := strings.Cut(p.Name, "=")
		said := strings.ReplaceAll(`(?m)\bE: (?:Unable to locate package NAME\r?$|Package 'NAME' has no installation candidate|Version '.*' for 'NAME' was not found)`, "NAME", regexp.QuoteMeta(name))
		if p.Manager == "apt" && regexp.MustCompile(said).MatchString(failure.Error()) {
			unknown = append(unknown, p)
		} else {
			rest = append(rest, p)
		}
	}
	return unknown, rest
}

// CheckPackage returns an error unless InstallPackages would try to install p.
func (c Catalog) CheckPackage(p ledger.Package) error {
	var names []string
	for _, m := range c.managers() {
		if names = append(names, m.Name); m.Name != p.Manager {
			continue
		}
		if len(p.Name) > 200 || !m.Spec.Whole().Match(p.Name) {
			return fmt.Errorf("%.200q is not a package's name and version for %s", p.Name, m.Name)
		}
		return nil
	}
	return fmt.Errorf("there is no package manager %q: choose from %s", p.Manager, strings.Join(names, ", "))
}

func install(ctx context.Context, ws sandbox.Workspace, m tooling.Manager, names []string, env map[string]string, log io.Writer) error {
	if m.Name == "apt" {
		installer, ok := ws.(sandbox.PackageInstaller)
		if !ok {
			return errors.New("this sandbox cannot install Debian packages: try conda")
		}
		return installer.InstallPackages(ctx, names, log)
	}
	if m.Toolchain != "" && !strings.Contains(env["PATH"], "/"+m.Toolchain+"-") {
		return fmt.Errorf("it needs the toolchain %s", m.Toolchain)
	}
	var said rules.Tail
	script := `exec ` + m.Command + ` "$@"`
	if m.Name == "conda" {
		script = installConda
	}
	cmd := bash(script, names...)
	cmd.Env, cmd.Stdout = env, io.MultiWriter(log, &said)
	cmd.Stderr = cmd.Stdout
	status, err := ws.Exec(ctx, cmd)
	if err == nil && status != 0 {
		err = fmt.Errorf("it exited %d:\n%s", status, &said)
	}
	return err
}
