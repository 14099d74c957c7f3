package setup

import (
	"context"
	"errors"
	"os"

	"github.com/sag/sag/sandbox"
)

// checkBeforeDownload spares a user whose machine can run no sandbox the wait for a repository. It
// gives each driver's reason. A folder needs no download, and so no check.
func (c Config) checkBeforeDownload(ctx context.Context, location string) error {
	if _, err := os.Stat(location); err == nil {
		return nil
	}
	var failures []error
	for driver, err := range c.eachDriver(ctx) {
		if checker, ok := driver.(sandbox.HostChecker); ok && err == nil {
			err = checker.CheckHost(ctx, sandbox.Spec{HostNetwork: c.HostNetwork})
		}
		if err == nil {
			return nil
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
