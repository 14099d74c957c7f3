package setup

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

// openPart gives a further part of the run a workspace of its own, which a session of its own looks after.
func (s *Session) openPart(ctx context.Context, e *ci.Evidence, run *phases.Config) (fresh bool, err error) {
	part := &Session{config: s.config, request: s.request, source: lent{s.source}, driver: s.driver, record: s.record, slots: s.slots, fork: s.fork}
	part.request.Name, part.request.Export = s.name+"-"+e.Part, false
	if s.fork != nil {
		err = part.forkPart(ctx, e.Part)
	} else if e.Phase == "" {
		err = part.createOnDriver(ctx)
	} else {
		start := e.Start
		if start.Workspace == "" {
			start.Workspace = part.request.Name
		}
		if err = part.regain(ctx, start); err == nil && !part.created && part.cacheInvalidated(e) {
			_, err = part.renew(ctx)
			part.created = true
		}
	}
	if err != nil {
		part.request.Remove = part.created
		return false, errors.Join(err, part.release(ctx))
	}
	part.lend(run)
	return part.created, nil
}

// cacheSlots says which of a repository's dependency caches the parts of one run are using. A part
// takes the first that is free, so parts that follow each other share their downloads.
type cacheSlots struct {
	mu    sync.Mutex
	taken map[string]bool
}

// take reports whether the family of caches was free.
func (c *cacheSlots) take(family string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken == nil {
		c.taken = map[string]bool{}
	}
	free := !c.taken[family]
	c.taken[family] = true
	return free
}

func (c *cacheSlots) release(family string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.taken, family)
}

// usualMemory is what a part is taken to need, where no limit says.
const usualMemory = 2 << 30

// parallel returns how many parts the machine's cores and memory allow at once.
func (c Config) parallel() int {
	if c.HostNetwork {
		return 1 // Their servers would ask for the same ports.
	}
	memory := c.Memory
	if memory == 0 {
		memory = usualMemory
	}
	return max(1, min(int(float64(runtime.GOMAXPROCS(0))/max(c.CPUs, 1)), int(availableMemory()/memory)))
}

// choosing returns a planner that keeps the named parts.
func choosing(parts []string, read planFunc) planFunc {
	return func(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
		plans, err := read(files, repo)
		if err != nil {
			return nil, err
		}
		return phases.SelectParts(plans, parts)
	}
}
