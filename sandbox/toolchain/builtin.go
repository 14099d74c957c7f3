package toolchain

import (
	"context"
	"io"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// Provide is [Catalog.Provide] for the built-in toolchains.
func Provide(ctx context.Context, ws sandbox.Workspace, want ledger.Toolchain, log io.Writer) (ledger.Installation, error) {
	return Catalog{}.Provide(ctx, ws, want, log)
}

// Activate is [Catalog.Activate] for the built-in toolchains.
func Activate(ctx context.Context, ws sandbox.Workspace, installed []ledger.Installation) (map[string]string, error) {
	return Catalog{}.Activate(ctx, ws, installed)
}

// InstallPackages is [Catalog.InstallPackages] for the built-in package managers.
func InstallPackages(ctx context.Context, ws sandbox.Workspace, packages []ledger.Package, env map[string]string, log io.Writer) error {
	return Catalog{}.InstallPackages(ctx, ws, packages, env, log)
}

// CheckPackage is [Catalog.CheckPackage] for the built-in package managers.
func CheckPackage(p ledger.Package) error { return Catalog{}.CheckPackage(p) }

// Describe is [Catalog.Describe] for the built-in toolchains.
func Describe(installed ledger.Installation, prefix string) (Description, bool) {
	return Catalog{}.Describe(installed, prefix)
}
