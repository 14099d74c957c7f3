package phases

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sag/sag/internal/text"
)

// A job is work in the workspace. There is one at a time.
type job struct {
	began  time.Time
	cancel context.CancelFunc
	done   chan struct{}
	result Result
	err    error
}

// Job runs work that uses the workspace, after any job that is still going. Work that outlasts
// the soft timeout, or ctx, goes on in the background, and the Result is Pending.
func (r *Run) Job(ctx context.Context, work func(context.Context) (Result, error)) (Result, error) {
	var earlier string
	if r.job != nil {
		var timeout <-chan time.Time
		if r.byHand() {
			timeout = time.After(r.config.Budgets.SoftTimeout)
		}
		result, err := r.await(ctx, timeout)
		if err != nil {
			return result, err
		}
		if result.Pending {
			return Refuse(`Not run: the background job is still going. End it with build {"job":"cancel"}, or wait with {"job":"wait"}.`), nil
		}
		earlier = "The background job ended first: " + result.Text + "\n\n"
	}
	jobCtx, cancel := context.WithCancel(r.ctx)
	j := &job{began: time.Now(), cancel: cancel, done: make(chan struct{})}
	r.job = j
	go func() {
		defer close(j.done)
		defer cancel()
		if j.err = r.noteInstalls(jobCtx); j.err == nil {
			j.result, j.err = work(jobCtx)
			r.idleSince = time.Now()
		}
		if errors.Is(j.err, context.Canceled) && r.ctx.Err() == nil {
			j.result, j.err = Result{Summary: "cancelled", Text: "The job was cancelled."}, nil
		}
	}()
	result, err := r.await(ctx, time.After(r.config.Budgets.SoftTimeout))
	result.Text = earlier + result.Text
	return result, err
}

// WaitJob waits for the background job, after stopping it if cancel is set, and returns its result.
func (r *Run) WaitJob(ctx context.Context, cancel bool) (Result, error) {
	if r.job == nil {
		return Refuse("There is no background job."), nil
	}
	if cancel {
		r.job.cancel()
	}
	return r.await(ctx, nil)
}

func (r *Run) await(ctx context.Context, timeout <-chan time.Time) (Result, error) {
	j := r.job
	select {
	case <-j.done:
	case <-timeout:
	case <-ctx.Done():
	}
	if r.ctx.Err() != nil {
		// The command is being stopped; what it has left is settled first.
		<-j.done
	}
	select {
	case <-j.done:
		r.job = nil
		return j.result, j.err
	default:
		return Result{OK: true, Pending: true, Summary: "goes on in the background", Text: fmt.Sprintf(
			`Still running after %s, as a background job. The next command waits for it; build {"job":"wait"} or {"job":"cancel"} gives its result.`,
			text.Duration(time.Since(j.began)))}, nil
	}
}
