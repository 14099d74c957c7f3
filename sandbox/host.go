package sandbox

import "context"

// A HostError says what about this machine keeps a driver from working, and how to change it.
type HostError struct {
	Problem string
	// Remedy is a sentence that holds the command to run.
	Remedy string
}

func (e *HostError) Error() string { return e.Problem + ". " + e.Remedy }

// A HostChecker is a Driver that can tell, without a download, what would keep it from making a workspace.
type HostChecker interface {
	CheckHost(ctx context.Context, spec Spec) error
}

// A CacheSizer is a Driver that can measure the dependency cache with a given Spec.Cache, in bytes.
// One that does not exist is empty.
type CacheSizer interface {
	CacheSize(ctx context.Context, cache string) (int64, error)
}
