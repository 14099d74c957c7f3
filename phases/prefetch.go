package phases

import (
	"context"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// A prefetch is a toolchain that is being provided ahead of the call that asks for it.
type prefetch struct {
	wanted ledger.Toolchain
	cancel context.CancelFunc
	// done is closed once the other two are set.
	done      chan struct{}
	installed ledger.Installation
	err       error
}

// prefetch starts to provide the plan's toolchains, side by side. Nothing of it is recorded until Provide asks.
func (r *Run) prefetch() {
	if len(r.prefetched) > 0 {
		return
	}
	ws := r.Workspace()
	for _, lack := range ci.Assess(r.Evidence()).Lacks {
		if lack.Toolchain != nil && lack.Problem == "" {
			r.prefetched = append(r.prefetched, &prefetch{wanted: lack.Toolchain.Wanted, done: make(chan struct{})})
		}
	}
	for _, p := range r.prefetched {
		// One that runs on another would otherwise get that at its default version too.
		var hosts []*prefetch
		described, _ := r.Ecosystems().Toolchain(p.wanted.Name)
		for _, other := range r.prefetched {
			if host, _ := r.Ecosystems().Toolchain(other.wanted.Name); host.Name == described.RunsOn && host.RunsOn == "" && other != p {
				hosts = append(hosts, other)
			}
		}
		var ctx context.Context
		ctx, p.cancel = context.WithCancel(r.ctx)
		go func() {
			defer close(p.done)
			for _, host := range hosts {
				<-host.done
			}
			p.installed, p.err = r.catalog().Provide(ctx, ws, p.wanted, r.config.Log)
		}()
	}
}

// provideToolchain returns what prefetch has got, once, and otherwise provides the toolchain itself.
func (r *Run) provideToolchain(ctx context.Context, wanted ledger.Toolchain) (ledger.Installation, error) {
	i := slices.IndexFunc(r.prefetched, func(p *prefetch) bool { return p.wanted == wanted })
	if i < 0 {
		return r.catalog().Provide(ctx, r.Workspace(), wanted, r.config.Log)
	}
	p := r.prefetched[i]
	select {
	case <-p.done:
		p.cancel()
		r.prefetched = slices.Delete(r.prefetched, i, i+1)
		return p.installed, p.err
	case <-ctx.Done():
		return ledger.Installation{}, context.Cause(ctx)
	}
}

// stopPrefetch ends what nobody has asked for.
func (r *Run) stopPrefetch() {
	for _, p := range r.prefetched {
		p.cancel()
	}
	for _, p := range r.prefetched {
		<-p.done
	}
	r.prefetched = nil
}
